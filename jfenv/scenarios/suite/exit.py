"""A car dives across the driver's lane towards the exit, where traffic is slow."""

import numpy as np

from jfenv.scenarios import (
    CAR_LENGTH,
    Adversary,
    Ego,
    Parameter,
    Scenario,
    Traffic,
    stock_road,
)
from jfenv.scenarios.cast import Member
from jfenv.scenarios.draws import Draws
from jfenv.scenarios.scenario import Params
from jfenv.scenarios.suite.common import (
    CUTTING_IN,
    cutting_in,
)

EXIT = 400.0  # m along the road: where the exit lane opens


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    s = EXIT - p["distance"]
    return [
        Ego(lane=3, s=s, speed=p["speed"]),
        Adversary(lane=2, s=s + CAR_LENGTH + p["gap"], speed=p["speed"] - p["slower"], top_speed=30),
        Traffic(lane=4, s=s + p["queue"], speed=12.4, destination="3", changes_lane=False),
        Traffic(lane=5, s=s + p["queue"] + 20, speed=9, destination="3", changes_lane=False),
        Traffic(lane=1, s=s - 10, speed=22.6, destination="3", changes_lane=False),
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
    road=lambda lanes: stock_road("exit-v1"),
    stock="exit-v1",
    horizon=12,
)
