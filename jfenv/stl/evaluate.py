"""Lower and upper bounds on the robustness of a batch of traces. Inputs are trusted; see `checked`."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from jfenv.stl.clock import Clock
from jfenv.stl.pointwise import Pointwise
from jfenv.stl.syntax import Node, Spec

Signals = Mapping[str, np.ndarray]  # each (traces, frames)

_CHUNK = 1 << 15  # samples evaluated at once: few enough for the intermediate arrays to stay in cache


def bounds(
    spec: Spec,
    signals: Signals,
    dt: float | None = None,
    length: np.ndarray | None = None,
    *,
    time: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest robustness that each trace could have, however it went on.

    The arrays' width is the horizon. Samples from `length[i]` on do not exist, whatever they hold.
    Samples are `dt` seconds apart, or at the increasing times `time`.
    """
    clock = clock_for(spec, signals, dt, time)
    return one_bound(spec, signals, clock, length, False), one_bound(spec, signals, clock, length, True)


def upper_bound(
    spec: Spec,
    signals: Signals,
    dt: float | None = None,
    length: np.ndarray | None = None,
    *,
    time: np.ndarray | None = None,
) -> np.ndarray:
    """The second of `bounds`, for half the work."""
    return one_bound(spec, signals, clock_for(spec, signals, dt, time), length, True)


def clock_for(spec: Spec, signals: Signals, dt: float | None, time: np.ndarray | None) -> Clock:
    spec.require(signals)
    return Clock(signals[min(spec.signals)].shape[1], dt, time)


def one_bound(
    spec: Spec, signals: Signals, clock: Clock, length: np.ndarray | None, upper: bool
) -> np.ndarray:
    out = np.empty(len(signals[min(spec.signals)]))
    step = max(_CHUNK // clock.frames, 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(out), step):
            rows = slice(start, start + step)
            chunk = {name: signals[name][rows] for name in spec.signals}
            batch = _Batch(chunk, clock, None if length is None else length[rows])
            out[rows] = batch.bound(spec.root, upper, 1)[:, 0]
    return out + 0.0  # turns -0.0, which reads as a violation, into 0.0


class _Batch:
    """Bounds a formula from the root down, computing only the samples that the root's first depends on."""

    def __init__(self, signals: Signals, clock: Clock, length: np.ndarray | None) -> None:
        self.signals, self.clock, self.length = signals, clock, length
        self.rows = len(next(iter(signals.values())))
        self._pointwise: dict[int, Pointwise] = {}

    def bound(self, node: Node, upper: bool, count: int) -> np.ndarray:
        """The node's bound at its first `count` samples, (rows, count)."""
        if count > self.clock.frames:
            unknown = np.full((self.rows, 1), np.inf if upper else -np.inf)
            return np.hstack([self.bound(node, upper, self.clock.frames), unknown])
        match node.op:
            case "next":
                return np.ascontiguousarray(self.bound(node.args[0], upper, count + 1)[:, 1:])
            case "prev":  # true at the start, as in rtamt
                earlier = self.bound(node.args[0], upper, count)[:, :-1]
                return np.hstack([np.full((self.rows, 1), np.inf), earlier])
            case "always" | "historically" | "eventually" | "once":
                first, last = self.clock.window(node, count)
                values = self.bound(node.args[0], upper, max(int(last[-1]) + 1, 1))
                return _extreme(values, first, last, 1.0 if node.op in ("eventually", "once") else -1.0)
            case "until" | "unless":
                return self._until(node, upper, count)
            case "since":
                return self._since(node, upper, count)
        if count not in self._pointwise:
            read = partial(_read, self.signals, self.length, count)
            self._pointwise[count] = Pointwise(read, (self.rows, count))
        return self._pointwise[count].bound(node, upper, partial(self.bound, count=count))

    def _until(self, node: Node, upper: bool, count: int) -> np.ndarray:
        now = np.arange(count)
        first, last = self.clock.window(node, count)
        keep, goal = (self.bound(arg, upper, int(last[-1]) + 1) for arg in node.args)
        out = _reach(keep, goal, first, last)
        if node.window[0] > 0:  # the left side holds while the window is yet to open, too
            out = np.minimum(out, _extreme(keep, now, self.clock.before(count, node.window[0]), -1.0))
        return np.maximum(out, _extreme(keep, now, last, -1.0)) if node.op == "unless" else out

    def _since(self, node: Node, upper: bool, count: int) -> np.ndarray:
        """`until`, with time reversed."""
        first, last = self.clock.window(node, count)
        keep, goal = (self.bound(arg, upper, count) for arg in node.args)
        out = _reach(
            keep[:, ::-1].copy(), goal[:, ::-1].copy(), count - 1 - last[::-1], count - 1 - first[::-1]
        )
        return np.minimum(out[:, ::-1], _extreme(keep, last + 1, np.arange(count), -1.0))


def _read(signals: Signals, length: np.ndarray | None, count: int, name: str) -> np.ndarray:
    values = np.asarray(signals[name][:, :count], dtype=float)
    if length is None or length.min() >= count:
        return values
    return np.where(np.arange(count) < length[:, None], values, np.nan)


def _extreme(values: np.ndarray, first: np.ndarray, last: np.ndarray, sign: float) -> np.ndarray:
    """The maximum in each window, or the minimum if `sign` is -1."""
    if len(first) == 1:  # the outermost operator, and so all of most specs, needs nothing compiled
        pick = np.max if sign > 0 else np.min
        return pick(values[:, first[0] : last[0] + 1], axis=1, keepdims=True, initial=sign * -np.inf)
    from jfenv.stl.kernels import sliding_max

    out = np.empty((len(values), len(first)))
    sliding_max(values, sign, first, last, np.empty(values.shape[1]), out)
    return out


def _reach(keep: np.ndarray, goal: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    from jfenv.stl.kernels import sliding_until

    out = np.empty((len(keep), len(first)))
    sliding_until(keep, goal, first, last, np.empty(keep.shape[1]), np.empty(keep.shape[1]), out)
    return out
