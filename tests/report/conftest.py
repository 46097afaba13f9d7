import numpy as np
import pytest

import jfenv

TIME = np.linspace(0, 2, 11)


def braking(params, fidelity, seed):
    """A car that brakes late, and later still at a low rate."""
    return {
        "time": TIME,
        "gap": params["gap"] - params["speed"] * TIME * (params["delay"] + 1 / fidelity["hz"]),
    }


BOX = jfenv.BlackBox(
    braking,
    parameters={"gap": (10, 60), "speed": (5, 20), "delay": (0.2, 1)},
    knobs={"hz": [2, 5, 10, 100]},
    cost=lambda fidelity: fidelity["hz"],
)


@pytest.fixture(scope="package")
def box():
    return BOX


@pytest.fixture(scope="package")
def box_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("box") / "run"
    return jfenv.run(BOX, spec="always(gap > 0)", falsifier="random", budget=300, rounds=3, out=out)
