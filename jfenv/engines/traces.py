"""What happened in a batch of episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jfenv.engines.fidelity import Fidelity
from jfenv.engines.kernels.records import HALF_WIDTH, NONE
from jfenv.engines.setup import Setup
from jfenv.engines.signals import Meter
from jfenv.scenarios.cast import Role


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Traces:
    """States and signals are NaN past `length`, and for a car that is not on the road."""

    setup: Setup
    engine: str
    states: np.ndarray  # (episodes, frames, vehicles, 4): x, y, heading, speed; vehicle 0 is the driver
    course: np.ndarray  # the driver's lanes at each frame
    worlds: np.ndarray  # how each episode ended

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        episodes, frames, vehicles, _ = self.states.shape
        return (
            f"Traces({episodes} episodes of {self.setup.scenario.name}, {frames} frames, {vehicles} vehicles)"
        )

    @property
    def fidelity(self) -> Fidelity:
        return self.setup.fidelity

    @property
    def time(self) -> np.ndarray:
        """(frames,) seconds, from 0."""
        return np.arange(self.states.shape[1]) / self.fidelity.hz

    @property
    def length(self) -> np.ndarray:
        """(episodes,) frames that happened."""
        return self.worlds["frame"] + 1

    @property
    def contact(self) -> np.ndarray:
        """(episodes,) whether the driver's car touched something, which ended the episode."""
        return self.worlds["other"] != NONE

    @property
    def network(self) -> Any:
        """The highway-env `RoadNetwork`."""
        return self.setup.table.network

    @property
    def roles(self) -> list[str]:
        """For each vehicle: "driver", "adversary", "cruiser", "traffic" or "obstacle"."""
        return [Role(role).name.lower() for role in self.setup.example["role"]]

    @property
    def sizes(self) -> list[tuple[float, float]]:
        """Each vehicle's length and width."""
        return [(2 * half, 2 * HALF_WIDTH) for half in self.setup.example["half_length"].tolist()]

    def signal(self, name: str) -> np.ndarray:
        """(episodes, frames)."""
        return Meter(self.setup, self.states, self.course).read(name, self.length, self.contact)
