"""Whether the regions that runs state hold on a large sample at the reference, which no run has seen."""

import argparse
from functools import cache

import numpy as np

import jfenv
from jfenv.core import Status
from jfenv.drivers.load import load_driver
from jfenv.falsifiers.asktell import uniform_episodes
from jfenv.simulators.driving import DrivingSimulator


@cache
def sample(scenario, driver, trained_on, episodes):
    """Each quantity of some random episodes, and the mode of those that are failures."""
    simulator = DrivingSimulator(scenario, load_driver(driver, trained_on))
    drawn = uniform_episodes(simulator, episodes, np.random.default_rng(2024))
    outcomes = simulator.judge(drawn, simulator.simulate(drawn, "reference"), "reference", np.inf)
    pairs = zip(outcomes.verdicts, outcomes.status, strict=True)
    modes = np.array([verdict.mode if status == Status.COUNTS else "" for verdict, status in pairs])
    return drawn.params | dict(zip(simulator.measures, outcomes.measured.T, strict=True)), modes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", default="idm")
    parser.add_argument("--trained-on")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--episodes", type=int, default=20_000)
    given = parser.parse_args()
    figures, named = [], 0
    for seed in range(given.seeds):
        result = jfenv.falsify(driver=given.driver, trained_on=given.trained_on, seed=seed, counterexamples=0)
        named += len(result.modes)
        for mode in (mode for mode in result.modes if mode.region):
            values, modes = sample(mode.scenario, given.driver, given.trained_on, given.episodes)
            inside = np.ones(len(modes), bool)
            for bound in mode.region.conditions:
                inside &= (np.greater if bound.above else np.less)(values[bound.quantity], bound.threshold)
            held, lift = (
                inside[modes == mode.mode].mean(),
                np.mean(modes[inside] != "") / np.mean(modes != ""),
            )
            figures.append((held, lift))
            print(f"seed {seed}, {mode.scenario}, {mode.mode}: holds {held:.1%}, fails {lift:.1f}x as often")
    print(f"{len(figures)} of {named} modes have a region.")
    if figures:
        print("The least share held is {:.1%}, and the least ratio {:.1f}.".format(*np.min(figures, axis=0)))


if __name__ == "__main__":
    main()
