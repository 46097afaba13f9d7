"""The chance that a point gives a failure that counts, from what earlier points came to."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jfenv.falsifiers.surrogate import Surrogate
from jfenv.simulators.protocol import Outcomes
from jfenv.verdicts.verdict import Status

Q = dict(kappa=0.3)
_REMEMBERED = 512


@dataclass(frozen=True)
class Evidence:
    """The latest points that ran. A column is NaN where the episode says nothing of it."""

    points: np.ndarray
    margin: np.ndarray  # robustness, continued below zero by the closing speed of a contact
    excess: np.ndarray  # the closing speed that the best escape left
    void: np.ndarray  # an error, or a violation that was not the driver's own

    @classmethod
    def none(cls, dimensions: int) -> Self:
        return cls(np.empty((0, dimensions)), np.empty(0), np.empty(0), np.empty(0, dtype=bool))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def add(self, points: np.ndarray, outcomes: Outcomes) -> Self:
        trapped = outcomes.status == Status.NO_ESCAPE
        void = ~(trapped | outcomes.failed | (outcomes.status <= Status.UNDECIDED))
        closing = np.array([getattr(verdict, "closing_speed", None) or 0.0 for verdict in outcomes.verdicts])
        margin = np.where(void, np.nan, outcomes.robustness - Q["kappa"] * closing)
        excess = np.where(trapped, outcomes.excess, np.nan)
        columns = zip(vars(self).values(), (points, margin, excess, void), strict=True)
        return type(self)(*(np.concatenate(pair)[-_REMEMBERED:] for pair in columns))

    @property
    def distance(self) -> np.ndarray:
        """Roughly how far each was from counting."""
        return np.where(
            self.void, np.inf, np.where(np.isnan(self.excess), self.margin, Q["kappa"] * self.excess)
        )

    def ranking(self) -> np.ndarray:
        return np.argsort(self.distance, kind="stable")

    def informative(self, least: int) -> bool:
        return len(self) >= least and len(np.unique(self.margin[np.isfinite(self.margin)])) > 1

    def nearest(self, point: np.ndarray, count: int, lengths: np.ndarray) -> Self:
        return self[np.argsort((((self.points - point) / lengths) ** 2).sum(axis=1), kind="stable")[:count]]


class Model:
    def __init__(self, dimensions: int) -> None:
        self._margin = Surrogate(dimensions)

    @property
    def lengths(self) -> np.ndarray:
        return self._margin.lengths

    def fit(self, evidence: Evidence, low: np.ndarray, high: np.ndarray) -> None:
        self._low, self._size = low, high - low
        points = (evidence.points - low) / self._size
        finite = np.append(evidence.margin[np.isfinite(evidence.margin)], 0.0)
        margin = np.nan_to_num(evidence.margin, nan=finite.max(), posinf=finite.max(), neginf=finite.min())
        self._margin.fit(points, margin)

    def chance(self, points: np.ndarray) -> np.ndarray:
        return self._margin.chance((points - self._low) / self._size)
