"""The driver enters a roundabout as a car with priority comes round it."""

import numpy as np

from jfenv.scenarios import (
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

APPROACH = 144.5  # m from the start of the southern road to the ring
RING = ("we", "sx")  # the arc before the southern exit
TO_ENTRY = 37.7  # m along the outer lane, from the start of that arc to the southern entry


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    return [
        Ego(road=("ser", "ses"), s=APPROACH - p["distance"], speed=p["speed"], destination="nxr"),
        Adversary(
            road=RING,
            lane=1,
            s=TO_ENTRY - p["ring_distance"],
            speed=p["ring_speed"],
            destination="nxr",
            top_speed=14,
            moves=0,
        ),
        Traffic(road=RING, lane=0, s=p["inner"], speed=10, destination="wxr", changes_lane=False),
        Traffic(road=("ser", "ses"), s=APPROACH - p["distance"] - 35, speed=p["speed"], destination="exr"),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [(p["acceleration"] * during(t, p["start"], 2), 0.0)]


SCENARIO = Scenario(
    name="roundabout",
    summary=__doc__,
    parameters={
        "speed": Parameter(6, 12, "m/s", "the driver's speed"),
        "distance": Parameter(22, 50, "m", "from the driver to the ring"),
        "ring_speed": Parameter(6, 13, "m/s", "the adversary's speed"),
        "ring_distance": Parameter(15, 60, "m", "from the adversary to the driver's entry"),
        "start": Parameter(0, 6, "s", "when it changes speed, for 2 s"),
        "acceleration": Parameter(-5, 3, "m/s²", "at what rate"),
        "inner": Parameter(-10, 25, "m", "where a car in the inner lane is, from the western entry"),
    },
    cast=cast,
    script=script,
    road=lambda lanes: stock_road("roundabout-v1"),
    stock="roundabout-v1",
    stock_start={"distance": APPROACH - 125},
    give_way=[road for arm in "senw" for road in ((f"{arm}er", f"{arm}es"), (f"{arm}es", f"{arm}e"))],
    horizon=11,
)
