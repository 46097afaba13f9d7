"""One swept contact test for every model, and the distance between two vehicles."""

import math

import numpy as np

from jfenv.engines.kernels.records import ADVERSARY, HALF_WIDTH, NONE, OBSTACLE, REACH, Record
from jfenv.jit import inner, routine

# A box is (cos, sin, half length); every vehicle is as wide as a car.
Box = tuple[float, float, float]


@inner
def box_of(vehicle: Record) -> Box:
    return vehicle.cos, vehicle.sin, vehicle.half_length


@inner
def extent(box: Box, x: float, y: float) -> float:
    """How far a box reaches from its centre in the direction (x, y)."""
    cos, sin, half_length = box
    return half_length * abs(cos * x + sin * y) + HALF_WIDTH * abs(cos * y - sin * x)


@routine
def sweep(first: Box, second: Box, x: float, y: float, dx: float, dy: float) -> tuple[float, float, float]:
    """When `second`, at (x, y) from `first` and moving by (dx, dy) in each unit of time, first touches it.

    Gives that time, or inf for never, and the normal from `first` to `second`. Two boxes touch while
    their shadows overlap on all four of their axes, and the normal is the axis that closed last.
    """
    enters, leaves, normal_x, normal_y = -np.inf, np.inf, first[0], first[1]
    for axis in range(4):
        cos, sin, _ = first if axis < 2 else second
        axis_x, axis_y = (cos, sin) if axis % 2 == 0 else (-sin, cos)
        reach = extent(first, axis_x, axis_y) + extent(second, axis_x, axis_y)
        apart, rate = x * axis_x + y * axis_y, dx * axis_x + dy * axis_y
        if rate == 0:
            if abs(apart) > reach:
                return np.inf, 0.0, 0.0
            continue
        side = -math.copysign(1.0, rate)
        if (side * reach - apart) / rate > enters:
            enters, normal_x, normal_y = (side * reach - apart) / rate, side * axis_x, side * axis_y
        leaves = min(leaves, (-side * reach - apart) / rate)
    return (max(enters, 0.0) if max(enters, 0.0) <= leaves else np.inf), normal_x, normal_y


@inner
def _corner_distance(box: Box, other: Box, x: float, y: float) -> float:
    """The squared distance from a box to the nearest corner of another, whose centre is at (x, y)."""
    cos, sin, half_length = box
    x, y = x * cos + y * sin, y * cos - x * sin
    cos, sin = other[0] * cos + other[1] * sin, other[1] * cos - other[0] * sin
    least = np.inf
    for along in (-other[2], other[2]):
        for across in (-HALF_WIDTH, HALF_WIDTH):
            ahead = max(abs(x + along * cos - across * sin) - half_length, 0.0)
            beside = max(abs(y + along * sin + across * cos) - HALF_WIDTH, 0.0)
            least = min(least, ahead * ahead + beside * beside)
    return least


@inner
def separation(first: Box, second: Box, x: float, y: float) -> float:
    """The distance between two boxes that do not overlap."""
    return math.sqrt(min(_corner_distance(first, second, x, y), _corner_distance(second, first, -x, -y)))


@inner
def _touch(first: Record, second: Record) -> tuple[float, float, float]:
    """`sweep` over the frame that has just passed, which is time 0 to 1."""
    x, y = second.last_x - first.last_x, second.last_y - first.last_y
    end_x, end_y = second.x - first.x, second.y - first.y
    a, b = box_of(first), box_of(second)
    reach_x, reach_y = extent(a, 1.0, 0.0) + extent(b, 1.0, 0.0), extent(a, 0.0, 1.0) + extent(b, 0.0, 1.0)
    if (
        min(y, end_y) > reach_y
        or max(y, end_y) < -reach_y
        or min(x, end_x) > reach_x
        or max(x, end_x) < -reach_x
    ):
        return np.inf, 0.0, 0.0
    return sweep(a, b, x, y, end_x - x, end_y - y)


@inner
def _sort(cars: np.ndarray, by_x: np.ndarray) -> float:
    """Bring `by_x` back in order, and give the most that two cars' x can have closed in this frame."""
    least, most = np.inf, -np.inf
    for place in range(len(by_x)):
        i = by_x[place]
        if cars[i].present:
            least, most = min(least, cars[i].x - cars[i].last_x), max(most, cars[i].x - cars[i].last_x)
        k = place
        while k > 0 and cars[by_x[k - 1]].x > cars[i].x:
            by_x[k] = by_x[k - 1]
            k -= 1
        by_x[k] = i
    return most - least


@routine
def resolve_contacts(rules: Record, world: Record, cars: np.ndarray, by_x: np.ndarray) -> None:
    """The driver's first contact ends the episode. Other cars that touch leave the road."""
    window = REACH + _sort(cars, by_x)
    earliest = 1.0
    for place in range(len(by_x) - 1):
        for later in range(place + 1, len(by_x)):
            if cars[by_x[later]].x - cars[by_x[place]].x > window:
                break
            i, j = min(by_x[place], by_x[later]), max(by_x[place], by_x[later])
            first, second = cars[i], cars[j]
            if not (first.present and second.present) or first.role == OBSTACLE:
                continue
            if i > rules.adversaries and (first.coasting or second.coasting or not rules.traffic_collides):
                continue
            when, normal_x, normal_y = _touch(first, second)
            if i == 0 and when <= earliest:
                earliest, world.other, world.normal_x, world.normal_y = when, j, normal_x, normal_y
            elif i > 0 and when <= 1:
                world.adversary_crashed |= first.role == ADVERSARY
                first.present, second.present = False, second.role == OBSTACLE
    if world.other != NONE:
        driver, other = cars[0], cars[world.other]
        other.present = True
        dx, dy = (
            driver.x - driver.last_x - other.x + other.last_x,
            driver.y - driver.last_y - other.y + other.last_y,
        )
        world.closing_speed = max(dx * world.normal_x + dy * world.normal_y, 0.0) / rules.dt
        world.contact_time = (world.frame - 1 + earliest) * rules.dt
        world.done = True
