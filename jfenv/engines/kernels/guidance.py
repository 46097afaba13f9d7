"""Our own controller, which drives adversaries, built-in drivers and escapes within their limits."""

import math

import numpy as np

from jfenv.engines.kernels.lanes import clip, coordinates, heading_at, in_kink, position, travel, wrap
from jfenv.engines.kernels.models import CORNERING
from jfenv.engines.kernels.records import (
    ADVERSARY,
    BY_GUIDANCE,
    DYNAMIC,
    HALF_LENGTH,
    KINEMATIC,
    NONE,
    POINT_MASS,
    STRAIGHT,
    Record,
)
from jfenv.engines.kernels.traffic import MAX_SLIP
from jfenv.jit import inner, routine
from jfenv.scenarios.manoeuvres import (
    LINE_ACCELERATION,
    MAX_ACCELERATION,
    MAX_BRAKING,
    MAX_SIDEWAYS_ACCELERATION,
    MAX_SIDEWAYS_SPEED,
    TICK,
)

MAX_DRIFT = 0.4  # sideways speed over speed
HEADING_GAIN, OFFSET_GAIN = 4.0, 1.0  # 1/s
STEERING_SHARE = 0.85  # of the sideways limit: the rest covers the models' own transients
PREVIEW = 0.2  # s of road whose curve is steered for
AIM_AHEAD = 0.01  # s along the line that is steered for, at every rate
CAREFUL_BRAKING, CAREFUL_JERK = 0.774 * 9.81, 12.65  # m/s² and m/s³: UN R157's careful driver


@inner
def obey(car: Record, pedal: float, sideways: float) -> None:
    """Take an adversary's action."""
    car.pedal = pedal * (MAX_BRAKING if pedal < 0 else MAX_ACCELERATION)
    car.sideways = sideways * MAX_SIDEWAYS_SPEED


@inner
def _approach(distance: float) -> float:
    """The fastest sideways speed from which the line can stop within `distance`."""
    lag = LINE_ACCELERATION * TICK
    return math.copysign(math.sqrt(lag * lag + 2 * LINE_ACCELERATION * abs(distance)) - lag, distance)


@inner
def _move_line(lanes: np.ndarray, car: Record, dt: float) -> None:
    """An adversary moves its line as it likes, within the road. The others bring theirs to `goal`."""
    lane = lanes[car.target]
    if car.role == ADVERSARY:
        wanted = car.sideways
        if wanted != 0 or car.offset_rate != 0 or not lane.left <= car.offset <= lane.right:
            wanted = clip(wanted, _approach(lane.left - car.offset), _approach(lane.right - car.offset))
    else:
        wanted = _approach(car.goal - car.offset) if car.goal != car.offset else 0.0
    most = min(MAX_SIDEWAYS_SPEED, MAX_DRIFT * car.speed)
    change = clip(wanted - car.offset_rate, -LINE_ACCELERATION * dt, LINE_ACCELERATION * dt)
    rate = clip(car.offset_rate + change, -most, most)
    car.offset += (car.offset_rate + rate) / 2 * dt
    car.offset_rate = rate
    if abs(car.offset) > lane.width / 2 and abs(lane.right if car.offset > 0 else lane.left) > lane.width / 2:
        side = 1 if car.offset > 0 else -1
        car.target += side
        car.offset -= side * lane.width
        car.goal -= side * lane.width


