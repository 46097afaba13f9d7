"""The chance that a point gives a failure that counts, from what earlier points came to."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jfenv.falsifiers.surrogate import Surrogate
from jfenv.simulators.protocol import Outcomes
from jfenv.verdicts.verdict import Status

Q = dict(
    wv=0,
    wt=0,
    wl=0,
    wl2=0,
    g=2,
    h=0.25,
    ard=0.5,
    kappa=0.3,
    void="high",
    own=0,
    trap="band",
    band=1.0,
    ex=0,
    vl=0.5,
)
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
        margin = np.where(outcomes.violated, outcomes.robustness - Q["kappa"] * closing, outcomes.guide)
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

    @property
    def flat(self) -> float:
        """The share of margins that lie on a plateau: within a hair of another."""
        values = np.sort(self.margin[(self.margin > 0) & np.isfinite(self.margin)])
        return float((np.diff(values) <= 1e-3 * values[1:]).sum() / max(len(values), 1))

    def informative(self, least: int) -> bool:
        return len(self) >= least and len(np.unique(self.margin[np.isfinite(self.margin)])) > 1

    def nearest(self, point: np.ndarray, count: int, lengths: np.ndarray) -> Self:
        return self[np.argsort((((self.points - point) / lengths) ** 2).sum(axis=1), kind="stable")[:count]]


class Model:
    def __init__(self, dimensions: int) -> None:
        self._margin, self._blame, self._excess = (Surrogate(dimensions) for _ in range(3))

    @property
    def lengths(self) -> np.ndarray:
        return self._margin.lengths

    def fit(self, evidence: Evidence, low: np.ndarray, high: np.ndarray) -> None:
        self._low, self._size = low, high - low
        points = (evidence.points - low) / self._size
        finite = np.append(evidence.margin[np.isfinite(evidence.margin)], 0.0)
        margin = np.nan_to_num(
            evidence.margin, nan=finite.max(), posinf=finite.max(), neginf=finite.min()
        ).clip(-1e100, 1e100)
        trapped = ~np.isnan(evidence.excess)
        self._floor, self._also = None, []
        if Q["void"] == "high":
            margin = np.where(
                evidence.void, np.median(margin[margin > 0]) if (margin > 0).any() else 1, margin
            )
        elif Q["void"] == "low":
            margin = np.where(
                evidence.void & (margin < 0),
                Q["vl"] * (np.quantile(margin[margin > 0], 0.2) if (margin > 0).any() else 1),
                margin,
            )
        if Q["own"] and evidence.void.any():
            rows = (margin < 0) | evidence.void if Q["own"] == 1 else np.ones(len(points), bool)
            if rows.sum() > 1 and not evidence.void[rows].all():
                self._blame.fit(points[rows], np.where(evidence.void[rows], 1.0, -1.0))
                self._also.append(self._blame)
        if trapped.any():
            if Q["trap"] == "band":
                margin = np.where(trapped, -Q["band"] - Q["kappa"] * evidence.excess, margin)
                self._floor = -Q["band"]
            elif Q["trap"] == "v":
                margin = np.where(trapped, Q["kappa"] * evidence.excess, margin)
            if Q["ex"] and trapped.sum() >= Q["ex"]:
                self._excess.fit(points[trapped], evidence.excess[trapped])
                self._also.append(self._excess)
        self._margin.fit(points, margin)
        tied = (np.abs(evidence.margin[:, None] - evidence.margin) <= 3e-3 * evidence.margin).sum(axis=1) > 1
        self._seen, self._dull, self._live = (
            points,
            Q["wv"] * evidence.void + Q["wt"] * tied,
            Q["wl"] * trapped,
        )

    def chance(self, points: np.ndarray) -> np.ndarray:
        points = (points - self._low) / self._size
        chance = self._margin.chance(points)
        if self._floor is not None:
            chance = np.log(
                np.maximum(np.exp(chance) - np.exp(self._margin.chance(points, self._floor)), 1e-300)
            )
        if self._dull.any() or self._live.any():
            from scipy.spatial.distance import cdist

            w = self.lengths ** -Q["ard"]
            w = w / np.sqrt((w**2).sum())
            near = np.exp(-cdist(points * w, self._seen * w, "sqeuclidean") / (2 * Q["h"] ** 2))
            chance = chance + Q["g"] * (
                np.log1p(near @ self._live) - np.log1p(near @ (self._dull + Q["wl2"] * self._live))
            )
        return chance + sum(part.chance(points) for part in self._also)
