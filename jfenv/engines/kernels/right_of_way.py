"""highway-env's `RegulatedRoad`: traffic stops for a conflict in which it has the lower priority."""

import math

import numpy as np

from jfenv.engines.kernels.lanes import heading_at, position
from jfenv.engines.kernels.records import BY_IDM, NONE, OBSTACLE, Record
from jfenv.jit import inner, routine

FORECASTS, FORECAST_STEP = 11, 0.25  # from 0.25 s to 2.75 s ahead
HALF_LENGTH, HALF_WIDTH = 3.75, 0.9  # of the box that stands for a car
CLOSE = 5.0  # m: boxes further apart than this are not compared
LEVEL = 1e-6  # m: cars that face each other are equally far ahead, and rounding must not choose between them


@inner
def _forecast(lanes: np.ndarray, legs: np.ndarray, car: Record, poses: np.ndarray) -> None:
    """As in highway-env, s is measured on the closest lane and laid out from the route's first road."""
    place = car.lane - lanes[car.lane].first
    leg, lane, passed = car.leg, car.lane, 0.0
    if leg != NONE:
        road = legs[leg].road
        lane = road + (car.route_lane if car.route_lane != NONE else min(place, lanes[road].count - 1))
    for step in range(FORECASTS):
        s = car.s + car.speed * (FORECAST_STEP * (step + 1))
        while leg != NONE and legs[leg].next != NONE and s - passed > lanes[lane].length:
            passed += lanes[lane].length
            leg = legs[leg].next
            lane = legs[leg].road + min(place, lanes[legs[leg].road].count - 1)
        poses[step, 0], poses[step, 1] = position(lanes[lane], s - passed, 0.0)
        poses[step, 2] = heading_at(lanes[lane], s - passed)


@routine
def _has_point_inside(dx: float, dy: float, heading: float, other_heading: float) -> bool:
    """Whether a corner, an edge's middle or the centre of a box at (dx, dy) is in the box at the origin."""
    cos, sin = math.cos(heading), math.sin(heading)
    other_cos, other_sin = math.cos(other_heading), math.sin(other_heading)
    for along in range(-1, 2):
        for across in range(-1, 2):
            x = dx + along * HALF_LENGTH * cos - across * HALF_WIDTH * sin
            y = dy + along * HALF_LENGTH * sin + across * HALF_WIDTH * cos
            # highway-env turns the point the wrong way. Its traffic yields accordingly, and so must ours.
            if (
                abs(other_cos * x - other_sin * y) <= HALF_LENGTH
                and abs(other_sin * x + other_cos * y) <= HALF_WIDTH
            ):
                return True
    return False


@inner
def _conflict(poses: np.ndarray, i: int, j: int) -> bool:
    for step in range(FORECASTS):
        dx, dy = poses[i, step, 0] - poses[j, step, 0], poses[i, step, 1] - poses[j, step, 1]
        if dx * dx + dy * dy <= CLOSE**2:
            first, second = poses[i, step, 2], poses[j, step, 2]
            if _has_point_inside(dx, dy, first, second) or _has_point_inside(-dx, -dy, second, first):
                return True
    return False


@inner
def _first_yields(lanes: np.ndarray, first: Record, second: Record) -> bool:
    if lanes[first.lane].priority != lanes[second.lane].priority:
        return lanes[first.lane].priority < lanes[second.lane].priority
    dx, dy = second.x - first.x, second.y - first.y
    return first.cos * dx + first.sin * dy > -(second.cos * dx + second.sin * dy) + LEVEL


@routine
def enforce(lanes: np.ndarray, legs: np.ndarray, cars: np.ndarray, poses: np.ndarray) -> None:
    """`poses` is room for each car's forecast."""
    for i in range(len(cars)):
        car = cars[i]
        if not car.present or car.role == OBSTACLE:
            continue
        if car.yielding:
            car.yielding, car.target_speed = False, lanes[car.lane].speed_limit
        _forecast(lanes, legs, car, poses[i])
        for j in range(i):
            if cars[j].present and _conflict(poses, j, i):
                loser = cars[j if _first_yields(lanes, cars[j], car) else i]
                if loser.control == BY_IDM:
                    loser.yielding, loser.target_speed = True, 0.0
