"""Theorems 2 and 6: whether a loop has converged, and its regret."""

from collections.abc import Sequence

import numpy as np

from jfenv.tuning.analysis.results import Curve, Regret


def stalled(progress: Sequence[float] | np.ndarray, patience: int, tolerance: float = 0.02) -> bool:
    """Whether the last `patience` steps moved the best value so far by at most `tolerance` of its size."""
    if len(progress) <= patience:
        return False
    then, now = progress[-1 - patience], progress[-1]
    return bool(abs(now - then) <= tolerance * abs(then))


def curve(spent: np.ndarray, values: np.ndarray, patience: int) -> Curve:
    """The lowest value so far against what was spent."""
    best = np.minimum.accumulate(values)
    keep = np.diff(best, prepend=np.inf) < 0
    keep[-1:] = True
    return Curve(spent=spent[keep].tolist(), best=best[keep].tolist(), converged=stalled(best, patience))


def regret(losses: Sequence[float], grid: Sequence[float] = ()) -> Regret:
    """Eq. 17 for each round's loss, against the best of them and of an exhaustive `grid`'s losses."""
    instant = np.array(losses) - min([*losses, *grid])
    cumulative = np.cumsum(instant)
    # The exponent is fitted to the later half of the rounds: the bound is about large T.
    rounds = np.arange(1, len(losses) + 1)
    late = (rounds >= len(losses) / 2) & (cumulative > 0)
    exponent = np.polyfit(np.log(rounds[late]), np.log(cumulative[late]), 1)[0] if late.sum() > 2 else None
    return Regret(
        against="an exhaustive grid" if len(grid) else "the best setting tried",
        instant=instant.tolist(),
        cumulative=cumulative.tolist(),
        simple=np.minimum.accumulate(instant).tolist(),
        exponent=exponent,
    )
