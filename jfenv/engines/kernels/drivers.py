"""The built-in drivers. Each reads the sensor five times a second, keeps its lane, and sets its pedal."""

import math

import numpy as np

from jfenv.engines.kernels.guidance import CAREFUL_BRAKING, CAREFUL_JERK
from jfenv.engines.kernels.lanes import clip, coordinates
from jfenv.engines.kernels.paths import DRIFT, PARALLEL, conflict_time, leader, on_path
from jfenv.engines.kernels.records import AEB_DRIVER, HALF_WIDTH, IDM_DRIVER, Record
from jfenv.engines.kernels.traffic import MAX_IDM_ACCELERATION, TIME_GAP
from jfenv.jit import inner, routine
from jfenv.scenarios.manoeuvres import TICK

REACTION_TIME = 0.75  # s
STANDOFF = 2.0  # m that a driver wants left when it has stopped


@inner
def _idm(car: Record, gap: float, lead_speed: float) -> float:
    """highway-env's IDM and constants, which measure from centre to centre."""
    wanted = 10 + car.speed * TIME_GAP + car.speed * (car.speed - lead_speed) / (2 * math.sqrt(15.0))
    free = 1 - (car.speed / max(car.target_speed, 0.01)) ** 4
    return 3 * (free - (max(wanted, 0.0) / max(gap + 5, 0.01)) ** 2)


@inner
def _aeb(world: Record, car: Record, gap: float, lead_speed: float) -> float:
    """Cruise control with two stages of emergency braking, which stays on until the gap stops closing."""
    closing = car.speed - lead_speed
    if gap < STANDOFF or gap < 1.6 * closing:
        world.alert = 8.0
    elif gap < 2.6 * closing:
        world.alert = max(world.alert, 3.5)
    elif closing <= 0 or gap == np.inf:
        world.alert = 0.0
    return -world.alert if world.alert else clip(car.target_speed - car.speed, -2.0, 1.5)


@routine
def _needed_braking(lanes: np.ndarray, legs: np.ndarray, seen: np.ndarray) -> float:
    """The deceleration that keeps the driver clear of every car in, entering or crossing its path."""
    driver, lane = seen[0], lanes[seen[0].target]
    s = coordinates(lane, driver.x, driver.y)[0]
    needed = 0.0
    for j in range(1, len(seen)):
        other = seen[j]
        if not other.present:
            continue
        ahead, lateral, aligned = on_path(lanes, legs, driver.target, driver.leg, s, other)
        if aligned > PARALLEL and abs(lateral) < lane.width - DRIFT:
            if ahead > 0:
                room = max(ahead - driver.half_length - other.half_length - STANDOFF, 0.1)
                speed = max(other.speed * aligned, 0.0)
                needed = max(needed, max(driver.speed - speed, 0.0) ** 2 / (2 * room))
                if other.acceleration < -1:
                    needed = max(needed, driver.speed**2 / (2 * room - speed**2 / other.acceleration))
        elif lanes[other.target].first != lane.first:
            # Looking ahead at no less than walking pace keeps a waiting driver from creeping out.
            pace = max(driver.speed, 3.0)
            room = pace * conflict_time(lanes, legs, driver, pace, other) - 2 * STANDOFF
            if room < np.inf:
                needed = max(needed, pace**2 / (2 * max(room, 0.1)), 1.5)
    return needed


@inner
def _careful(world: Record, car: Record, following: float, needed: float) -> float:
    """It follows gently, and brakes for a hazard once it has seen it for the reaction time."""
    world.alert = clip(world.alert + (TICK if needed > 1 else -TICK), 0.0, 2 * REACTION_TIME)
    wanted = max(following, -2.0)
    if world.alert > REACTION_TIME:
        wanted = min(wanted, -min(1.3 * needed, CAREFUL_BRAKING))
    return max(wanted, min(car.pedal, 0.0) - CAREFUL_JERK * TICK)


@routine
def decide(
    kind: int, lanes: np.ndarray, legs: np.ndarray, world: Record, car: Record, seen: np.ndarray
) -> None:
    # AEB sees only what it would hit. The others, like highway-env's IDM, see 1 m beyond the lane.
    within = 2 * HALF_WIDTH if kind == AEB_DRIVER else lanes[car.target].width / 2 + 1
    gap, lead_speed = leader(lanes, legs, seen, car.target, within)
    if kind == AEB_DRIVER:
        car.pedal = _aeb(world, car, gap, lead_speed)
    elif kind == IDM_DRIVER:
        car.pedal = clip(_idm(car, gap, lead_speed), -MAX_IDM_ACCELERATION, MAX_IDM_ACCELERATION)
    else:
        car.pedal = _careful(world, car, _idm(car, gap, lead_speed), _needed_braking(lanes, legs, seen))
