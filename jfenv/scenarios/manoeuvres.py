"""The adversary's limits, and the pieces that scripted manoeuvres are made of."""

from typing import Any

import numpy as np

TICK_RATE = 5  # Hz: adversaries and built-in drivers act at this rate, at every fidelity
TICK = 1 / TICK_RATE
MAX_BRAKING = 7.6  # m/s²
MAX_ACCELERATION = 3.0  # m/s²
MAX_SIDEWAYS_SPEED = 3.0  # m/s
MAX_SIDEWAYS_ACCELERATION = 4.0  # m/s², beyond the road's own curve
LINE_ACCELERATION = 2.8  # m/s², of the line that it is steered along; the rest is for tracking that line


def during(t: np.ndarray, start: Any, duration: Any = np.inf) -> np.ndarray:
    """The share of each tick that lies in a span of time, so that a script is continuous in its timing."""
    return (np.clip(t + TICK - start, 0, duration) - np.clip(t - start, 0, duration)) / TICK


def sidestep(t: np.ndarray, start: Any, distance: Any, speed: Any) -> np.ndarray:
    """The sideways speed that moves a car `distance` metres to its right (or left, if negative)."""
    steady, ramp = np.abs(distance) / speed, speed / (0.95 * LINE_ACCELERATION)

    def covered(time: np.ndarray) -> np.ndarray:
        """Seconds' worth of full speed by then, for a speed that ramps up and down."""
        ramps = [np.maximum(time - start - delay, 0) ** 2 for delay in (0, ramp, steady, steady + ramp)]
        return (ramps[0] - ramps[1] - ramps[2] + ramps[3]) / (2 * ramp)

    return np.sign(distance) * speed * ((covered(t + TICK) - covered(t)) / TICK).round(9)


def as_action(acceleration: Any, sideways: Any) -> tuple[np.ndarray, np.ndarray]:
    """m/s² and m/s as actions in [-1, 1], where 0 holds the speed and the line."""
    pedal = acceleration / np.where(np.less(acceleration, 0), MAX_BRAKING, MAX_ACCELERATION)
    return np.clip(pedal, -1, 1), np.clip(sideways / MAX_SIDEWAYS_SPEED, -1, 1)
