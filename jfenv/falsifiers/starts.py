"""How a learned adversary chooses its starts: near those that have served it well."""

from collections.abc import Hashable, Sequence

import numpy as np

from jfenv.falsifiers.asktell import Space, decode
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Simulator

S = dict(uniform=0.1, archive=0.3, elite=0.2, lo=0.02, hi=0.2)
MOST_SAVED = 256


class Starts:
    """A population of points in the unit cube of a scenario's free parameters.

    It has two parts: the best of the last batch, which follow the policy as it changes, and one point
    for each distinct failure, so that a rare one is not forgotten.
    """

    def __init__(self, simulator: Simulator, rng: np.random.Generator) -> None:
        self._simulator, self._rng = simulator, rng
        self._space = Space.of(simulator, simulations=0)
        self._free = {name: ends for name, ends in simulator.bounds.items() if ends[0] < ends[1]}
        self._best = np.empty((0, self._space.dimensions))
        self._failures: dict[Hashable, np.ndarray] = {}
        self._asked = self._best

    def ask(self, count: int) -> Episodes:
        """At most `count` starts, each with a fresh seed."""
        self._asked = self._space.allowed(self._draw, count)
        episodes = decode(self._simulator, self._asked, self._rng)
        return Episodes(episodes.params, episodes.seeds)

    def tell(self, worth: np.ndarray, keys: Sequence[Hashable | None]) -> None:
        """What the last starts were worth, and the key of each failure."""
        self._failures.update((k, point) for k, point in zip(keys, self._asked, strict=True) if k is not None)
        best = self._asked[np.argsort(-worth, kind="stable")[: int(np.ceil(S["elite"] * len(worth)))]]
        self._best = np.concatenate([best, self._best])[: max(len(best), 16)]

    def favourites(self) -> np.ndarray:
        """The starts to save, (starts, parameters) in SI units."""
        points = np.array([*self._best, *reversed(self._failures.values())][:MOST_SAVED])
        points = points if len(points) else self._space.uniform(np.random.default_rng(0), MOST_SAVED)
        params = decode(self._simulator, points, np.random.default_rng(0)).params
        return np.reshape(list(params.values()), (len(params), len(points))).T

    def adopt(self, names: Sequence[str], favourites: np.ndarray) -> None:
        """Begin near saved starts, moved into the present ranges where those differ."""
        self._best = self._rng.random((len(favourites), self._space.dimensions))
        for column, (name, (low, high)) in enumerate(self._free.items()):
            if name in names:
                self._best[:, column] = np.clip((favourites[:, names.index(name)] - low) / (high - low), 0, 1)

    def _draw(self, count: int) -> np.ndarray:
        rng = self._rng
        points = rng.random((count, self._space.dimensions))
        if not len(self._best):
            return points
        parents, lot = rng.choice(self._best, count), rng.random((count, 1))
        if self._failures:
            parents = np.where(lot < S["archive"], rng.choice(list(self._failures.values()), count), parents)
        step = np.exp(rng.uniform(np.log(S["lo"]), np.log(S["hi"]), (count, 1)))
        near = np.clip(parents + step * rng.standard_normal(parents.shape), 0, 1)
        return np.where(lot > 1 - S["uniform"], points, near)
