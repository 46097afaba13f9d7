"""A slow car ahead brakes, while another comes the other way in the overtaking lane."""

import numpy as np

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
    during,
    stock_road,
)
from jfenv.scenarios.suite.common import BRAKING, SPEED

LENGTH = 800.0  # m of road
START = 250.0  # m: far enough along it that nobody reaches either end


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    return [
        Ego(road=("a", "b"), lane=1, s=START, speed=p["speed"]),
        Adversary(
            road=("a", "b"),
            lane=1,
            s=START + CAR_LENGTH + p["gap"],
            speed=p["lead_speed"],
            top_speed=30,
            moves=0,
        ),
        Adversary(
            road=("b", "a"),
            s=LENGTH - START - p["oncoming"],
            speed=p["oncoming_speed"],
            top_speed=30,
            moves=0,
        ),
        Traffic(road=("a", "b"), lane=1, s=START + 220, speed=20, changes_lane=False),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [(-p["braking"] * during(t, p["start"], 2), 0.0), (p["oncoming_acceleration"] * during(t, 0), 0.0)]


SCENARIO = Scenario(
    name="two-way",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "gap": Parameter(35, 100, "m", "from the driver's front to the slow car's rear"),
        "lead_speed": Parameter(12, 22, "m/s", "the slow car's speed"),
        "start": Parameter(0, 6, "s", "when it brakes, for 2 s"),
        "braking": BRAKING,
        "oncoming": Parameter(150, 500, "m", "how far away the oncoming car is"),
        "oncoming_speed": Parameter(15, 28, "m/s", "its speed"),
        "oncoming_acceleration": Parameter(-1, 2, "m/s²", "its acceleration"),
    },
    cast=cast,
    script=script,
    road=lambda lanes: stock_road("two-way-v0"),
    stock="two-way-v0",
    horizon=12,
)
