"""Black boxes with known failures. The file also serves as a user's `boxes.py:name`."""

import os
import time

import numpy as np

import jfenv

SPEC = "always(gap > 0)"
PARAMETERS = {"gap": (10, 30), "speed": (1, 8)}
KNOBS = {
    "knobs": {"hz": [5, 20, 100], "drag": (0.0, 1.0)},
    "reference": {"hz": 100, "drag": 0.3},
    "cost": lambda fidelity: fidelity["hz"],
}


def coast(params, fidelity, seed):
    """A car coasts towards a wall, and reaches it if gap < 2.59 x speed."""
    hz = fidelity.get("hz", 100)
    times = np.arange(5 * hz + 1) / hz
    speeds = params["speed"] * np.exp(-fidelity.get("drag", 0.3) * times)
    return {"time": times, "gap": params["gap"] - np.cumsum(speeds) / hz}


class Counting:
    """A simulator that remembers its calls, and can be made to stop the run at one of them."""

    def __init__(self, simulate=coast, stop_at=None):
        self.simulate, self.stop_at, self.calls = simulate, stop_at, []

    def __call__(self, params, fidelity, seed):
        if len(self.calls) == self.stop_at:
            raise KeyboardInterrupt
        self.calls.append((params, fidelity, seed))
        return self.simulate(params, fidelity, seed)

    @property
    def cost(self):
        return sum(fidelity.get("hz", 100) / 100 for _, fidelity, _ in self.calls)


def box(simulate=coast, knobs=False):
    return jfenv.BlackBox(simulate, PARAMETERS, **(KNOBS if knobs else {}))


def outcome(result):
    """All of a result that a seed decides."""
    whole = result.as_dict()
    del whole["seconds"], whole["settings"], whole["code"]
    cases = [case.as_dict() | {"run_folder": None} for case in result.counterexamples]
    return whole, cases, [failure.as_dict() for failure in result.failures], result.episodes.to_csv()


def _slow(params, fidelity, seed):
    time.sleep(float(os.environ.get("BOX_PAUSE", 0)))
    print("a black box may print")
    return coast(params, fidelity, seed)


plain, tunable, slow = box(), box(knobs=True), box(_slow)
safe = jfenv.BlackBox(coast, {"gap": (25, 30), "speed": (1, 8)})
