"""Measure the agents in this folder.

python -m agents.evaluate drivers [NAME ...]        on untouched highway-env
python -m agents.evaluate adversaries [NAME ...]    at the reference fidelity
"""

import argparse
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.direct import sample_uniformly
from jfenv.core import Status
from jfenv.core.rate import Rate
from jfenv.drivers.load import load_driver
from jfenv.falsifiers.playing import play_trained
from jfenv.formats.adversary import load_adversary
from jfenv.scenarios.stock import idm_constants_kept
from jfenv.simulators.driving import DrivingSimulator

HERE = Path(__file__).parent
SETTINGS = tomllib.loads((HERE / "settings.toml").read_text())


def percent(hits):
    rate = Rate.of(int(np.sum(hits)), len(hits))
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"


def evaluate_driver(name, episodes):
    like = SETTINGS["drivers"][name]["like"]
    session = load_driver(HERE / "drivers" / f"{name}.zip", like).policy.start(1)
    crashed, speeds, actions = [], [], []
    with idm_constants_kept():  # the intersection changes them for every env in the process
        env = gym.make(like)
        for seed in range(episodes):
            observation, _ = env.reset(seed=seed)
            done = False
            while not done:
                actions.append(int(session.act(observation[None], [0])[0]))
                observation, _, terminated, truncated, info = env.step(actions[-1])
                speeds.append(info["speed"])
                done = terminated or truncated
            crashed.append(info["crashed"])
    labels = env.unwrapped.action_type.actions
    shares = ", ".join(f"{labels[a]} {n / len(actions):.0%}" for a, n in enumerate(np.bincount(actions)) if n)
    return f"{like}: crashes in {percent(crashed)}, mean speed {np.mean(speeds):.1f} m/s; {shares}"


def evaluate_adversary(name, episodes):
    adversary = load_adversary(HERE / "adversaries" / f"{name}.npz")
    simulator = DrivingSimulator(name, adversary.header.driver)
    seeds, reference = np.arange(episodes), simulator.reference
    played, outcomes = play_trained(adversary, simulator, reference, seeds)
    trained = simulator.judge(played, outcomes, reference, np.inf).status == Status.COUNTS
    uniform = sample_uniformly(simulator, episodes, 0)
    return f"failures that count in {percent(trained)}; uniform {percent(uniform.status == Status.COUNTS)}"


def main():
    kinds = {"drivers": (evaluate_driver, 100), "adversaries": (evaluate_adversary, 1000)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--episodes", type=int)
    arguments = parser.parse_args()
    evaluate, episodes = kinds[arguments.kind]
    for name in arguments.names or SETTINGS[arguments.kind]:
        print(f"{name:13} {evaluate(name, arguments.episodes or episodes)}", flush=True)


if __name__ == "__main__":
    main()
