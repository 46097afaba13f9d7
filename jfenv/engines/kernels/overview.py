"""What an adversary observes: the true state of the cars that matter, in the driver's frame."""

import math

import numpy as np

from jfenv.engines.kernels.lanes import clip
from jfenv.engines.kernels.records import NONE, Record
from jfenv.jit import inner, kernel

OWN, PER_CAR, PER_ADVERSARY, BYSTANDERS = 5, 8, 2, 2  # columns, and how many other cars are shown
LIMIT = 5.0  # no column goes past this


def overview_size(adversaries: int) -> int:
    return OWN + (PER_CAR + PER_ADVERSARY) * adversaries + PER_CAR * BYSTANDERS


@inner
def _describe(driver: Record, car: Record, out: np.ndarray) -> None:
    if car.present:
        x, y = car.x - driver.x, car.y - driver.y
        ahead, beside = x * driver.cos + y * driver.sin, y * driver.cos - x * driver.sin
        cos, sin = car.cos * driver.cos + car.sin * driver.sin, car.sin * driver.cos - car.cos * driver.sin
        out[0], out[1], out[2], out[3] = 1.0, ahead / 40, beside / 20, math.tanh(beside / 4)
        out[4], out[5], out[6], out[7] = (
            (car.speed * cos - driver.speed) / 10,
            car.speed * sin / 5,
            car.speed / 20,
            cos,
        )


@inner
def _next_nearest(cars: np.ndarray, first: int, beyond: float) -> tuple[int, float]:
    found, least = NONE, np.inf
    for j in range(first, len(cars)):
        distance = (cars[j].x - cars[0].x) ** 2 + (cars[j].y - cars[0].y) ** 2
        if cars[j].present and beyond < distance < least:
            found, least = j, distance
    return found, least


@kernel
def overview(
    adversaries: int, worlds: np.ndarray, all_cars: np.ndarray, potential: np.ndarray, out: np.ndarray
) -> None:
    """`out` is (worlds, overview_size) of zeros."""
    for w in range(len(worlds)):
        cars, row = all_cars[w], out[w]
        driver = cars[0]
        row[0], row[1] = worlds[w].frame / max(worlds[w].last_frame, 1), potential[w]
        row[2], row[3], row[4] = driver.speed / 20, driver.acceleration / 5, driver.lateral / 2
        column = OWN
        for car in cars[1 : 1 + adversaries]:
            _describe(driver, car, row[column:])
            row[column + PER_CAR], row[column + PER_CAR + 1] = car.offset / 2, car.offset_rate / 3
            column += PER_CAR + PER_ADVERSARY
        distance = -1.0
        for _ in range(BYSTANDERS):
            j, distance = _next_nearest(cars, 1 + adversaries, distance)
            if j != NONE:
                _describe(driver, cars[j], row[column:])
            column += PER_CAR
        for column in range(len(row)):
            row[column] = clip(row[column], -LIMIT, LIMIT)
