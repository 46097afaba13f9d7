"""The driver turns left, or as its env says, past a crossing and an oncoming car that both have priority."""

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
from jfenv.scenarios.stock import JUNCTION_IDM

APPROACH = 100.0  # m of road before the junction, on each arm


def cast(p: Params, lanes: int, draws: Draws) -> list[Member]:
    return [
        Ego(road=("o0", "ir0"), s=APPROACH - p["distance"], speed=p["speed"], destination="o1"),
        Adversary(
            road=("o1", "ir1"),
            s=APPROACH - p["crossing"],
            speed=p["crossing_speed"],
            destination="o3",
            top_speed=12,
            moves=0,
        ),
        Adversary(
            road=("o2", "ir2"),
            s=APPROACH - p["oncoming"],
            speed=p["oncoming_speed"],
            destination="o0",
            top_speed=12,
            moves=0,
        ),
        Traffic(road=("o3", "ir3"), s=APPROACH - p["traffic"], speed=8, destination="o1"),
    ]


def script(p: Params, t: np.ndarray) -> list[tuple]:
    return [(p["acceleration"] * during(t, p["start"], 2), 0.0), (0.0, 0.0)]


SCENARIO = Scenario(
    name="intersection",
    summary=__doc__,
    parameters={
        "speed": Parameter(6, 10, "m/s", "the driver's speed"),
        "distance": Parameter(20, 45, "m", "from the driver to the junction"),
        "crossing": Parameter(10, 70, "m", "from the car on its left to the junction"),
        "crossing_speed": Parameter(5, 11, "m/s", "that car's speed"),
        "start": Parameter(0, 6, "s", "when it changes speed, for 2 s"),
        "acceleration": Parameter(-4, 3, "m/s²", "at what rate"),
        "oncoming": Parameter(10, 90, "m", "from the oncoming car to the junction"),
        "oncoming_speed": Parameter(5, 11, "m/s", "that car's speed"),
        "traffic": Parameter(10, 90, "m", "from a car on the driver's right to the junction"),
    },
    cast=cast,
    script=script,
    adapts=True,
    road=lambda lanes: stock_road("intersection-v2"),
    stock="intersection-v2",
    regulated=True,
    idm=JUNCTION_IDM,
    horizon=13,
)
