"""Which lane each vehicle is on, and who is ahead of it and behind it."""

import numpy as np

from jfenv.engines.kernels.lanes import TIE, closest_lane, coordinates, mismatch, near, on_lane, onward_leg
from jfenv.engines.kernels.records import NEAR_LANE, NONE, Record
from jfenv.jit import inner, routine

MARGIN = 1.0  # m beyond a lane's edge within which a vehicle's centre occupies it


@inner
def _insert(occupants: np.ndarray, lane: int, s: float, car: int) -> None:
    """Keep a lane's list in order of s, and of falling index among equals. Slot 0 holds its length."""
    occupants[lane, 0].car += 1
    k = occupants[lane, 0].car
    while k > 1:
        before = occupants[lane, k - 1]
        if before.s < s or (before.s == s and before.car > car):
            break
        occupants[lane, k].s, occupants[lane, k].car = before.s, before.car
        k -= 1
    occupants[lane, k].s, occupants[lane, k].car = s, car


@routine
def locate(lanes: np.ndarray, cars: np.ndarray, by_x: np.ndarray, occupants: np.ndarray) -> None:
    """Find each car's closest lane and the next car on it, and list every lane's occupants."""
    for k in range(len(lanes)):
        occupants[k, 0].car = 0
    for i in by_x:  # nearly in order along most lanes, so that inserting takes one step
        car = cars[i]
        if not car.present:
            continue
        best = np.inf
        for k in range(len(lanes)):
            if near(lanes[k], car.x, car.y):
                s, lateral = coordinates(lanes[k], car.x, car.y)
                if on_lane(lanes[k], s, lateral, MARGIN):
                    _insert(occupants, k, s, i)
                error = mismatch(lanes[k], s, lateral, car.heading, best)
                if error < best - TIE:
                    best, car.lane, car.s, car.lateral = error, k, s, lateral
        if best > NEAR_LANE:
            car.lane = closest_lane(lanes, car.x, car.y, car.heading)
            car.s, car.lateral = coordinates(lanes[car.lane], car.x, car.y)
        car.front = i  # not known yet
    for k in range(len(lanes)):
        count = occupants[k, 0].car
        for place in range(1, count + 1):
            car = cars[occupants[k, place].car]
            if car.lane == k and (place == 1 or occupants[k, place - 1].s < car.s):
                car.front = occupants[k, place + 1].car if place < count else NONE


@inner
def _joined_lane(lanes: np.ndarray, legs: np.ndarray, car: Record, lane: int, road: int, after: bool) -> int:
    """The lane of `road` that continues `lane`, or leads to it. A route rules out the other ways on."""
    here, there = lanes[lane], lanes[road]
    if (there.origin != here.end) if after else (there.end != here.origin):
        return NONE
    if after and car.leg != NONE:
        leg = onward_leg(lanes, legs, lane, car.leg)
        if leg == NONE or legs[leg].road != road:
            return NONE
    return road + lane - here.first if lane - here.first < there.count else road


@inner
def _first_found_on(lanes: np.ndarray, legs: np.ndarray, car: Record, lane: int, other: Record) -> int:
    """The search step at which `other` is met: the lane itself, then lanes after it, then lanes before."""
    for step in range(-1, 2 * len(lanes)):
        road = step % len(lanes)
        k = lane
        if step >= 0:
            k = (
                _joined_lane(lanes, legs, car, lane, road, step < len(lanes))
                if lanes[road].first == road
                else NONE
            )
        if k != NONE:
            s, lateral = coordinates(lanes[k], other.x, other.y)
            if on_lane(lanes[k], s, lateral, MARGIN):
                return step
    return 2 * len(lanes)


@routine
def neighbours(
    lanes: np.ndarray,
    legs: np.ndarray,
    cars: np.ndarray,
    occupants: np.ndarray,
    i: int,
    lane: int,
    connected: bool,
) -> tuple[int, int]:
    """The cars ahead of and behind car i on a lane. Ties go to the last in front and the first behind."""
    car = cars[i]
    s = coordinates(lanes[lane], car.x, car.y)[0]
    front, rear, front_s, rear_s = NONE, NONE, np.inf, -np.inf
    for step in range(-1, 2 * len(lanes) if connected else 0):
        k, shift = lane, 0.0
        if step >= 0:
            after = step < len(lanes)
            road = step if after else step - len(lanes)
            k = _joined_lane(lanes, legs, car, lane, road, after) if lanes[road].first == road else NONE
            if k == NONE:
                continue
            shift = lanes[lane].length if after else -lanes[k].length
        for place in range(1, occupants[k, 0].car + 1):
            j, there = occupants[k, place].car, occupants[k, place].s + shift
            if there > front_s:
                break
            if j == i or (step >= 0 and _first_found_on(lanes, legs, car, lane, cars[j]) != step):
                continue
            if there >= s and (there < front_s or j > front):
                front, front_s = j, there
            elif there < s and (there > rear_s or (there == rear_s and j < rear)):
                rear, rear_s = j, there
    return front, rear
