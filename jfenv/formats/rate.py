"""A proportion with its interval."""

from collections.abc import Sequence
from typing import Self

from jfenv.formats.files import Record


class Rate(Record):
    """`hits` of `total`, with the exact (Clopper-Pearson) 95% interval. `value` is None of no trials."""

    hits: int = 0
    total: int = 0
    value: float | None = None
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, hits: int, total: int) -> Self:
        from scipy.special import betaincinv

        hits, total = int(hits), int(total)
        low = betaincinv(hits, total - hits + 1, 0.025) if hits else 0.0
        high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1.0
        return cls(hits=hits, total=total, value=hits / total if total else None, low=low, high=high)

    @classmethod
    def pooled(cls, rates: Sequence["Rate"]) -> Self:
        return cls.of(sum(rate.hits for rate in rates), sum(rate.total for rate in rates))

    def __str__(self) -> str:
        if self.value is None:
            return "not measured"
        return (
            f"{self.hits} of {self.total} ({self.value:.1%}; 95% interval {self.low:.1%} to {self.high:.1%})"
        )
