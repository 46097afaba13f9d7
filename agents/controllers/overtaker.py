"""Two rule-based drivers for highway-fast-v0, to copy from.

    jfenv falsify --driver agents/controllers/overtaker.py:Overtaker --trained-on highway-fast-v0

An observation has a row for each car: presence, x, y, vx, vy, scaled to [-1, 1]. The first row is the
driver's own, and the others are relative to it.
"""

import numpy as np

LANE_LEFT, IDLE, LANE_RIGHT, FASTER, SLOWER = range(5)
LANES, LANE_WIDTH = 3, 4.0
SCALE = np.array([1, 200, LANES * LANE_WIDTH, 80, 80])  # back to metres, and metres a second


def room(observation, lane):
    """Seconds to the nearest car in a lane (-1 left, 0 own, 1 right), at the driver's speed."""
    own, *others = observation * SCALE
    gaps = [x for present, x, y, _, _ in others if present and abs(y - lane * LANE_WIDTH) < 3 and x > -10]
    return min(gaps, default=np.inf) / max(own[3], 1)


def follow(observation):
    """A function will do for a driver with no memory. This one keeps its lane and its distance."""
    ahead = room(observation, 0)
    return SLOWER if ahead < 2 else FASTER if ahead > 3.5 else IDLE


class Overtaker:
    """A driver with memory is a class, and each episode gets its own. This one pauses between moves."""

    def __init__(self):
        self.pause = 0

    def __call__(self, observation):
        self.pause -= 1
        lane, ahead = round(observation[0, 2] * LANES), room(observation, 0)
        if ahead < 2 and self.pause <= 0:
            for side, action in ((-1, LANE_LEFT), (1, LANE_RIGHT)):
                if 0 <= lane + side < LANES and room(observation, side) > ahead + 1:
                    self.pause = 3
                    return action
        return follow(observation)
