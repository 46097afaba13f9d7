"""A car cuts in and brakes on the way into a hairpin bend."""

import numpy as np

from jfenv.scenarios import (
    CAR_LENGTH,
    LANE_WIDTH,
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

BEND = 128.0  # m along the first straight


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    s, allowed = BEND - p["distance"], np.minimum(p["speed"], 20)  # the road's speed limit
    return [
        Ego(road=("a", "b"), s=s, speed=p["speed"], destination="d"),
        Adversary(
            road=("a", "b"),
            lane=1,
            s=s + CAR_LENGTH + p["gap"],
            speed=p["speed"] - p["slower"],
            destination="d",
            top_speed=16,
            moves=-LANE_WIDTH,
        ),
        Traffic(road=("b", "c"), s=45, speed=p["traffic_speed"], destination="d"),
        Traffic(road=("a", "b"), lane=1, s=s - 30, speed=p["speed"], target_speed=allowed, destination="d"),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [cutting_in(p, t, -LANE_WIDTH)]


SCENARIO = Scenario(
    name="u-turn",
    summary=__doc__,
    parameters={
        "speed": Parameter(10, 16, "m/s", "the driver's speed"),
        "distance": Parameter(40, 90, "m", "from the driver to the bend"),
        "gap": Parameter(3, 35, "m", "from the driver's front to the adversary's rear"),
        "slower": Parameter(0, 5, "m/s", "how much slower the adversary is"),
        **CUTTING_IN,
        "traffic_speed": Parameter(5, 12, "m/s", "the speed of a car in the bend"),
    },
    cast=cast,
    script=script,
    road=lambda lanes: stock_road("u-turn-v1"),
    stock="u-turn-v1",
)
