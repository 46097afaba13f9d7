"""A spec's verdict on a recorded trace."""

from pathlib import Path
from typing import Any

from jfenv import stl
from jfenv.formats.files import Record
from jfenv.formats.trace_csv import read_trace


class Monitored(Record):
    """A spec's verdict on a recorded trace."""

    spec: str
    verdict: str  # "violated", "satisfied" or "undecided"
    robustness: float  # the upper bound
    lower: float
    samples: int
    duration: float  # s
    time: float | None = None  # s from the first sample to the one that decides a violation
    row: int | None = None  # of that sample in the file
    broken: str | None = None  # of several specs, the name of the first to be violated
    cause: str | None = None  # why it is undecided

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.broken or self.spec}"]
        lines.append(
            f"robustness {self.robustness:.6g} over {self.samples:,} samples ({self.duration:.6g} s)"
        )
        if self.verdict == "violated":
            lines.append(f"decided by row {self.row}, {self.time:.6g} s after the first sample")
        return "\n".join(lines)


def monitor(path: str | Path, spec: Any, *, time: str | None = None) -> Monitored:
    """Judge the trace in a CSV file, whose column `time` is the clock. Windows count from its first row."""
    spec = stl.parse(spec)
    trace = read_trace(path, spec, time)
    signals = {name: values[None] for name, values in trace.signals.items()}
    lower, upper = (float(bound[0]) for bound in stl.bounds(spec, signals, time=trace.time))
    elapsed = (trace.time - trace.time[0]).round(9)
    verdict = stl.verdict(lower, upper)
    why: dict[str, Any] = {}
    if verdict == "violated":
        (frame,), (broken,) = stl.first_broken(spec, signals, time=trace.time)
        why = {"time": elapsed[frame], "row": trace.rows[frame], "broken": broken}
    elif verdict == "undecided":
        why = {"cause": "a window runs past the last sample, or some arithmetic has no value"}
    sizes = {"samples": len(elapsed), "duration": elapsed[-1]}
    return Monitored(spec=spec.text, verdict=verdict, robustness=upper, lower=lower, **sizes, **why)
