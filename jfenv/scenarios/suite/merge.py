"""A car joins from the ramp, just ahead of the driver or beside it."""

import numpy as np

from jfenv.scenarios import (
    LANE_WIDTH,
    Adversary,
    Draws,
    Ego,
    Member,
    Obstacle,
    Parameter,
    Params,
    Scenario,
    Traffic,
    stock_road,
)
from jfenv.scenarios.suite.common import BRAKING, CUTTING_IN, NEIGHBOUR, SPEED, cutting_in

JOIN = 230.0  # m along the main road: where the ramp comes alongside
RUN_UP = 60.0  # m of ramp that the adversary covers before that


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    s = JOIN - p["speed"] * (RUN_UP / p["ramp_speed"] + p["lead"])
    return [
        Ego(road=("a", "b"), lane=1, s=s, speed=p["speed"]),
        Adversary(road=("k", "b"), s=80 - RUN_UP, speed=p["ramp_speed"], top_speed=32, moves=-LANE_WIDTH),
        Traffic(road=("a", "b"), lane=0, s=s + p["neighbour"], speed=20),
        Obstacle(road=("b", "c"), lane=2, s=80),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [cutting_in(p, t, -LANE_WIDTH, start=(RUN_UP + p["merge_at"]) / p["ramp_speed"])]


SCENARIO = Scenario(
    name="merge",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "ramp_speed": Parameter(14, 26, "m/s", "the adversary's speed"),
        "lead": Parameter(-0.5, 3, "s", "how long before the driver it comes alongside the main road"),
        "merge_at": Parameter(0, 25, "m", "how far after that it starts to move over"),
        "sideways": CUTTING_IN["sideways"]._replace(low=1.5),
        "brake_after": CUTTING_IN["brake_after"],
        "braking": BRAKING,
        "neighbour": NEIGHBOUR._replace(low=-10),
    },
    cast=cast,
    script=script,
    road=lambda lanes: stock_road("merge-v1"),
    stock="merge-v1",
    give_way=[("j", "k"), ("k", "b")],
)
