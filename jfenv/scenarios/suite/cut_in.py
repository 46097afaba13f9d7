"""A slower car moves into the driver's lane from the left."""

import numpy as np

from jfenv.scenarios import CAR_LENGTH, LANE_WIDTH, Adversary, Draws, Ego, Member, Parameter, Params, Scenario
from jfenv.scenarios.suite.common import CUTTING_IN, NEIGHBOUR, SPEED, START, bystanders, cutting_in, own_lane


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    lane = own_lane(lanes)
    return [
        Ego(lane=lane, s=START, speed=p["speed"]),
        Adversary(
            lane=lane - 1, s=START + CAR_LENGTH + p["gap"], speed=p["speed"] - p["slower"], moves=LANE_WIDTH
        ),
        *bystanders(p, lanes),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [cutting_in(p, t, LANE_WIDTH)]


SCENARIO = Scenario(
    name="cut-in",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "gap": Parameter(5, 80, "m", "from the driver's front to the adversary's rear"),
        "slower": Parameter(-2, 10, "m/s", "how much slower the adversary is"),
        **CUTTING_IN,
        "neighbour": NEIGHBOUR,
    },
    cast=cast,
    script=script,
    adapts=True,
)
