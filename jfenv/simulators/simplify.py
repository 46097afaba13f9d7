"""The fewest and gentlest adversary actions that still give the same failure."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

Edit = Callable[[np.ndarray], np.ndarray]


def simplify(actions: np.ndarray, still_fails: Callable[[np.ndarray], bool], trials: int) -> list[np.ndarray]:
    """Greedy edits of (ticks, channels) actions. Gives each version that was kept, the simplest last."""
    kept = [actions]
    for edit in _edits(actions):
        candidate = edit(kept[-1].copy())
        if np.array_equal(candidate, kept[-1]):
            continue
        if trials <= 0:
            break
        trials -= 1
        if still_fails(candidate):
            kept.append(candidate)
    return kept


def _edits(actions: np.ndarray) -> Iterator[Edit]:
    """Boldest first: whole channels, then spans of time, each dropped, else levelled; then all softened."""
    ticks, channels = 1 + np.flatnonzero(actions.any(axis=1)).max(initial=0), range(actions.shape[1])
    for parts in (1, 2, 4):
        for span in np.array_split(np.arange(ticks), min(parts, ticks)):
            for channel in channels:
                yield _edit(span, channel, np.zeros_like)
                yield _edit(span, channel, lambda values: np.full_like(values, values.mean()))
    for factor in (0.5, 0.8, 0.9):
        for channel in channels:
            yield _edit(np.arange(ticks), channel, partial(np.multiply, factor))


def _edit(span: np.ndarray, channel: int, change: Edit) -> Edit:
    def edit(actions: np.ndarray) -> np.ndarray:
        values = actions[span, channel]
        changed = change(values)
        # Levelling is for a span that is busy throughout; it would smear a single pulse into more actions.
        if np.count_nonzero(changed) <= np.count_nonzero(values) and not np.allclose(
            changed, values, atol=1e-3
        ):
            actions[span, channel] = changed.round(3)
        return actions

    return edit
