"""Theorem 5: how many samples an estimate needs."""

import math

from jfenv.errors import InputError
from jfenv.tuning.analysis.results import SampleSize


def samples_needed(epsilon: float, delta: float, bound: float = 1.0) -> int:
    """Eq. 15: a mean of this many values in ±`bound` is within `epsilon` with probability 1 - `delta`."""
    if not (1e-9 <= epsilon < math.inf and 0 < delta < 1):
        raise InputError(
            f"epsilon must be at least 1e-9 and delta between 0 and 1, not {epsilon} and {delta}"
        )
    return math.ceil(2 * bound**2 / epsilon**2 * (math.log(2) - math.log(delta)))


def sample_size(
    epsilon: float, delta: float, *, inner: int, outer: int, spent: int, evaluation_set: int
) -> SampleSize:
    """N = n·K1·K2 beside what a run spent, for means of g(robustness), which lies within ±1."""
    n = samples_needed(epsilon, delta)
    return SampleSize(
        epsilon=epsilon,
        delta=delta,
        bound=1.0,
        n=n,
        inner_iterations=inner,
        outer_iterations=outer,
        total=n * inner * outer,
        spent=spent,
        evaluation_set=evaluation_set,
        achieved_epsilon=math.sqrt(2 * math.log(2 / delta) / evaluation_set) if evaluation_set else None,
    )
