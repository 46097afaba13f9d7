"""Failures that the cheap model cannot show are still found, with default settings."""

import numpy as np
import pytest

import jfenv


def cornering(params, fidelity, seed):
    """Only the dynamic model slides, and the cheap ones are at their closest where it does not."""
    slides = fidelity["model"] == "dynamic"
    return {"margin": 1 + params["speed"] - slides * 2.4 * np.sqrt(params["speed"] * params["bend"]) ** 3}


@pytest.mark.parametrize("call", [jfenv.falsify, jfenv.run])
def test_a_black_boxs_failure_that_needs_the_dynamic_model(call):
    box = jfenv.BlackBox(
        cornering,
        parameters={"speed": (0, 1), "bend": (0, 1)},
        knobs={"model": ["point-mass", "kinematic", "dynamic"]},
        cost=lambda fidelity: {"point-mass": 1, "kinematic": 2, "dynamic": 20}[fidelity["model"]],
    )
    result = call(box, spec="margin > 0", failures=1)
    assert cornering(result.counterexamples[0].params, box.reference, 0)["margin"] < 0
