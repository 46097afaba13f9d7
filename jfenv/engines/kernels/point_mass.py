"""Our own cheap ways to move a car: the point-mass model, and coasting outside the radius."""

import math

from jfenv.engines.kernels.lanes import coordinates, heading_at, position, wrap
from jfenv.engines.kernels.models import set_heading, set_speed
from jfenv.engines.kernels.records import HALF_LENGTH, SINE, Record
from jfenv.jit import inner, routine

SETTLING_TIME = 1.0  # s: a coasting car's offset from its lane decays at this pace


@inner
def _stretch(lane: Record, s: float) -> float:
    """A sine lane measures s along its axis, not along its curve."""
    return math.cos(heading_at(lane, s) - lane.heading) if lane.kind == SINE else 1.0


@routine
def step_point_mass(rules: Record, lane: Record, car: Record) -> None:
    """A double integrator in lane coordinates. Steering asks for a turn, and the lane's own is free."""
    dt = rules.dt
    s, lateral = coordinates(lane, car.x, car.y)
    course = wrap(car.heading - heading_at(lane, s))
    along, across = car.speed * math.cos(course), car.speed * math.sin(course)
    ahead = s + along * dt * _stretch(lane, s)
    car.x, car.y = position(lane, ahead, lateral + across * dt)
    bend = heading_at(lane, ahead) - heading_at(lane, s)
    turn = car.speed * car.slip / HALF_LENGTH * dt - bend
    set_heading(car, car.heading + bend + math.atan(turn))  # along its velocity
    set_speed(car, car.speed + car.acceleration * dt)


@routine
def coast(lane: Record, car: Record, dt: float) -> None:
    s, lateral = coordinates(lane, car.x, car.y)
    s += car.speed * dt * _stretch(lane, s)
    car.x, car.y = position(lane, s, lateral * (1 - dt / SETTLING_TIME))
    set_heading(car, car.heading + wrap(heading_at(lane, s) - car.heading))
    car.acceleration = car.slip = car.lateral_speed = car.yaw_rate = 0.0
