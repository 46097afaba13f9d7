"""The signals that specs name, from recorded states."""

import math
from typing import Any

import numpy as np

from jfenv.engines.kernels.contact import box_of, separation, sweep
from jfenv.engines.kernels.lanes import coordinates
from jfenv.engines.kernels.paths import leader
from jfenv.engines.kernels.records import HALF_WIDTH, REACH, Record
from jfenv.jit import inner, kernel

CLEARANCE, TTC, HEADWAY, RSS_MARGIN, SPEED, ACCELERATION, JERK, LANE_OFFSET, ROAD_MARGIN, PROGRESS = range(10)
CONTACT = -0.01  # `clearance` at contact: the depth of an overlap would measure the timestep
CAP = 100.0  # s or m: the most that a signal about other vehicles can be
RSS_RESPONSE, RSS_ACCELERATION, RSS_MIN_BRAKING, RSS_MAX_BRAKING = 0.75, 3.0, 6.0, 6.0  # the JRC's values


@inner
def _load(state: np.ndarray, seen: Record) -> None:
    seen.x, seen.y, heading, seen.speed = state[0], state[1], state[2], state[3]
    seen.present = not math.isnan(heading)
    if seen.present and heading != seen.heading:
        seen.heading, seen.cos, seen.sin = heading, math.cos(heading), math.sin(heading)


@inner
def _clearance(states: np.ndarray, seen: np.ndarray) -> float:
    least, loaded = CAP, False
    for j in range(1, len(seen)):
        x, y = states[j, 0] - states[0, 0], states[j, 1] - states[0, 1]
        if x * x + y * y < (least + REACH) ** 2:
            if not loaded:
                _load(states[0], seen[0])
                loaded = True
            _load(states[j], seen[j])
            least = min(least, separation(box_of(seen[0]), box_of(seen[j]), x, y))
    return least


@inner
def _ttc(seen: np.ndarray) -> float:
    """Until contact with a vehicle ahead, if every vehicle kept its velocity."""
    least, driver = CAP, seen[0]
    for j in range(1, len(seen)):
        other = seen[j]
        x, y = other.x - driver.x, other.y - driver.y
        if other.present and x * driver.cos + y * driver.sin > 0:
            dx = other.speed * other.cos - driver.speed * driver.cos
            dy = other.speed * other.sin - driver.speed * driver.sin
            least = min(least, sweep(box_of(driver), box_of(other), x, y, dx, dy)[0])
    return least


@inner
def _rss_gap(speed: float, lead_speed: float) -> float:
    responding = speed * RSS_RESPONSE + RSS_ACCELERATION * RSS_RESPONSE**2 / 2
    stopping = (speed + RSS_ACCELERATION * RSS_RESPONSE) ** 2 / (2 * RSS_MIN_BRAKING)
    return max(responding + stopping - lead_speed * abs(lead_speed) / (2 * RSS_MAX_BRAKING), 0.0)


@inner
def _about_others(
    signal: int, lanes: np.ndarray, legs: np.ndarray, states: np.ndarray, course: Record, seen: np.ndarray
) -> float:
    for j in range(len(seen)):
        _load(states[j], seen[j])
    if signal == TTC:
        return _ttc(seen)
    seen[0].leg = course.leg
    # The lane that the driver is in, unless, as in a junction, the closest is not on its way.
    lane: Any = np.int64(
        course.lane if lanes[course.lane].first == lanes[course.target].first else course.target
    )
    gap, lead_speed = leader(lanes, legs, seen, lane, lanes[lane].width / 2 + HALF_WIDTH / 2)
    if signal == HEADWAY:
        return min(max(gap, 0.0) / max(seen[0].speed, 1e-9), CAP)
    return min(gap - _rss_gap(seen[0].speed, lead_speed), CAP)


@inner
def _about_lane(signal: int, lanes: np.ndarray, state: np.ndarray, k: int) -> float:
    lane = lanes[k]
    lateral = coordinates(lane, state[0], state[1])[1]
    if signal == LANE_OFFSET:
        return lateral
    left, right = (k - lane.first + 0.5) * lane.width, (lane.first + lane.count - k - 0.5) * lane.width
    return min(left + lateral, right - lateral) - HALF_WIDTH


@inner
def _acceleration(states: np.ndarray, frame: int, period: int, dt: float) -> float:
    return (states[frame, 0, 3] - states[frame - period, 0, 3]) / (period * dt) if frame >= period else 0.0


@kernel
def measure(
    signal: int,
    lanes: np.ndarray,
    legs: np.ndarray,
    all_states: np.ndarray,
    course: np.ndarray,
    since: np.ndarray,
    length: np.ndarray,
    contact: np.ndarray,
    period: int,
    dt: float,
    seen: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill frames `since` to `length` of each row. `period` is a tick's frames; `seen` has the sizes."""
    for w in range(len(out)):
        states = all_states[w]
        for frame in range(since[w], length[w]):
            touching = contact[w] and frame == length[w] - 1
            if signal == CLEARANCE:
                value = CONTACT if touching else _clearance(states[frame], seen)
            elif signal == TTC and touching:
                value = 0.0
            elif signal <= RSS_MARGIN:
                value = _about_others(signal, lanes, legs, states[frame], course[w, frame], seen)
            elif signal == SPEED:
                value = states[frame, 0, 3]
            elif signal == ACCELERATION:
                value = _acceleration(states, frame, period, dt)
            elif signal == JERK:
                change = _acceleration(states, frame, period, dt) - _acceleration(
                    states, frame - period, period, dt
                )
                value = change / (period * dt) if frame >= 2 * period else 0.0
            elif signal == PROGRESS:
                now, before = states[frame, 0], states[max(frame - 1, 0), 0]
                value = (out[w, frame - 1] if frame else 0.0) + math.hypot(
                    now[0] - before[0], now[1] - before[1]
                )
            else:
                value = _about_lane(signal, lanes, states[frame, 0], course[w, frame].lane)
            out[w, frame] = value
