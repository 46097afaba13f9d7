"""The fewest and gentlest adversary actions that still give the same failure."""

from collections.abc import Callable, Iterator

import numpy as np

from jfenv.scenarios.manoeuvres import TICK_RATE

MINOR = 0.2  # of a channel's largest move: smaller ones are first dropped all at once


def simplify(
    actions: np.ndarray,
    allowed: Callable[[np.ndarray], np.ndarray],
    still_fails: Callable[[np.ndarray], bool],
    trials: int,
) -> list[np.ndarray]:
    """Greedy edits of (ticks, channels) actions. Gives each version that was kept, the simplest last.

    `allowed` moves an edit back to what the adversaries may do.
    """
    kept, tried = [actions], {actions.tobytes()}
    for candidate in _candidates(kept):
        candidate = allowed(candidate.round(3) + 0.0)
        if candidate.tobytes() in tried or np.allclose(candidate, kept[-1], atol=1e-3):
            continue
        if len(tried) > trials:
            break
        tried.add(candidate.tobytes())
        if still_fails(candidate):
            kept.append(candidate)
    return kept


def _candidates(kept: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Each is an edit of the latest version kept.

    A move is a stretch of one channel with one sign. Levelling keeps its sum, and so the change of speed
    or of line that it makes: that is what lets most such edits fail in the same way.
    """
    channels = range(kept[0].shape[1])
    for channel in channels:
        yield _edited(kept[-1], channel, [np.arange(len(kept[0]))], 0)
    for channel in channels:
        if len(_moves(kept[-1][:, channel])) > 4:  # jitter, as a learner's exploration leaves
            yield _edited(kept[-1], channel, _seconds([np.flatnonzero(kept[-1][:, channel])]), 1)
        sizes = {tuple(move): abs(kept[-1][move, channel].sum()) for move in _moves(kept[-1][:, channel])}
        minor = [np.array(move) for move, size in sizes.items() if size < MINOR * max(sizes.values())]
        yield _edited(kept[-1], channel, minor, 0)
        yield _edited(kept[-1], channel, _moves(kept[-1][:, channel]), 1)
        yield _edited(kept[-1], channel, _seconds(_moves(kept[-1][:, channel])), 1)
    moves = [(channel, move) for channel in channels for move in _moves(kept[-1][:, channel])]
    for channel, move in sorted(moves, key=lambda pair: abs(kept[-1][pair[1], pair[0]].sum())):
        yield _edited(kept[-1], channel, [move], 0)
        yield _edited(kept[-1], channel, [move], 1)
    for factor in (0.6, 0.85, 0.95):
        for channel in channels:
            yield kept[-1] * np.where(np.array(channels) == channel, factor, 1)


def _moves(values: np.ndarray) -> list[np.ndarray]:
    stretches = np.split(np.arange(len(values)), np.flatnonzero(np.diff(np.sign(values))) + 1)
    return [ticks for ticks in stretches if values[ticks[0]]]


def _seconds(spans: list[np.ndarray]) -> list[np.ndarray]:
    return [part for ticks in spans for part in np.array_split(ticks, -(-len(ticks) // TICK_RATE))]


def _edited(actions: np.ndarray, channel: int, spans: list[np.ndarray], scale: float) -> np.ndarray:
    """A copy in which each span is held at its mean, times `scale`."""
    edited = actions.copy()
    for ticks in spans:
        edited[ticks, channel] = scale * actions[ticks, channel].mean()
    return edited
