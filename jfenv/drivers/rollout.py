"""Whole episodes, played from start to end."""

from collections.abc import Callable

import numpy as np

from jfenv.core import Episodes
from jfenv.drivers.driver import Driver, Wheel
from jfenv.engines.engine import Engine
from jfenv.errors import DriverError


def begin(wheel: Wheel, slots: np.ndarray, episodes: Episodes) -> None:
    """Put one episode in each slot, with its adversary actions, which are 0 where they run short."""
    engine = wheel.engine
    cars, actions = engine.setup.staged(episodes)
    engine.reset(slots, cars, episodes.seeds)
    actions = actions[:, : engine.actions.shape[1]]
    engine.actions[slots, : actions.shape[1]] = actions
    engine.actions[slots, actions.shape[1] :] = 0
    wheel.reset(slots)


def play(
    driver: Driver, engine: Engine, episodes: Episodes, prepare: Callable[[np.ndarray], None] | None = None
) -> Engine:
    """Play one episode in each of an engine's slots. `prepare` may amend the worlds before they start."""
    wheel = Wheel(driver, engine)
    begin(wheel, np.arange(len(episodes)), episodes)
    if prepare:
        prepare(engine.worlds)
    period = engine.setup.decision_period
    try:
        wheel.drive(-(-int(engine.worlds["last_frame"].max()) // period) * period)
    except DriverError as error:
        if error.slot is None:
            raise
        params = ", ".join(f"{name}={values[error.slot]:.6g}" for name, values in episodes.params.items())
        raise DriverError(f"{error} and {params}", error.slot) from error
    return engine
