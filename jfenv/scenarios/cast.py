"""Who is on the road at the start. Every number may be an array, with one value an episode."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np

CAR_LENGTH = 5.0  # m, as in highway-env
LANE_WIDTH = 4.0  # m, on every road but the racetrack


class Role(IntEnum):
    """In the order that vehicles are numbered in a trace."""

    DRIVER = 0
    ADVERSARY = 1
    CRUISER = 2
    TRAFFIC = 3
    OBSTACLE = 4


@dataclass(frozen=True)
class Pick:
    """A road or a destination that differs between episodes: episode i takes `options[index[i]]`."""

    options: Sequence[Any]
    index: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Member:
    """One of the cast. It starts on a lane's centre line, heading along it."""

    role: ClassVar[Role]
    road: tuple[str, str] | Pick = ("0", "1")  # two nodes of the RoadNetwork; the default is `straight`'s
    lane: Any = 0  # from the left
    s: Any  # m along the lane, to the vehicle's centre
    speed: Any = 0.0  # m/s
    destination: str | Pick | None = None  # a node; without one, it takes the nearest road at each fork


@dataclass(frozen=True, kw_only=True)
class Ego(Member):
    """The car of the driver under test. Built-in drivers try to keep its starting speed."""

    role = Role.DRIVER


@dataclass(frozen=True, kw_only=True)
class Adversary(Member):
    """A car that follows its route and obeys the adversary's actions."""

    role = Role.ADVERSARY
    top_speed: Any = 40.0  # m/s; lower it where bends make more implausible
    # Its part, which falsifiers keep to: how many metres it moves to its right, once. With 0 it holds its
    # lane, and with None it may steer as it likes.
    moves: Any = None


@dataclass(frozen=True, kw_only=True)
class Cruiser(Member):
    """A car that keeps its lane and its speed, which may be 0, whatever happens."""

    role = Role.CRUISER


@dataclass(frozen=True, kw_only=True)
class Traffic(Member):
    """A car driven by highway-env's IDM and MOBIL."""

    role = Role.TRAFFIC
    target_speed: Any = None  # m/s; None keeps the starting speed
    changes_lane: bool = True
    exponent: Any = 4.0  # IDM's delta
    enters: Any = 0.0  # s, a whole number. After 0, it enters only if nobody is within 15 m; inf is never


@dataclass(frozen=True, kw_only=True)
class Obstacle(Member):
    """A fixed block, 2 m square."""

    role = Role.OBSTACLE
