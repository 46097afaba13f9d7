"""The distinct failures that a search knows, and new points bred from them."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from jfenv.core import Outcomes

_KEPT = 1024  # points to breed from
_HANDICAP = 30.0  # tries with which a lesser failure starts
_KNOWN = 100_000  # keys; past this the oldest is forgotten, and would pass for new again


class Archive:
    """One point for each distinct failure. Those of rare modes, and those little tried, breed most."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.points = np.empty((0, dimensions))
        self._modes: list[str] = []
        self._tries = np.empty(0)
        self._known: dict[Hashable, None] = {}
        self._modes_seen: set[str] = set()

    def __len__(self) -> int:
        return len(self.points)

    def add(self, points: np.ndarray, outcomes: Outcomes) -> float:
        """Keep the new failures, and say what they were worth: 1 each, and more for a new mode."""
        rows, worth = [], 0.0
        lesser = outcomes.lesser
        for row in np.flatnonzero(outcomes.failed):
            verdict = outcomes.verdicts[row]
            if verdict.key not in self._known:
                worth += (1 if verdict.mode in self._modes_seen else 10) * (0.3 if lesser[row] else 1)
                self._known[verdict.key] = None
                self._modes_seen.add(verdict.mode)
                self._modes.append(verdict.mode)
                rows.append(row)
                if len(self._known) > _KNOWN:
                    del self._known[next(iter(self._known))]
        self.points = np.concatenate([self.points, points[rows]])
        self._tries = np.append(self._tries, _HANDICAP * lesser[rows])
        if len(self) > _KEPT:
            kept = np.sort(np.argsort(-self._promise(), kind="stable")[:_KEPT])
            self.points, self._tries = self.points[kept], self._tries[kept]
            self._modes = [self._modes[row] for row in kept]
        return worth

    def parents(self, count: int) -> np.ndarray:
        promise = self._promise()
        rows = self.rng.choice(len(self), count, p=promise / promise.sum())
        np.add.at(self._tries, rows, 1)
        return self.points[rows]

    def breed(self, parents: np.ndarray) -> np.ndarray:
        """A child of each: a step along the line to another failure, plus one in a few coordinates.

        Failures lie on thin sheets, and a line through two of them tends to stay on the sheet.
        """
        count, dimensions = parents.shape
        mates = self.points[self.rng.integers(len(self), size=count)]
        along = self.rng.normal(0, 0.6, (count, 1)) * (self.rng.random((count, 1)) < 0.5)
        moved = self.rng.random(parents.shape) < self.rng.uniform(1 / dimensions, 1, (count, 1))
        steps = self.rng.normal(size=parents.shape) * np.exp(self.rng.uniform(-3.5, -0.7, (count, 1)))
        return np.clip(parents + along * (mates - parents) + moved * steps, 0, 1)

    def _promise(self) -> np.ndarray:
        sizes = Counter(self._modes)
        return 1 / (np.array([sizes[mode] for mode in self._modes]) ** 0.7 * (4 + self._tries))
