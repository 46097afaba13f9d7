"""Folds over sliding windows, in time linear in the trace's length whatever the window's.

Both cut each window at `middle`. The part before it is read from a table of suffixes, and the part after
it is a running total. A new table is built only once the window's start has passed `middle`, so each
sample enters at most one table and one total. `first` and `last` must never fall.
"""

import numpy as np

from jfenv.jit import kernel


@kernel
def sliding_max(
    values: np.ndarray, sign: float, first: np.ndarray, last: np.ndarray, suffix: np.ndarray, out: np.ndarray
) -> None:
    """out[row, k] = the maximum of values[row, first[k]..last[k]]; the minimum if `sign` is -1."""
    for row in range(out.shape[0]):
        middle = end = 0
        total = -np.inf
        for k in range(out.shape[1]):
            if last[k] < first[k]:
                out[row, k] = sign * -np.inf
                continue
            if first[k] >= middle:
                middle = end = last[k] + 1
                total = best = -np.inf
                for i in range(middle - 1, first[k] - 1, -1):
                    best = max(best, sign * values[row, i])
                    suffix[i] = best
            while end <= last[k]:
                total = max(total, sign * values[row, end])
                end += 1
            out[row, k] = sign * max(suffix[first[k]], total)


@kernel
def sliding_until(
    keep: np.ndarray,
    goal: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    suffix_kept: np.ndarray,
    suffix_reached: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[row, k] = the max over j in first[k]..last[k] of min(goal[row, j], keep[row, first[k]..j-1])."""
    for row in range(out.shape[0]):
        middle = end = 0
        kept, reached = np.inf, -np.inf
        for k in range(out.shape[1]):
            if last[k] < first[k]:
                out[row, k] = -np.inf
                continue
            if first[k] >= middle:
                middle = end = last[k] + 1
                kept, reached = np.inf, -np.inf
                for i in range(middle - 1, first[k] - 1, -1):
                    reached = max(goal[row, i], min(keep[row, i], reached))
                    kept = min(kept, keep[row, i])
                    suffix_kept[i], suffix_reached[i] = kept, reached
                kept, reached = np.inf, -np.inf
            while end <= last[k]:
                reached = max(reached, min(kept, goal[row, end]))
                kept = min(kept, keep[row, end])
                end += 1
            out[row, k] = max(suffix_reached[first[k]], min(suffix_kept[first[k]], reached))
