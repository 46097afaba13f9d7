"""The entry points that put cars on the road and begin episodes."""

import math

import numpy as np

from jfenv.engines.kernels.frame import record, remember
from jfenv.engines.kernels.lanes import closest_lane, coordinates, heading_at, position
from jfenv.engines.kernels.records import BY_TARGETS
from jfenv.engines.kernels.traffic import speed_index
from jfenv.jit import kernel


@kernel
def place(lanes: np.ndarray, cars: np.ndarray) -> None:
    """Put cars where their `lane` and `s` say. As in highway-env, each then follows its closest lane."""
    for car in cars:
        car.x, car.y = position(lanes[car.lane], car.s, 0.0)
        car.heading = heading_at(lanes[car.lane], car.s)
        car.cos, car.sin = math.cos(car.heading), math.sin(car.heading)
        car.lane = car.target = closest_lane(lanes, car.x, car.y, car.heading)
        car.s, car.lateral = coordinates(lanes[car.lane], car.x, car.y)


@kernel
def start(
    blank: np.ndarray,
    speeds: np.ndarray,
    worlds: np.ndarray,
    cars: np.ndarray,
    states: np.ndarray,
    course: np.ndarray,
    history: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    seeds: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Begin, in each slot, the episode in the matching row of `starts` and `seeds`."""
    for k in range(len(slots)):
        w = slots[k]
        worlds[w] = blank[0]
        worlds[w].seed = seeds[rows[k]]
        for i in range(cars.shape[1]):
            cars[w, i] = starts[rows[k], i]
        if cars[w, 0].control == BY_TARGETS:
            worlds[w].speed_index = speed_index(speeds, cars[w, 0].speed)
            cars[w, 0].target_speed = speeds[worlds[w].speed_index]
        record(0, cars[w], states[w], course[w])
        remember(0, cars[w], history[w])
