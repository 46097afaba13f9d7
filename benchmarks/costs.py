"""Fit the cost table to measured times, or check it: `python -m benchmarks.costs [--fit] [MODEL.zip ...]`.

Models were trained on highway-fast-v0; a fit needs two of different sizes. Times are CPU time, on one thread.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

import jfenv.simulators
from jfenv.core import threads
from jfenv.drivers.load import load_driver
from jfenv.engines.fidelity import parse_fidelity
from jfenv.scenarios import list_scenarios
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


def survey(engine, policies):
    """(simulator, fidelity, nanoseconds) over scenarios, drivers and fidelities."""
    compiled = engine == "compiled"
    tasks = [("cut-in", driver) for driver in ("idm", *policies)] + [("highway", "idm")]
    if compiled:
        tasks += [(name, "idm") for name in list_scenarios() if (name, "idm") not in tasks]
        tasks += [(name, "careful") for name in ("merge", "highway", "roundabout", "intersection")]
    for name, driver in tasks:
        simulator = DrivingSimulator(name, driver, engine=engine)
        measure(simulator, "low", 1, 1)  # loads the kernels
        for fidelity in FIDELITIES if compiled or (name, driver) == tasks[0] else FIDELITIES[2::3]:
            episodes = (256 if fidelity else 48) if compiled else 1
            yield simulator, fidelity, measure(simulator, fidelity, episodes, 3 if compiled else 1)


def fit(rows):
    """Prices that are not negative, with the least relative error."""
    amounts = []
    for simulator, fidelity, _ in rows:
        work = simulator.work
        parts = {"driver": work.deciding, work.road: work.simulating(parse_fidelity(fidelity))}
        amounts.append(
            {(part, kind): amount for part, counts in parts.items() for kind, amount in counts.items()}
        )
    keys = list(dict.fromkeys(key for counts in amounts for key in counts))
    matrix = np.array(
        [[counts.get(key, 0) / row[2] for key in keys] for counts, row in zip(amounts, rows, strict=True)]
    )
    scale = np.maximum(matrix.max(axis=0), 1e-30)
    table = {}
    for (part, kind), price in zip(keys, nnls(matrix / scale, np.ones(len(rows)))[0] / scale, strict=True):
        table.setdefault(part, {})[kind] = float(f"{price:.3g}")
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["agents/drivers/highway.zip"])
    parser.add_argument("--fit", action="store_true", help="rewrite jfenv/simulators/costs.json first")
    parser.add_argument("--engine", action="append", choices=["compiled", "highway-env"])
    arguments = parser.parse_args()
    policies = [load_driver(model, "highway-fast-v0") for model in arguments.models]
    table = Path(jfenv.simulators.__file__).with_name("costs.json")
    for engine in arguments.engine or ["compiled"]:
        with threads.limit(1):
            rows = list(survey(engine, policies))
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
