"""Whether fidelity pays for itself: distinct failures that count, for one budget, on the rare problems.

    python -m benchmarks.joint [NAME ...] [--seeds N] [--budgets N ...] [--arms ARM ...] [--engine ENGINE]

Every arm is charged for all that it simulates: tuning, confirming and escapes. The budget at which
joint / reference passes 1 is the break-even.
"""

import argparse
import time

import numpy as np

import jfenv
from benchmarks.problems import STUDIES

BUDGET = 1000  # fixed before the first measurement
ARMS = {
    "joint": (jfenv.run, {"falsifier": "search"}),
    "adaptive": (jfenv.falsify, {}),
    "low": (jfenv.falsify, {"fidelity": "low"}),
    "reference": (jfenv.falsify, {"fidelity": "reference"}),
    "uniform": (jfenv.falsify, {"fidelity": "reference", "falsifier": "random"}),
}


def measure(arm, name, **settings):
    """An arm's distinct failures, and its CPU seconds on one core."""
    call, options = ARMS[arm]
    start = time.process_time()
    result = call(**STUDIES[name], **options, **settings, counterexamples=0, uniform=0, jobs=1)
    return result.distinct_failures, time.process_time() - start


def table(budget, arguments):
    print(f"{f'budget {budget}':18}" + "".join(f"{arm:>18}" for arm in arguments.arms))
    means = {arm: [] for arm in arguments.arms}
    for name in arguments.names:
        print(f"{name:18}", end="")
        for arm in arguments.arms:
            settings = {"budget": budget, "engine": arguments.engine}
            runs = np.array([measure(arm, name, seed=seed, **settings) for seed in range(arguments.seeds)])
            means[arm].append(runs[:, 0].mean())
            print(f"{means[arm][-1]:8.1f} in {np.median(runs[:, 1]):4.1f} s", end="", flush=True)
        print()
    # An arm that found nothing is credited with one failure over all its seeds.
    logs = {arm: np.log(np.maximum(found, 1 / arguments.seeds)).mean() for arm, found in means.items()}
    print(f"{'geometric mean':18}" + "".join(f"{np.exp(log):8.1f}{'':10}" for log in logs.values()))
    first, *others = arguments.arms
    print(", ".join(f"{first} / {arm} {np.exp(logs[first] - logs[arm]):.2f}" for arm in others))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budgets", type=int, nargs="+", default=[BUDGET])
    parser.add_argument("--arms", nargs="+", default=list(ARMS), choices=ARMS)
    parser.add_argument("--engine", default="compiled")
    arguments = parser.parse_args()
    for budget in arguments.budgets:
        table(budget, arguments)


if __name__ == "__main__":
    main()
