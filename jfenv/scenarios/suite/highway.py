"""In traffic, one car cuts in while another, further ahead, brakes."""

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
    during,
)
from jfenv.scenarios.suite.common import CUTTING_IN, SPEED, START, cutting_in, own_lane


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    lane = own_lane(lanes)
    cutter = START + CAR_LENGTH + p["gap"]
    lead = START + CAR_LENGTH + p["lead_gap"]
    # Four cars behind the driver and four beyond the adversaries, each at least 20 m from the next.
    places = [START - 22 * k - 10 for k in range(1, 5)] + [START + 140 + 30 * k for k in range(4)]
    return [
        Ego(lane=lane, s=START, speed=p["speed"]),
        Adversary(lane=lane - 1, s=cutter, speed=p["speed"] - p["slower"], moves=LANE_WIDTH),
        Adversary(lane=lane, s=lead, speed=p["speed"], moves=0),
        *(
            Traffic(
                lane=(lane + k + 1) % lanes,
                s=s + draws.uniform(-1, 1),
                speed=p["traffic_speed"] + draws.uniform(-1, 1),
            )
            for k, s in enumerate(places)
        ),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [cutting_in(p, t, LANE_WIDTH), (-p["lead_braking"] * during(t, p["lead_start"], 2), 0.0)]


SCENARIO = Scenario(
    name="highway",
    summary=__doc__,
    parameters={
        "speed": SPEED,
        "traffic_speed": Parameter(21, 27, "m/s", "the speed of the other cars, give or take 1"),
        "gap": Parameter(5, 50, "m", "from the driver's front to the rear of the car that cuts in"),
        "slower": Parameter(-2, 8, "m/s", "how much slower that car is"),
        **CUTTING_IN,
        "lead_gap": Parameter(65, 100, "m", "from the driver's front to the rear of the car ahead"),
        "lead_start": Parameter(0, 8, "s", "when the car ahead brakes, for 2 s"),
        "lead_braking": Parameter(0, 6, "m/s²", "how hard"),
    },
    cast=cast,
    script=script,
    adapts=True,
    horizon=12,
)
