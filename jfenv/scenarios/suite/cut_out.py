"""The car ahead swerves away from a slow or stopped car."""

import numpy as np

from jfenv.scenarios import (
    CAR_LENGTH,
    LANE_WIDTH,
    Adversary,
    Cruiser,
    Draws,
    Ego,
    Member,
    Parameter,
    Params,
    Scenario,
    sidestep,
)
from jfenv.scenarios.suite.common import NEIGHBOUR, SPEED, START, bystanders, own_lane


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    lane = own_lane(lanes)
    lead = START + CAR_LENGTH + p["headway"] * p["speed"]
    slow = lead + CAR_LENGTH + p["reach"] * (p["speed"] - p["slow_speed"])
    return [
        Ego(lane=lane, s=START, speed=p["speed"]),
        Adversary(lane=lane, s=lead, speed=p["speed"], moves=-LANE_WIDTH),
        Cruiser(lane=lane, s=slow, speed=p["slow_speed"]),
        *bystanders(p, lanes),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [(0.0, sidestep(t, p["reach"] - p["warning"], -LANE_WIDTH, p["sideways"]))]


SCENARIO = Scenario(
    name="cut-out",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "headway": Parameter(0.8, 2.5, "s", "the driver's time gap to the adversary"),
        "slow_speed": Parameter(0, 15, "m/s", "the slow car's speed"),
        "reach": Parameter(3.5, 6, "s", "when the adversary would reach the slow car"),
        "warning": Parameter(1.8, 3.5, "s", "how long before that it swerves"),
        "sideways": Parameter(1.5, 3, "m/s", "how fast it moves over"),
        "neighbour": NEIGHBOUR,
    },
    cast=cast,
    script=script,
    adapts=True,
    horizon=12,
)
