"""Searches that move a Gaussian towards low scores, and start afresh once it has settled."""

from abc import ABC, abstractmethod

import numpy as np

from jfenv.core import Outcomes
from jfenv.falsifiers.asktell import Cube, shortfall, varied

_PATIENCE = 6, 120  # generations and episodes: with no better score in either, it restarts
_HARVEST = 0.1  # a generation with this share of failures has found what there is to find here


class _Generations(ABC):
    """Gathers batches of any size into whole generations."""

    _best: float
    _stale: int

    def __init__(self, space: Cube, rng: np.random.Generator, size: int) -> None:
        self.space, self.rng, self.size = space, rng, size
        self._points, self._scores = np.empty((0, space.dimensions)), np.empty(0)
        self._begin()

    def ask(self, most: int) -> np.ndarray:
        count = min(most, self.size - len(self._scores))
        points = self._draw(count)
        if (refused := ~self.space.allows(points)).any():
            spare = self._draw(8 * count)
            spare = np.concatenate([spare[self.space.allows(spare)], self.space.uniform(self.rng, count)])
            points = np.concatenate([points[~refused], spare])[:count]
        return points

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        points, scores = np.concatenate([self._points, points]), np.append(self._scores, shortfall(outcomes))
        if len(scores) >= self.size:
            self._stale = 0 if scores.min() < 0.99 * self._best else self._stale + 1
            self._best = max(min(self._best, scores.min()), 0.0)
            settled = self._update(points, scores)
            stalled = self._stale >= max(_PATIENCE[0], _PATIENCE[1] / self.size)
            if settled or stalled or np.mean(scores < 0) >= _HARVEST:
                self._begin()
            points, scores = points[:0], scores[:0]
        self._points, self._scores = points, scores

    def _begin(self) -> None:
        self._best, self._stale = np.inf, 0
        self._restart()

    @abstractmethod
    def _restart(self) -> None: ...

    @abstractmethod
    def _draw(self, count: int) -> np.ndarray: ...

    @abstractmethod
    def _update(self, points: np.ndarray, scores: np.ndarray) -> bool:
        """Learn from a generation, and say whether the distribution has settled."""


class CmaEs(_Generations):
    """CMA-ES with restarts, from the `cmaes` package."""

    def __init__(self, space: Cube, rng: np.random.Generator) -> None:
        super().__init__(space, rng, max(4 + int(3 * np.log(space.dimensions)), min(space.batch, 128)))

    def _restart(self) -> None:
        from cmaes import CMA  # which imports scipy.stats

        # The package needs two dimensions or more. It samples without bounds, and we fold into the cube.
        start = np.resize(self.space.uniform(self.rng, 1)[0], max(self.space.dimensions, 2))
        self._cma = CMA(start, 0.3, seed=int(self.rng.integers(2**31)), population_size=self.size)
        self._drawn: dict[bytes, np.ndarray] = {}

    def _draw(self, count: int) -> np.ndarray:
        drawn = np.array([self._cma.ask() for _ in range(count)])
        points = 1 - np.abs(drawn[:, : self.space.dimensions] % 2 - 1)
        self._drawn.update(zip((point.tobytes() for point in points), drawn, strict=True))
        return points

    def _update(self, points: np.ndarray, scores: np.ndarray) -> bool:
        drawn = [self._drawn.get(point.tobytes(), np.resize(point, self._cma.dim)) for point in points]
        self._cma.tell(list(zip(drawn, scores, strict=True)))
        self._drawn = {}
        return self._cma.should_stop()


class CrossEntropy(_Generations):
    """The cross-entropy method: a Gaussian refitted to the best fifth of each generation."""

    def __init__(self, space: Cube, rng: np.random.Generator, size: int | None = None) -> None:
        super().__init__(space, rng, size or max(20, 3 * space.dimensions, space.batch))

    def _restart(self) -> None:
        self._mean, self._spread = np.full((2, self.space.dimensions), [[0.5], [0.3]])
        self._fresh = True

    def _draw(self, count: int) -> np.ndarray:
        if self._fresh:
            return self.rng.uniform(-0.15, 1.15, (count, self.space.dimensions)).clip(0, 1)
        return self.rng.normal(self._mean, self._spread, (count, self.space.dimensions)).clip(0, 1)

    def _update(self, points: np.ndarray, scores: np.ndarray) -> bool:
        elite = points[np.argsort(scores, kind="stable")[: len(scores) // 5]]
        # Measured about the old mean, the spread stays wide while the mean is still travelling.
        self._spread = 0.3 * self._spread + 0.7 * np.sqrt(np.mean((elite - self._mean) ** 2, axis=0))
        self._mean, self._fresh = elite.mean(axis=0), False
        return bool(self._spread.max() < 1e-3)


class Islands:
    """Small cross-entropy searches side by side. They fill a large batch, and settle in different places."""

    def __init__(self, space: Cube, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self._islands: list[CrossEntropy] = []
        self._sizes: list[int] = []

    def ask(self, most: int) -> np.ndarray:
        size = max(32, 3 * self.space.dimensions)
        while len(self._islands) < max(most // size, 1):
            self._islands.append(CrossEntropy(self.space, self.rng, size))
        parts = [island.ask(most) for island in self._islands[: max(most // size, 1)]]
        self._sizes = [len(part) for part in parts]
        return np.concatenate(parts)

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        for index, rows in enumerate(np.split(np.arange(len(points)), np.cumsum(self._sizes)[:-1])):
            self._islands[index].tell(points[rows], varied(outcomes[rows], index))
