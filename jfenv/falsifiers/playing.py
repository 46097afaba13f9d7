"""Whole episodes in the adversary's seat. Nothing here needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jfenv.envs.adversary import AdversaryBatch
from jfenv.formats.adversary import TrainedAdversary
from jfenv.sim.episodes import Episodes
from jfenv.simulators.driving import DrivingSimulator
from jfenv.simulators.protocol import Outcomes

# From the tick, the observations and the script's actions to the actions that are taken.
Chooser = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Experience:
    """Whole episodes, as a learner sees them. Arrays are (ticks, episodes, ...)."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray  # 0 after an episode's end
    running: np.ndarray


def play(env: AdversaryBatch, starts: Episodes, choose: Chooser) -> tuple[np.ndarray, np.ndarray]:
    """Play one episode in each slot. Gives the rewards, and which episodes were running, at each tick."""
    script = env.engine.setup.scripted(starts).swapaxes(0, 1)
    rewards, running = np.zeros(script.shape[:2]), np.zeros(script.shape[:2], bool)
    env.reset(np.arange(env.n), starts)
    done = np.zeros(env.n, bool)
    for tick, scripted in enumerate(script):
        running[tick] = ~done
        rewards[tick], done = env.step(choose(tick, env.observe(), scripted))
        if done.all():
            break
    return rewards, running


def play_trained(
    adversary: TrainedAdversary, simulator: DrivingSimulator, fidelity: Any, seeds: np.ndarray
) -> tuple[Episodes, Outcomes]:
    """A saved adversary's episodes, from its own starts and with no exploration."""
    env = AdversaryBatch(simulator, len(seeds), fidelity)
    starts = Episodes(simulator.scenario.complete(adversary.starts(seeds), seeds), seeds)
    play(env, starts, lambda _, observations, scripted: adversary.act(observations, scripted))
    return env.collect(np.arange(env.n))
