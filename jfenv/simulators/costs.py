"""What an episode costs: a deterministic count of work, priced by a committed table for each engine."""

import json
import math
from functools import cache
from importlib.resources import files

import numpy as np

from jfenv.drivers.driver import Driver
from jfenv.sim.fidelity import Fidelity
from jfenv.sim.kernels.records import OBSTACLE, STRAIGHT, TRAFFIC
from jfenv.sim.setup import Setup

USERS_CODE = 200_000  # multiply-adds' worth: the assumed price of one call of a user's Python
SUBSTEPPED = 8.0  # Hz: below this, the dynamic model is often stepped twice in a frame


class Work:
    """Counts the work in one whole episode of a scenario with a driver."""

    def __init__(self, setup: Setup, driver: Driver) -> None:
        cars, lanes, policy = setup.example, setup.table.lanes, driver.policy
        distances = np.hypot(cars["x"] - cars["x"][0], cars["y"] - cars["y"][0])
        self._traffic = distances[cars["role"] == TRAFFIC].tolist()
        self._moving, self._seconds = int((cars["role"] != OBSTACLE).sum()), setup.scenario.horizon
        self._lanes, self._curves = len(lanes), math.sqrt((lanes["kind"] != STRAIGHT).sum())
        decisions = setup.last_frame / setup.decision_period
        self._fixed = {
            "episode": 1,
            "vehicle second": self._moving * self._seconds,
            "observation": decisions if policy else 0,
            "multiply-add": decisions * (policy.work or USERS_CODE) if policy else 0,
            "careful": decisions * self._moving * (1 + self._curves) * (driver.name == "careful"),
        }

    def at(self, fidelity: Fidelity) -> dict[str, float]:
        frames, dynamic = self._seconds * fidelity.hz, fidelity.model == "dynamic"
        coasting = sum(distance > (fidelity.radius or math.inf) for distance in self._traffic)
        return self._fixed | {
            "frame": frames,
            fidelity.model: frames * (self._moving - coasting),
            "substep": frames * self._moving * (dynamic and fidelity.hz < SUBSTEPPED),
            "coasting": frames * coasting,
            "lane": frames * self._moving * self._lanes,
            "curve": frames * self._moving * self._curves,
            "dynamic curve": frames * self._moving * (dynamic and self._curves > 0),
        }

    def nanoseconds(self, engine: str, fidelity: Fidelity) -> float:
        return float(sum(prices(engine)[kind] * amount for kind, amount in self.at(fidelity).items()))


@cache
def prices(engine: str) -> dict[str, float]:
    """Nanoseconds for each kind of work, as `python -m benchmarks.costs` fitted them."""
    return json.loads(files("jfenv.simulators").joinpath("costs.json").read_text())[engine]
