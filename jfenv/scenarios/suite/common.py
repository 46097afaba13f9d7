"""What several built-in scenarios share."""

from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.scenarios import Parameter, Params, Traffic, during, sidestep

START = 100.0  # m along a straight road: where a built-in driver begins
SPEED = Parameter(20, 30, "m/s", "the driver's speed")
NEIGHBOUR = Parameter(-40, 40, "m", "how far ahead of the driver a car in another lane is")
BRAKING = Parameter(0, 7.6, "m/s²", "how hard the adversary brakes")
CUTTING_IN = {
    "start": Parameter(0, 3, "s", "when the adversary starts to move over"),
    "sideways": Parameter(0.5, 3, "m/s", "how fast it moves over"),
    "brake_after": Parameter(0, 4, "s", "how long after starting it brakes, for 2 s"),
    "braking": BRAKING,
}


def cutting_in(p: Params, t: np.ndarray, distance: Any, start: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Move `distance` to the right and brake, as the CUTTING_IN parameters say."""
    start = p["start"] if start is None else start
    return -p["braking"] * during(t, start + p["brake_after"], 2), sidestep(t, start, distance, p["sideways"])


def own_lane(lanes: int) -> int:
    """The driver's lane on a straight road: the middle one, with a lane to its left."""
    if lanes < 2:
        raise InputError(f"this scenario needs at least 2 lanes, and the driver's env has {lanes}")
    return lanes // 2


def bystanders(p: Params, lanes: int) -> list[Traffic]:
    """A follower, and a neighbour to the right. On two lanes the neighbour is behind, to the left."""
    lane = own_lane(lanes)
    side, ahead = (lane + 1, p["neighbour"]) if lanes > 2 else (0, p["neighbour"] / 2 - 60)
    allowed = np.minimum(p["speed"], 30)  # the road's speed limit
    return [
        Traffic(lane=lane, s=START - 2.2 * p["speed"], speed=p["speed"], target_speed=allowed),
        Traffic(lane=side, s=START + ahead, speed=p["speed"], target_speed=allowed),
    ]
