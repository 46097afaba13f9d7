"""What an episode costs: a deterministic count of work, priced by a committed table for each engine."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from jfenv.drivers.driver import Driver
from jfenv.sim.kernels.records import OBSTACLE, STRAIGHT, TRAFFIC
from jfenv.sim.setup import Setup

USERS_CODE = 200_000  # multiply-adds' worth: the assumed price of one call of a user's Python
SUBSTEPPED = 8.0  # Hz: below this, the dynamic model is often stepped twice in a frame


def work(setup: Setup, driver: Driver) -> dict[str, float]:
    """How much of each kind of work one whole episode takes."""
    cars, fidelity, frames = setup.example, setup.fidelity, setup.last_frame
    distance = np.hypot(cars["x"] - cars["x"][0], cars["y"] - cars["y"][0])
    coasting = int(((cars["role"] == TRAFFIC) & (distance > (fidelity.radius or np.inf))).sum())
    moving = int((cars["role"] != OBSTACLE).sum())
    decisions = frames / setup.decision_period
    curved = int((setup.table.lanes["kind"] != STRAIGHT).sum())
    return {
        "episode": 1,
        "frame": frames,
        fidelity.model: frames * (moving - coasting),
        "substep": frames * moving * (fidelity.model == "dynamic" and fidelity.hz < SUBSTEPPED),
        "coasting": frames * coasting,
        "lane": frames * moving * len(setup.table.lanes),
        "curve": frames * moving * np.sqrt(curved),
        "built-in decision": decisions * moving * (driver.policy is None),
        "observation": decisions * (driver.policy is not None),
        "multiply-add": decisions * (driver.policy.work or USERS_CODE) if driver.policy else 0,
    }


@cache
def prices(engine: str) -> dict[str, float]:
    """Nanoseconds for each kind of work, as `python -m benchmarks.costs` fitted them."""
    return json.loads(files("jfenv.simulators").joinpath("costs.json").read_text())[engine]


def nanoseconds(engine: str, setup: Setup, driver: Driver) -> float:
    return float(sum(prices(engine)[kind] * amount for kind, amount in work(setup, driver).items()))
