"""A car dives across the driver's lane towards the exit, where traffic is slow."""

import numpy as np

from jfenv.errors import InputError
from jfenv.scenarios import (
    CAR_LENGTH,
    Adversary,
    Draws,
    Ego,
    Member,
    Parameter,
    Params,
    Scenario,
    Traffic,
    stock_road,
)
from jfenv.scenarios.suite.common import CUTTING_IN, cutting_in

EXIT = 400.0  # m along the road: where the exit lane opens


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    if lanes < 4:
        raise InputError(f"it needs at least 4 lanes, and the lanes_count of the driver's env is {lanes}")
    s, lane = EXIT - p["distance"], lanes - 3

    def traffic(lane: int, s: np.ndarray) -> Traffic:
        limit = round(26 - 3.4 * lane, 1)  # as highway-env sets it
        return Traffic(lane=lane, s=s, speed=limit, destination="3", changes_lane=False)

    return [
        Ego(lane=lane, s=s, speed=p["speed"]),
        Adversary(
            lane=lane - 1,
            s=s + CAR_LENGTH + p["gap"],
            speed=p["speed"] - p["slower"],
            top_speed=30,
            moves=p["across"],
        ),
        traffic(lane + 1, s + p["queue"]),
        traffic(lane + 2, s + p["queue"] + 20),
        traffic(max(lane - 2, 0), s - 10),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [cutting_in(p, t, p["across"])]


SCENARIO = Scenario(
    name="exit",
    summary=__doc__,
    parameters={
        "speed": Parameter(18, 26, "m/s", "the driver's speed"),
        "distance": Parameter(90, 200, "m", "from the driver to the exit lane"),
        "gap": Parameter(5, 60, "m", "from the driver's front to the adversary's rear"),
        "slower": Parameter(-2, 8, "m/s", "how much slower the adversary is"),
        **CUTTING_IN,
        "across": Parameter(4, 12, "m", "how far to the right it moves"),
        "queue": Parameter(20, 70, "m", "how far ahead of the driver the slow traffic is"),
    },
    cast=cast,
    script=script,
    adapts=True,
    road=lambda lanes: stock_road("exit-v1", lanes_count=lanes),
    lanes=6,
    stock="exit-v1",
    horizon=12,
)
