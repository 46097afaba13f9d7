"""Fit the cost table to measured times, or check it: `python -m benchmarks.costs [--fit] [MODEL.zip]`.

The model, if given, was trained on highway-fast-v0. Times are CPU seconds on one thread.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

import jfenv.simulators
from jfenv.drivers.load import load_driver
from jfenv.scenarios import list_scenarios
from jfenv.sim import threads
from jfenv.sim.fidelity import parse_fidelity
from jfenv.simulators import costs
from jfenv.simulators.driving import DrivingSimulator

FIDELITIES = [
    *({"hz": hz, "model": model} for hz in (5, 10, 20) for model in ("point-mass", "kinematic", "dynamic")),
    {"hz": 10, "radius": 25},
    {"hz": 50, "model": "kinematic"},
    {},
]


def measure(simulator, fidelity, episodes, repeats):
    """Nanoseconds for one whole episode, scaled up from the frames that were played."""
    points = np.random.default_rng(0).random((episodes, simulator.dimensions))
    batch = simulator.decode(points, np.arange(episodes))
    times = []
    for _ in range(repeats):
        start = time.process_time()
        outcomes = simulator.simulate(batch, fidelity)
        times.append(time.process_time() - start)
    horizon = simulator.scenario.horizon
    played = sum(verdict.time if verdict and verdict.other else horizon for verdict in outcomes.verdicts)
    return min(times) * 1e9 * horizon / played


def survey(engine, drivers):
    """(simulator, fidelity, nanoseconds) over scenarios, drivers and fidelities."""
    compiled = engine == "compiled"
    for name in list_scenarios() if compiled else ["cut-in", "highway", "roundabout"]:
        for driver in (
            drivers if name == "cut-in" or (compiled and name in ("lead-brake", "highway")) else drivers[:1]
        ):
            simulator = DrivingSimulator(name, driver, engine=engine)
            for fidelity in FIDELITIES if compiled or name == "cut-in" else FIDELITIES[2::3]:
                episodes = (256 if fidelity else 64) if compiled else 1
                yield simulator, fidelity, measure(simulator, fidelity, episodes, 3 if compiled else 1)


def fit(rows):
    """Prices that are not negative, with the least relative error."""
    amounts = [simulator.work.at(parse_fidelity(fidelity)) for simulator, fidelity, _ in rows]
    kinds = list(dict.fromkeys(kind for work in amounts for kind in work))
    matrix = np.array(
        [[work.get(kind, 0) / row[2] for kind in kinds] for work, row in zip(amounts, rows, strict=True)]
    )
    scale = np.maximum(matrix.max(axis=0), 1e-30)
    found = nnls(matrix / scale, np.ones(len(rows)))[0] / scale
    return {kind: float(f"{price:.3g}") for kind, price in zip(kinds, found, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="agents/highway.zip")
    parser.add_argument("--fit", action="store_true", help="rewrite jfenv/simulators/costs.json first")
    parser.add_argument("--engine", action="append", choices=["compiled", "highway-env"])
    arguments = parser.parse_args()
    drivers = [load_driver("idm"), load_driver(arguments.model, "highway-fast-v0")]
    table = Path(jfenv.simulators.__file__).with_name("costs.json")
    for engine in arguments.engine or ["compiled"]:
        with threads.limit(1):
            rows = list(survey(engine, drivers))
        if arguments.fit:
            table.write_text(json.dumps(json.loads(table.read_text()) | {engine: fit(rows)}, indent=2) + "\n")
            costs.prices.cache_clear()
        reference = {simulator: nanoseconds for simulator, fidelity, nanoseconds in rows if not fidelity}
        errors = {}
        for simulator, fidelity, nanoseconds in rows:
            error = simulator.replace().cost(fidelity) / (nanoseconds / reference[simulator]) - 1
            errors.setdefault(f"{simulator.name} {simulator.driver.name}", []).append(abs(error))
        print(f"{engine}: the table's cost against the measured ratio of times")
        for name, found in errors.items():
            print(f"  {name:28} median error {np.median(found):4.0%}, worst {max(found):4.0%}")


if __name__ == "__main__":
    main()
