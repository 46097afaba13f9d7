"""The learned adversaries on the rare driving problems.

    python -m benchmarks.learning rates [NAME ...]     against uniform sampling and search, at equal cost
    python -m benchmarks.learning transfer [NAME ...]  trained cheaply, then played at the reference
    python -m benchmarks.learning speed                training steps a CPU second

An adversary chooses actions as well as parameters, so its rivals get three control points on every problem.
Uniform sampling is measured both without those and with them.
"""

import argparse
import time
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.direct import explore, sample_uniformly
from benchmarks.problems import DRIVING
from jfenv.core import Status, threads
from jfenv.falsifiers.base import make_falsifier
from jfenv.falsifiers.playing import play_trained
from jfenv.simulators.driving import DrivingSimulator


def spend(kind, simulator, budget, seed):
    """Search at the reference, with every episode and every escape charged.

    Returns the failures that count, the distinct ones, and the cost up to the batch that held the first.
    """
    falsifier = make_falsifier(kind, simulator, seed=seed, simulations=budget)
    reference, spent, first, keys = simulator.reference, 0.0, budget, []
    while budget - spent >= 1:
        _, outcomes = explore(falsifier, simulator, reference, int(budget - spent), budget - spent)
        spent += outcomes.cost.sum()
        keys += [verdict.key for verdict in outcomes.verdicts[outcomes.status == Status.COUNTS]]
        first = min(first, spent) if keys else first
    return len(keys), len(set(keys)), first


def uniform_failures(simulator, budget, samples):
    """How many failures that count uniform sampling yields for the budget."""
    outcomes = sample_uniformly(simulator, samples, 0)
    return budget * (outcomes.status == Status.COUNTS).sum() / outcomes.cost.sum()


def rates(arguments):
    print(f"Means over {arguments.seeds} seeds, for {arguments.budget} reference simulations")
    for name in arguments.names:
        simulator = DRIVING[name]().replace(control_points=3)
        plain, varied = (
            uniform_failures(each, arguments.budget, arguments.samples)
            for each in (simulator.replace(control_points=0), simulator)
        )
        print(f"{name}: uniform sampling {plain:.1f} failures, and {varied:.1f} with control points")
        for kind in arguments.falsifiers:
            runs = [spend(kind, simulator, arguments.budget, seed) for seed in range(arguments.seeds)]
            failures, distinct, first = np.mean(runs, axis=0)
            print(
                f"  {kind:7}{failures:6.0f} failures ({failures / max(plain, varied):.0f}x the higher), "
                f"{distinct:4.0f} distinct, the first after {first:4.0f}",
                flush=True,
            )


def train(simulator, fidelity, episodes, seed):
    """PPO after that many episodes, and the CPU seconds that it took, escapes aside."""
    falsifier = make_falsifier("ppo", simulator, seed=seed, simulations=episodes)
    setting, judge, began = simulator.resolve(fidelity), simulator.judge, time.process_time()

    def untimed(*arguments):
        nonlocal began
        began -= time.process_time()
        judged = judge(*arguments)
        began += time.process_time()
        return judged

    with mock.patch.object(simulator, "judge", untimed):
        while falsifier.episodes < episodes:
            explore(falsifier, simulator, setting, episodes - falsifier.episodes)
    return falsifier, time.process_time() - began


def transfer(arguments):
    print(f"Share of 300 episodes at the reference that count, after {arguments.budget} episodes of training")
    for name in arguments.names:
        simulator, shares = DRIVING[name](), []
        for fidelity in ("low", "medium"):
            adversary = train(simulator, fidelity, arguments.budget, seed=0)[0].trained()
            batch = play_trained(adversary, simulator, "reference", np.arange(300))
            outcomes = simulator.judge(*batch, "reference", np.inf)
            shares.append(f"{fidelity} {np.mean(outcomes.status == Status.COUNTS):4.0%}")
        print(f"{name:16}", *shares, sep="   ", flush=True)


def speed(arguments):
    simulator = DrivingSimulator("cut-in")
    train(simulator, "low", 64, seed=0)  # loads the kernels
    for episodes in (2560, 10_240):  # a larger budget gets larger batches
        falsifier, seconds = train(simulator, "low", episodes, seed=0)
        print(f"{episodes:,} episodes of cut-in at low: {falsifier.steps / seconds:,.0f} steps a CPU second")


def main():
    jobs = {"rates": rates, "transfer": transfer, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("names", nargs="*", default=list(DRIVING))
    parser.add_argument("--falsifiers", nargs="+", default=["ppo", "search"])
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--samples", type=int, default=5000)
    arguments = parser.parse_args()
    with threadpool_limits(1), threads.limit(1):
        jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
