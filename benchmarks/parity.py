"""How closely the engines agree with each other, and `like=` with the stock envs.

python -m benchmarks.parity engines    every vehicle and observation, on every scenario
python -m benchmarks.parity stock      a policy's crash rate and mean speed over 500 episodes
"""

import argparse
import warnings

import gymnasium as gym
import numpy as np

import jfenv
from jfenv.core.rate import Rate
from jfenv.engines.models import MODELS
from jfenv.envs import env_id
from jfenv.scenarios.stock import idm_constants_kept
from jfenv.simulators.driving import DrivingSimulator

LIKE = {
    "highway-fast-v0": "highway",
    "merge-v1": "merge",
    "two-way-v0": "two-way",
    "u-turn-v0": "u-turn",
    "exit-v0": "exit",
    "roundabout-v0": "roundabout",
    "intersection-v0": "intersection",
    "racetrack-v0": "racetrack",
    "highway-v0": "highway",
}


def worst(first, second):
    """The largest difference, which is infinite if a vehicle is in one and not in the other."""
    same_cast = np.array_equal(np.isnan(first), np.isnan(second))
    return float(np.nanmax(np.abs(first - second))) if same_cast else np.inf


def between_engines(scenario, fidelity, episodes, driver="idm", seed=0):
    """The worst gap in any vehicle's state, under the script plus random adversary actions."""
    simulator = DrivingSimulator(scenario, driver)
    rng = np.random.default_rng(seed)
    batch = simulator.decode(rng.random((episodes, simulator.dimensions)), seed + np.arange(episodes))
    batch.actions[:] = np.clip(batch.actions + rng.uniform(-0.6, 0.6, batch.actions.shape), -1, 1)
    traces = [simulator.replace(engine=name).trace(batch, fidelity) for name in ("compiled", "highway-env")]
    return worst(traces[0].states, traces[1].states)


def from_the_drivers_seat(scenario, episodes, steps, seed=0, **options):
    """The worst gaps in state, and in observation or reward, under random driver actions."""
    envs = [
        gym.make(env_id(scenario, "driver"), engine=name, **options) for name in ("compiled", "highway-env")
    ]
    envs[0].action_space.seed(seed)
    states = seen = 0.0
    for episode in range(seed, seed + episodes):
        results = [(env.reset(seed=episode)[0], 0.0, False, False) for env in envs]
        for _ in range(steps):
            states = max(states, worst(*(env.unwrapped.states for env in envs)))
            seen = max(seen, worst(*(np.append(result[0], result[1:4]) for result in results)))
            if any(results[0][2:4]):
                break
            action = envs[0].action_space.sample()
            results = [env.step(action * 0.3 if action.dtype.kind == "f" else action) for env in envs]
    return states, seen


def engines():
    for scenario in jfenv.list_scenarios():
        straight = scenario in ("cut-in", "cut-out", "lead-brake")
        plan = [({"hz": hz, "model": model}, 200) for model in MODELS for hz in (5, 10, 20)] + [({}, 20)]
        if not straight:
            plan = [({"hz": 5, "model": model}, 50) for model in MODELS] + [
                ({"hz": 10, "radius": 40}, 50),
                ({}, 3),
            ]
        gaps = [between_engines(scenario, fidelity, episodes) for fidelity, episodes in plan]
        print(f"{scenario:13} {sum(n for _, n in plan):5} episodes, worst gap {max(gaps):.1e}", flush=True)
    for like, scenario in list(LIKE.items())[:-1]:
        states, seen = from_the_drivers_seat(scenario, 50, 12, like=like)
        print(f"like {like:16} 50 episodes, worst gap {states:.1e}, in observations {seen:.1e}", flush=True)


def a_policy(env, seed):
    """A fixed linear function of the observation, so that it depends on every entry of it."""
    rng = np.random.default_rng(0)
    discrete = isinstance(env.action_space, gym.spaces.Discrete)
    weights = rng.normal(size=(env.action_space.n if discrete else 1, np.prod(env.observation_space.shape)))
    jitter = np.random.default_rng(seed)

    def act(observation):
        values = weights @ observation.ravel() / np.sqrt(np.square(observation).sum() + 1)
        return int(np.argmax(values + jitter.normal(size=len(values)))) if discrete else np.tanh(values / 8)

    return act


def outcomes(env, episodes):
    """For each episode: whether it crashed, its length, and its mean speed before any crash."""
    rows = []
    for seed in range(episodes):
        (observation, info), act, speeds, ended = env.reset(seed=seed), a_policy(env, seed), [], False
        while not ended:
            speeds.append(info["speed"])
            observation, _, terminated, truncated, info = env.step(act(observation))
            ended = terminated or truncated
        rows.append((info["crashed"], len(speeds), np.mean(speeds)))
    return np.array(rows, float)


def interval(values, exact):
    """The mean and its 95% interval. A rate's is exact, as a normal one has no width at 0 or 1."""
    if exact:
        rate = Rate.of(int(values.sum()), len(values))
        return rate.value, rate.low, rate.high
    half = 1.96 * values.std() / len(values) ** 0.5
    return values.mean(), values.mean() - half, values.mean() + half


def stock(ids, episodes):
    for like in ids:
        with idm_constants_kept():
            theirs = outcomes(gym.make(like), episodes)
        ours = outcomes(gym.make(env_id(LIKE[like], "driver"), like=like), episodes)
        cells = []
        for k, name in enumerate(("crash rate", "steps", "mean speed")):
            first, second = interval(theirs[:, k], exact=k == 0), interval(ours[:, k], exact=k == 0)
            apart = " APART" if first[1] > second[2] or second[1] > first[2] else ""
            cells.append(
                "{} {:.3f} ({:.3f}-{:.3f}) / {:.3f} ({:.3f}-{:.3f}){}".format(name, *first, *second, apart)
            )
        print(f"{like:16} stock / ours:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", choices=["engines", "stock"])
    parser.add_argument("ids", nargs="*", default=list(LIKE))
    parser.add_argument("--episodes", type=int, default=500)
    arguments = parser.parse_args()
    engines() if arguments.against == "engines" else stock(arguments.ids, arguments.episodes)
