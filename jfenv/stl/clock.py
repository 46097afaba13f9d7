"""Which samples a window in seconds covers."""

import math

import numpy as np

from jfenv.stl.syntax import FUTURE, PAST, Node


class Clock:
    """The times of a trace's samples. Each holds its value until the next; the last, for the shortest step.

    The index `frames` stands for every sample past the end.
    """

    def __init__(self, frames: int, dt: float | None = None, time: np.ndarray | None = None) -> None:
        self.frames = frames
        if time is None:
            assert dt is not None
            self.times = np.arange(frames + 1) * float(dt)
            step, size = dt, self.times[-1]
        else:
            step = np.diff(time).min() if frames > 1 else 1e-9
            self.times = np.append(time - time[0], time[-1] - time[0] + step)
            size = max(abs(time[0]), abs(time[-1]))
        # Times that differ by rounding alone are the same time: 0.1 + 0.2 is 0.3, in Unix time too.
        self._slack = min(max(1e-6 * step, 4 * np.spacing(size)), step / 4)
        self._windows: dict[tuple[Node, int], tuple[np.ndarray, np.ndarray]] = {}
        self._contained: dict[Node, int] = {}

    def held(self, count: int, offset: float) -> np.ndarray:
        """The sample in force `offset` seconds after each of the first `count`; -1 before the start."""
        return np.searchsorted(self.times, self.times[:count] + (offset + self._slack), side="right") - 1

    def before(self, count: int, offset: float) -> np.ndarray:
        """The last sample that is strictly earlier than `offset` seconds after each of the first `count`."""
        return np.searchsorted(self.times, self.times[:count] + (offset - self._slack), side="left") - 1

    def window(self, node: Node, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The first and last sample of a node's window, from each of the first `count`; neither falls."""
        if (node, count) not in self._windows:
            start, end = node.window
            if node.op in PAST:
                first, last = np.maximum(self.held(count, -end), 0), self.held(count, -start)
            else:
                first = self.held(count, start)
                last = np.maximum(first, self.frames - 1) if math.isinf(end) else self.held(count, end)
            self._windows[node, count] = first, last
        return self._windows[node, count]

    def contained(self, node: Node) -> int:
        """From how many of the first samples a formula looks at nothing past the end."""
        if node not in self._contained:
            counts = [self.contained(arg) for arg in node.args]
            if node.op == "next":
                counts = [max(counts[0] - 1, 0)]
            elif node.op in FUTURE:
                first, last = self.window(node, self.frames)
                ends = [last] * (len(counts) - 1) + [first if node.due_by_horizon else last]
                counts = [int(np.searchsorted(end, count)) for end, count in zip(ends, counts, strict=True)]
            self._contained[node] = min(counts, default=self.frames)
        return self._contained[node]
