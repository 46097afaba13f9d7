"""A scenario's episodes: as points of a unit cube for search, and as users write them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.scenarios.scenario import MAX_EPISODES
from jfenv.sim.episodes import Episodes
from jfenv.sim.setup import Setup
from jfenv.simulators.limits import MAX_CONTROL_POINTS


class SearchSpace:
    """The free parameters in order, then the control points of each action channel in turn.

    Control points are spread evenly over the horizon, and add to the scripted manoeuvre. The middle of
    their range adds nothing, and they grow as a cube, so that most of it is a variation on the script.
    """

    def __init__(self, setup: Setup, control_points: int) -> None:
        if not (isinstance(control_points, int) and 0 <= control_points <= MAX_CONTROL_POINTS):
            raise InputError(f"control_points must be from 0 to {MAX_CONTROL_POINTS}, not {control_points!r}")
        self._setup, self._scenario = setup, setup.scenario
        self._free = [name for name, p in self._scenario.parameters.items() if p.low < p.high]
        self.channels = 2 * setup.adversaries
        self.dimensions = len(self._free) + self.channels * control_points
        knots = np.linspace(0, control_points - 1, self._scenario.ticks)
        self._weights = np.maximum(1 - np.abs(knots[:, None] - np.arange(control_points)), 0)

    def _params(self, points: np.ndarray) -> dict[str, np.ndarray]:
        shares = dict(zip(self._free, points.T, strict=False))
        return {
            name: np.clip(p.low + (p.high - p.low) * shares.get(name, np.zeros(len(points))), p.low, p.high)
            for name, p in self._scenario.parameters.items()
        }

    def allows(self, points: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self._scenario.allows(self._params(points)), len(points))

    def decode(self, points: np.ndarray, seeds: np.ndarray) -> Episodes:
        episodes = Episodes(self._params(points), np.asarray(seeds, np.int64))
        actions = self._setup.scripted(episodes)
        controls = (
            2 * points[:, len(self._free) :].reshape(len(points), self.channels, self._weights.shape[1]) - 1
        ) ** 3
        for weights, control in zip(self._weights.T, controls.transpose(2, 0, 1), strict=True):
            actions += (
                weights[:, None] * control[:, None]
            )  # not a matrix product, whose rounding varies with size
        return Episodes(episodes.params, episodes.seeds, np.clip(actions, -1, 1))

    def episodes(self, params: Mapping[str, Any], actions: Any, seed: Any) -> Episodes:
        """A user's episodes, checked. Anything with one value for all is spread over the batch."""
        if not isinstance(params, Mapping) and not hasattr(params, "keys"):
            raise InputError(f"params must map names to values, not be a {type(params).__name__}")
        params = dict(params)
        actions = None if actions is None else self._actions(actions)
        seeds = np.asarray(seed)
        if (
            seeds.dtype.kind not in "iu"
            or seeds.ndim > 1
            or (seeds < 0).any()
            or (seeds >= 2**63 - MAX_EPISODES).any()
        ):
            raise InputError("seed must be a whole number from 0 up, or one for each episode")
        given: dict[str, Any] = {**params, "seed": seeds, "actions": actions}
        sizes = {
            name: len(given[name])
            for name, values in given.items()
            if np.iterable(values) and not isinstance(values, str)
        }
        n = max(sizes.values(), default=1)
        for name in (name for name, size in sizes.items() if size != n):
            raise InputError(
                f"{name} is for {sizes[name]} episodes, but {max(sizes, key=sizes.__getitem__)} is for {n}"
            )
        if not 0 < n <= MAX_EPISODES:
            raise InputError(f"a batch holds from 1 to {MAX_EPISODES:,} episodes, not {n:,}")
        seeds = seeds.astype(np.int64) + (np.arange(n) if seeds.ndim == 0 else 0)
        return Episodes(self._scenario.complete(params, seeds), seeds, actions)

    def _actions(self, given: Any) -> np.ndarray:
        shape = f"(episodes, at most {self._scenario.ticks} ticks, {self.channels})"
        try:
            actions = np.asarray(given, float)
        except (TypeError, ValueError):
            raise InputError(f"actions must be an array of numbers, {shape}") from None
        if actions.ndim != 3 or actions.shape[2] != self.channels or actions.shape[1] > self._scenario.ticks:
            raise InputError(f"actions for {self._scenario.name} must be {shape}, not {actions.shape}")
        if not (np.abs(actions) <= 1).all():
            raise InputError("actions must be numbers from -1 to 1")
        return actions
