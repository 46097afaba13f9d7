"""The hazard that led to a contact: what the other car did, and when that first showed."""

import math

import numpy as np

from jfenv.engines.kernels.lanes import coordinates, in_kink
from jfenv.engines.kernels.paths import DRIFT, PARALLEL, conflict_time, on_path
from jfenv.engines.kernels.records import HALF_LENGTH, HALF_WIDTH, NONE, Record
from jfenv.jit import inner, routine
from jfenv.scenarios.manoeuvres import TICK

CONFLICT, MOVED_OVER, BRAKED, REVEALED = range(4)

HARD_BRAKING = 2.0  # m/s²
FLICKER = 1  # ticks without danger that do not yet make what came before another story
JUST_BEFORE = 10  # ticks between a cut-in and braking that are still told as one manoeuvre


@routine
def sideways(lanes: np.ndarray, history: np.ndarray, i: int, first: int, last: int) -> float:
    """How far a vehicle moved to its right across the road between two ticks."""
    moved = 0.0
    for k in range(max(first, 0), last):
        now, then = history[k, i], history[k + 1, i]
        # A car steers for its next lane a little before it is on it.
        lane = lanes[now.target if coordinates(lanes[now.target], now.x, now.y)[0] >= 0 else now.lane]
        s, lateral = coordinates(lane, now.x, now.y)
        if now.present and then.present and not in_kink(lane, s):
            reached, x, y = coordinates(lane, then.x, then.y)[0], then.x, then.y
            if (
                s < lane.length < reached and not lane.sink
            ):  # each side of a joint is measured on its own lane
                share, after = (lane.length - s) / (reached - s), lanes[then.target]
                x, y = now.x + share * (x - now.x), now.y + share * (y - now.y)
                moved += (coordinates(after, then.x, then.y)[1] - coordinates(after, x, y)[1]) * (
                    not after.kinked
                )
            moved += coordinates(lane, x, y)[1] - lateral
    return moved


@routine
def relative(lanes: np.ndarray, legs: np.ndarray, car: Record, other: Record) -> tuple:
    """Where `other` is on a car's path: ahead, to the right, and the cosine of its heading to the road."""
    return on_path(lanes, legs, car.target, car.leg, coordinates(lanes[car.target], car.x, car.y)[0], other)


@routine
def _moves_over(lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, k: int) -> bool:
    """Whether a car is on its way into the driver's lane, and far enough out of its own to be seen to be."""
    ahead, lateral, aligned = relative(lanes, legs, history[k, 0], history[k, j])
    between = HALF_WIDTH < abs(lateral) <= lanes[history[k, 0].target].width - DRIFT
    if not (between and ahead > -2 * HALF_LENGTH and abs(aligned) > PARALLEL):
        return False
    return -math.copysign(1.0, lateral * aligned) * sideways(lanes, history, j, k - 1, k) > 0.1 * TICK


@routine
def _brakes_ahead(lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, k: int) -> bool:
    if k == 0 or history[k - 1, j].speed - history[k, j].speed <= HARD_BRAKING * TICK:
        return False
    ahead, lateral, aligned = relative(lanes, legs, history[k, 0], history[k, j])
    return ahead > 0 and abs(lateral) <= 2 * HALF_WIDTH and aligned > PARALLEL


@routine
def _hidden(lanes: np.ndarray, legs: np.ndarray, cars: np.ndarray, j: int) -> bool:
    """Whether a car in the driver's lane is behind another, which has not yet begun to leave it."""
    far, lateral, _ = relative(lanes, legs, cars[0], cars[j])
    for i in range(1, len(cars) if abs(lateral) <= HALF_WIDTH else 0):
        if i != j and cars[i].present:
            ahead, lateral, aligned = relative(lanes, legs, cars[0], cars[i])
            if 0 < ahead < far and abs(lateral) < DRIFT and aligned > PARALLEL:
                return True
    return False


@inner
def danger_start(lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, end: int) -> int:
    """The tick from which a car was a danger without a break. What it did before that led to nothing."""
    start = end
    for k in range(end - 1, -1, -1):
        if start - k > FLICKER + 1 or not history[k, j].present or _hidden(lanes, legs, history[k], j):
            break
        if (
            _moves_over(lanes, legs, history, j, k)
            or _brakes_ahead(lanes, legs, history, j, k)
            or conflict_time(lanes, legs, history[k, 0], history[k, 0].speed, history[k, j]) < np.inf
        ):
            start = k
    return start


@inner
def _cut_in(lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, start: int, end: int) -> int:
    """The first tick of a car's last move into the driver's lane from outside it, or NONE."""
    found = NONE
    for k in range(end, max(start, 0) - 1, -1):
        if history[k, j].present and _moves_over(lanes, legs, history, j, k):
            found = k
        elif found != NONE and found - k > FLICKER:
            break
    if found == NONE:
        return NONE
    before = history[max(found - 1, 0)]
    return found if abs(relative(lanes, legs, before[0], before[j])[1]) > 2 * HALF_WIDTH else NONE


@inner
def hazard(
    lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, start: int, end: int, closing: float
) -> tuple[int, int, bool, bool]:
    """The hazard between two ticks: its kind, its tick, and whether the car cut in and whether it braked.

    Braking is to blame if it began the danger, or made up half of the closing speed.
    """
    braking = NONE
    for k in range(end, start - 1, -1):
        if history[k, j].present and _brakes_ahead(lanes, legs, history, j, k):
            braking = k
    braked = braking != NONE and (
        braking == start or history[braking - 1, j].speed - history[end, j].speed >= closing / 2
    )
    move = _cut_in(lanes, legs, history, j, start, end)
    if move != NONE:
        # It may have done its braking on the way over, before it was in the driver's lane.
        for k in range(max(move, 1), end + 1):
            lost = history[k - 1, j].speed - history[end, j].speed
            braked |= (
                history[k - 1, j].speed - history[k, j].speed > HARD_BRAKING * TICK and lost >= closing / 2
            )
        return MOVED_OVER, move, True, braked
    if braked:
        return BRAKED, braking, _cut_in(lanes, legs, history, j, braking - JUST_BEFORE, braking) != NONE, True
    revealed = start > 0 and history[start - 1, j].present and _hidden(lanes, legs, history[start - 1], j)
    return REVEALED if revealed else CONFLICT, start, False, False
