"""Where other vehicles stand with respect to the road that a car is about to drive."""

import math

import numpy as np

from jfenv.engines.kernels.contact import Box, sweep
from jfenv.engines.kernels.lanes import (
    coordinates,
    distance_from,
    heading_at,
    in_kink,
    position,
    step_on,
    travel,
)
from jfenv.engines.kernels.records import REACH, STRAIGHT, Record
from jfenv.jit import inner, routine

LOOKAHEAD = 150.0  # m
CONFLICT_HORIZON, CONFLICT_STEP = 4.0, 0.25  # s
DRIFT = 0.375  # m out of its lane's centre at which a car is seen to be cutting in (UN R157)
PARALLEL = 0.7  # the cosine of the angle within which two cars are going the same way


@routine
def _on_later_lanes(
    lanes: np.ndarray, legs: np.ndarray, lane: int, leg: int, passed: float, x: float, y: float
) -> tuple[float, float, float]:
    s, lateral = coordinates(lanes[lane], x, y)
    best = abs(lateral) + max(s - lanes[lane].length, 0.0)
    found = passed + s, lateral, heading_at(lanes[lane], s)
    while passed + lanes[lane].length < LOOKAHEAD and not lanes[lane].sink:
        lane, leg, length = step_on(lanes, legs, lane, leg)
        passed += length
        s, lateral = coordinates(lanes[lane], x, y)
        miss = abs(lateral) + max(-s, 0.0) if lanes[lane].sink else distance_from(lanes[lane], s, lateral)
        if miss < best - 0.5:  # the nearer of two equal matches: a route may come back on itself
            best, found = miss, (passed + s, lateral, heading_at(lanes[lane], s))
    # A point that is abreast of no lane of the path is not on it, whatever its offset from one's extension.
    return found[0], math.copysign(best, found[1]), found[2]


@inner
def on_path(lanes: np.ndarray, legs: np.ndarray, lane: int, leg: int, s: float, other: Record) -> tuple:
    """(distance ahead of `s`, offset to the right, cosine to the road) of a vehicle, along a route."""
    if lanes[lane].sink and lanes[lane].kind == STRAIGHT:
        there, lateral = coordinates(lanes[lane], other.x, other.y)
        return there - s, lateral, other.cos * lanes[lane].cos + other.sin * lanes[lane].sin
    ahead, lateral, heading = _on_later_lanes(lanes, legs, lane, leg, -s, other.x, other.y)
    return ahead, lateral, math.cos(other.heading - heading)


@routine
def leader(
    lanes: np.ndarray, legs: np.ndarray, seen: np.ndarray, lane: int, within: float
) -> tuple[float, float]:
    """The bumper gap to the nearest vehicle ahead on the driver's path, and its speed along that path."""
    driver = seen[0]
    s = coordinates(lanes[lane], driver.x, driver.y)[0]
    gap, speed = np.inf, 0.0
    for j in range(1, len(seen)):
        if seen[j].present:
            ahead, lateral, aligned = on_path(lanes, legs, lane, driver.leg, s, seen[j])
            between = ahead - driver.half_length - seen[j].half_length
            if ahead > 0 and abs(lateral) <= within and between < gap:
                gap, speed = between, seen[j].speed * aligned
    return gap, speed


@routine
def _pose(
    lanes: np.ndarray, legs: np.ndarray, car: Record, s: float, lateral: float
) -> tuple[float, float, Box]:
    k, s = travel(lanes, legs, car.target, car.leg, s)
    lane = lanes[k]
    x, y = position(lane, s, lateral)
    if lane.kind == STRAIGHT:
        return x, y, (lane.cos, lane.sin, car.half_length)
    heading = heading_at(lane, s)
    return x, y, (math.cos(heading), math.sin(heading), car.half_length)


@routine
def conflict_time(lanes: np.ndarray, legs: np.ndarray, driver: Record, speed: float, other: Record) -> float:
    """When two cars would touch if each kept its speed and its line along its route; inf past the horizon."""
    if (
        math.hypot(other.x - driver.x, other.y - driver.y)
        > (speed + abs(other.speed)) * CONFLICT_HORIZON + REACH
    ):
        return np.inf
    s, lateral = coordinates(lanes[driver.target], driver.x, driver.y)
    other_s, other_lateral = coordinates(lanes[other.target], other.x, other.y)
    lateral *= not in_kink(lanes[driver.target], s)
    other_lateral *= not in_kink(lanes[other.target], other_s)
    x, y, time = other.x - driver.x, other.y - driver.y, 0.0
    while time < CONFLICT_HORIZON:
        # No sooner than this can they be within reach.
        step = max((math.hypot(x, y) - REACH - 1) / (speed + abs(other.speed) + 1) / 1.3, CONFLICT_STEP)
        own_x, own_y, box = _pose(lanes, legs, driver, s + speed * (time + step), lateral)
        next_x, next_y, other_box = _pose(
            lanes, legs, other, other_s + other.speed * (time + step), other_lateral
        )
        next_x, next_y = next_x - own_x, next_y - own_y
        when = sweep(box, other_box, x, y, next_x - x, next_y - y)[0] if step == CONFLICT_STEP else np.inf
        if when <= 1:
            return time + when * step
        x, y, time = next_x, next_y, time + step
    return np.inf
