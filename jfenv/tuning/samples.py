"""Episodes with their outcomes at the reference, to hold cheaper fidelities against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jfenv.core import Episodes, Evaluator, Outcomes, Simulator, Status


@dataclass(frozen=True)
class Sample:
    """Episodes of one simulator, what they came to at the reference, and what runs them again."""

    simulator: Simulator
    episodes: Episodes
    reference: Outcomes  # with paths
    evaluate: Evaluator

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, episodes=self.episodes[rows], reference=self.reference[rows])

    @classmethod
    def of(cls, simulator: Simulator, episodes: Episodes, evaluate: Evaluator | None = None) -> Self:
        """Run `episodes` at the reference, which costs 1 each."""
        evaluate = evaluate or simulator.simulate
        return cls(simulator, episodes, evaluate(episodes, simulator.reference, True), evaluate)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        episodes = Episodes.join([part.episodes for part in parts])
        return replace(
            parts[0], episodes=episodes, reference=Outcomes.join([part.reference for part in parts])
        )

    def usable(self) -> Self:
        """Without the rows on which the reference itself gave no result."""
        return self[self.reference.status != Status.ERROR]

    def nearest(self, n: int) -> Self:
        return self[near_boundary(self.reference, n)]


def near_boundary(outcomes: Outcomes, n: int) -> np.ndarray:
    """At most `n` rows that tell fidelities apart: by turns, a failure and a near miss.

    Failures are taken in turn from each distinct kind, and misses nearest first. Any leading part of the
    result is as balanced as the whole.
    """
    turn = np.full(len(outcomes), np.inf)
    seen: dict[Any, int] = {}
    failures = np.flatnonzero(outcomes.failed)
    repeats = []
    for row in failures:
        key = outcomes.verdicts[row].key
        seen[key] = seen.get(key, 0) + 1
        repeats.append(seen[key])
    turn[failures[np.argsort(repeats, kind="stable")]] = np.arange(len(failures))
    misses = np.flatnonzero(outcomes.passed)
    turn[misses[np.argsort(outcomes.score[misses], kind="stable")]] = np.arange(len(misses)) + 0.5
    return np.argsort(turn, kind="stable")[: min(n, len(failures) + len(misses))]


def reseeded(episodes: Episodes, rng: np.random.Generator) -> Episodes:
    """The same parameters and actions under fresh noise."""
    return replace(episodes, seeds=rng.integers(2**31, size=len(episodes)))


def within(samples: Sequence[Sample], prices: Sequence[np.ndarray], allowance: float) -> list[Sample]:
    """The leading rows of each sample that its share of `allowance` covers, at `prices` a row."""
    total = sum(price.sum() for price in prices)
    if total <= allowance:
        return list(samples)
    return [
        sample[np.cumsum(price) <= price.sum() * allowance / total]
        for sample, price in zip(samples, prices, strict=True)
    ]
