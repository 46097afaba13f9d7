"""Holding adversaries to their parts: one holds its lane, and another moves over once, and one way."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jfenv.core import Episodes
from jfenv.engines.setup import Setup
from jfenv.jit import kernel
from jfenv.scenarios.manoeuvres import LINE_ACCELERATION, MAX_SIDEWAYS_SPEED, TICK

SLOWEST = 0.5  # m/s: a move that has begun goes on at least this fast
STEP = LINE_ACCELERATION * TICK  # m/s: the most that sideways speed changes in a tick


def holding(setup: Setup, episodes: Episodes) -> Callable[[np.ndarray, int, int], None]:
    """`keep_to_parts` for these episodes, over the same ticks of each."""
    moves, script = setup.moves(episodes), setup.scripted(replace(episodes, actions=None))
    return lambda actions, first, last: keep_to_parts(
        moves, script, actions, np.full(len(moves), first), last - first
    )


@kernel
def keep_to_parts(
    moves: np.ndarray, script: np.ndarray, actions: np.ndarray, firsts: np.ndarray, ticks: int
) -> None:
    """Change some ticks' sideways actions, from each row's first on, as little as the parts need.

    `moves` is (episodes, adversaries): how far each moves to its right, or NaN where it is free. A move
    starts no sooner than the script's, never stops or turns back, and ends at that distance. A script
    that does so is left as it is.
    """
    for row in range(len(actions)):
        for k in range(moves.shape[1]):
            if math.isnan(moves[row, k]):
                continue
            unit, left = math.copysign(MAX_SIDEWAYS_SPEED, moves[row, k]), abs(moves[row, k])
            planned, taken = script[row, :, 2 * k + 1], actions[row, :, 2 * k + 1]
            speed, cue = 0.0, 0
            while cue < len(planned) and planned[cue] * unit <= 0:
                cue += 1
            for tick in range(firsts[row] + ticks):
                if tick >= firsts[row]:
                    wanted = taken[tick] * unit if speed > 0 or tick >= cue % len(planned) else 0.0
                    if speed > 0:
                        wanted = max(wanted, speed - STEP, min(SLOWEST, planned[tick] * unit or SLOWEST))
                    stoppable = math.sqrt(STEP**2 / 4 + 2 * LINE_ACCELERATION * left) - STEP / 2
                    allowed = max(min(wanted, speed + STEP, stoppable, left / TICK, MAX_SIDEWAYS_SPEED), 0.0)
                    stray = allowed == 0 and taken[tick] != planned[tick]
                    if stray or abs(allowed - taken[tick] * unit) > 1e-5:
                        taken[tick] = allowed / unit + 0.0
                speed = taken[tick] * unit
                left = max(left - speed * TICK, 0.0) * (left - speed * TICK > 1e-6)
