"""The black box whose run is saved beside this file."""

import numpy as np

import jfenv


def simulate(params, fidelity, seed):
    step = 1 / fidelity["hz"]
    time = np.arange(0, 8, step)
    speed = np.maximum(params["speed"] - 7 * np.maximum(time - params["delay"], 0), 0)
    return {"time": time, "gap": params["gap"] - step * np.cumsum(speed)}


box = jfenv.BlackBox(
    simulate,
    parameters={"gap": (60, 120), "speed": (10, 27), "delay": (0.2, 1.0)},
    knobs={"hz": [5, 20, 100]},
    reference={"hz": 100},
    cost=lambda fidelity: fidelity["hz"],
)