@routine
def guide(lanes: np.ndarray, legs: np.ndarray, car: Record, dt: float) -> None:
    """Steer along the car's line, turning at most the limit beyond the road's own curve."""
    car.acceleration = min(car.pedal, max((car.top_speed - car.speed) / dt, 0.0))
    drift = car.offset_rate
    _move_line(lanes, car, dt)
    # The line is now a frame ahead, and aiming at that would make cars swerve sooner at lower rates.
    early = dt - AIM_AHEAD
    offset = car.offset - early * car.offset_rate
    drift = car.offset_rate - early / dt * (car.offset_rate - drift)
    lane, speed = lanes[car.target], max(car.speed, 1.0)
    s, lateral = coordinates(lane, car.x, car.y)
    heading, curvature, reach = heading_at(lane, s), 0.0, 1 + speed * (PREVIEW + dt)
    if lane.kind != STRAIGHT or s + reach > lane.length:
        ahead, there = travel(lanes, legs, car.target, car.leg, s + reach)
        if lanes[ahead].kinked:
            ahead, there = car.target, s + reach
        curvature = wrap(heading_at(lanes[ahead], there) - heading) / reach

    # In a steady turn a car points away from its path, and it answers the wheel late.
    crab, lag = 0.0, 1 / HEADING_GAIN
    if car.handling == KINEMATIC:
        crab = curvature * HALF_LENGTH
    elif car.handling == DYNAMIC:
        crab = curvature * (HALF_LENGTH - speed * speed / (2 * CORNERING))
        lag += speed / (2 * CORNERING)
    # The path turns with the wheel at once, so the wheel eases over as the car covers half its length.
    easing = 1.0 if car.handling == POINT_MASS else min(speed * dt / HALF_LENGTH, 1.0)
    if in_kink(lane, s):
        # The road has no curve here, only a gap to cross: head for a point on the line beyond it.
        ahead, there = travel(lanes, legs, car.target, car.leg, s + 3 + speed * (lag + dt))
        x, y = position(lanes[ahead], there, car.offset)
        bearing = math.atan2(y - car.y, x - car.x) - car.heading - crab
        yaw_rate = 2 * speed * math.sin(bearing) / max(math.hypot(x - car.x, y - car.y), 1.0)
    else:
        pointing = wrap(car.heading + crab + (1 - easing) * (car.slip - curvature * HALF_LENGTH) - heading)
        error = offset - lateral - lag * speed * pointing
        wanted = clip((drift + OFFSET_GAIN * error) / speed, -MAX_DRIFT, MAX_DRIFT)
        most = STEERING_SHARE * MAX_SIDEWAYS_ACCELERATION / speed
        yaw_rate = clip(HEADING_GAIN * (wanted - pointing), -most, most) + curvature * speed
    slip = yaw_rate * HALF_LENGTH / speed
    slip = car.slip + (slip - car.slip) * easing
    if not in_kink(lane, s):
        slip = _within_limit(car, slip, car.heading - heading, curvature * speed * speed, dt)
    car.slip = clip(slip, -MAX_SLIP, MAX_SLIP)


@inner
def _within_limit(car: Record, slip: float, pointing: float, curve: float, dt: float) -> float:
    """The steering nearest to `slip` at which the model's sideways acceleration keeps to the limit."""
    speed = max(car.speed, 1.0)
    # Braking or speeding up while it points across the road uses some of the limit.
    free = curve - car.acceleration * (wrap(pointing) + (car.slip if car.handling == KINEMATIC else 0.0))
    if car.handling == DYNAMIC:
        neutral, gain = car.lateral_speed / speed, 1 / (2 * CORNERING)
    elif car.handling == KINEMATIC:
        neutral, gain = car.slip * (1 - speed * dt / HALF_LENGTH), dt / speed
    else:
        neutral, gain = 0.0, HALF_LENGTH / (speed * speed)
    most = 0.97 * MAX_SIDEWAYS_ACCELERATION
    return clip(slip, neutral + gain * (free - most), neutral + gain * (free + most))


@routine
def escape(lanes: np.ndarray, world: Record, car: Record, dt: float) -> None:
    """From its first frame on, an escape replaces the driver."""
    if world.frame == world.takeover:
        lane = lanes[car.target]
        s, car.offset = coordinates(lane, car.x, car.y)
        drift = car.speed * math.sin(car.heading - heading_at(lane, s)) if lane.kind == STRAIGHT else 0.0
        car.offset_rate = clip(drift, -MAX_SIDEWAYS_SPEED, MAX_SIDEWAYS_SPEED)
        car.goal = world.escape_lane * lane.width
        if not lane.left <= car.goal <= lane.right:  # there is no lane on that side
            world.left_road = True
        car.control, car.pedal = BY_GUIDANCE, min(car.acceleration, 0.0)
    world.meta_action = NONE
    car.pedal = max(car.pedal - CAREFUL_JERK * dt, -world.escape_braking)
    world.left_road |= abs(car.lateral) > lanes[car.lane].width / 2 + 0.1 and _at_edge(lanes, car)
    world.done |= world.left_road


@inner
def _at_edge(lanes: np.ndarray, car: Record) -> bool:
    lane = lanes[car.lane]
    return car.lane == (lane.first + lane.count - 1 if car.lateral > 0 else lane.first)
