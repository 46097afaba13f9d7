"""What the driver sees: itself exactly, and other vehicles with the sensor's error."""

import math

import numpy as np

from jfenv.core.draws import SENSOR, mix
from jfenv.engines.kernels.records import OBSTACLE, Record
from jfenv.jit import inner, routine

_mix = inner(mix)
SPREAD = math.sqrt(3.0)  # four uniform draws, summed and centred, have a variance of a third


@inner
def glimpse(car: Record, seen: Record) -> None:
    seen.x, seen.y, seen.heading, seen.cos, seen.sin = car.x, car.y, car.heading, car.cos, car.sin
    seen.speed, seen.acceleration, seen.half_length = car.speed, car.acceleration, car.half_length
    seen.lane, seen.target, seen.leg = car.lane, car.target, car.leg
    seen.role, seen.present = car.role, car.present


@inner
def _error(key: np.uint64, counter: int) -> float:
    """Bell-shaped, with mean 0 and variance 1, and never past 3.5: the sum of four 16-bit draws."""
    bits, part = _mix(key, np.uint64(counter)), np.uint64(0xFFFF)
    total = (
        (bits & part)
        + (bits >> np.uint64(16) & part)
        + (bits >> np.uint64(32) & part)
        + (bits >> np.uint64(48))
    )
    return ((total + 2) / 65536 - 2) * SPREAD


@routine
def sense(rules: Record, world: Record, cars: np.ndarray, seen: np.ndarray, decision: int) -> None:
    """The error depends on the seed, the decision and the vehicle alone, so fidelities share their draws."""
    noisy = rules.position_error > 0 or rules.speed_error > 0
    key = _mix(_mix(world.seed, SENSOR), np.uint64(decision))
    for i in range(len(cars)):
        glimpse(cars[i], seen[i])
        if noisy and i > 0:
            seen[i].x += rules.position_error * _error(key, 3 * i)
            seen[i].y += rules.position_error * _error(key, 3 * i + 1)
            if cars[i].role != OBSTACLE:
                seen[i].speed += rules.speed_error * _error(key, 3 * i + 2)
