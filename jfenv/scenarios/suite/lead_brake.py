"""The car ahead brakes."""

import numpy as np

from jfenv.scenarios import CAR_LENGTH, Adversary, Draws, Ego, Member, Parameter, Params, Scenario, during
from jfenv.scenarios.suite.common import BRAKING, NEIGHBOUR, SPEED, START, bystanders, own_lane


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    lane = own_lane(lanes)
    return [
        Ego(lane=lane, s=START, speed=p["speed"]),
        Adversary(
            lane=lane,
            s=START + CAR_LENGTH + p["headway"] * p["speed"],
            speed=p["speed"] - p["slower"],
            moves=0,
        ),
        *bystanders(p, lanes),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [(-p["braking"] * during(t, p["start"], p["duration"]), 0.0)]


SCENARIO = Scenario(
    name="lead-brake",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "headway": Parameter(0.6, 3, "s", "the driver's time gap to the adversary"),
        "slower": Parameter(-2, 5, "m/s", "how much slower the adversary is"),
        "start": Parameter(0, 4, "s", "when it brakes"),
        "braking": BRAKING,
        "duration": Parameter(1, 6, "s", "for how long"),
        "neighbour": NEIGHBOUR,
    },
    cast=cast,
    script=script,
    adapts=True,
)
