"""Black boxes with known answers."""

import numpy as np

from jfenv.simulators.blackbox import BlackBox, BlackBoxSimulator
from jfenv.tuning.samples import Sample

TIME = np.linspace(0, 1, 5)


def toy(gap, *, knobs=None, parameters=None, name="toy", **options):
    """A simulator whose one signal holds `gap(params, fidelity, seed)`, which must stay positive.

    Its `calls` list has the fidelity of every call.
    """
    calls = []

    def simulate(params, fidelity, seed):
        calls.append(fidelity)
        return {"time": TIME, "gap": np.full(len(TIME), gap(params, fidelity, seed))}

    box = BlackBox(simulate, parameters or {"x": (0, 1)}, knobs=knobs or {}, name=name, **options)
    simulator = BlackBoxSimulator(box, "always(gap > 0)")
    simulator.calls = calls
    return simulator


def rated(bias, name="toy"):
    """It fails for x < 0.5 at the reference, and for x < 0.5 - bias(hz) at a lower rate."""
    return toy(
        lambda params, fidelity, seed: params["x"] - 0.5 + (fidelity["hz"] < 100 and bias(fidelity["hz"])),
        knobs={"hz": [2, 5, 10, 20, 50, 100]},
        cost=lambda fidelity: fidelity["hz"],
        name=name,
    )


def at(simulator, xs):
    return simulator.decode(np.reshape(xs, (len(xs), -1)), np.arange(len(xs)))


def spread(simulator, n=80):
    """`n` evenly spaced episodes, in shuffled order, with their outcomes at the reference."""
    return Sample.of(simulator, at(simulator, np.random.default_rng(0).permutation((np.arange(n) + 0.5) / n)))


def charged(simulator):
    """What the simulator's calls have cost, by its own count."""
    return sum(map(simulator.cost, simulator.calls))
