"""jfenv's STL evaluator beside rtamt and sentil (`pip install sentil`), in CPU time on one core.

python benchmarks/monitors.py
"""

import importlib.util
import tempfile
import time
from pathlib import Path

import numpy as np

from jfenv.formats.trace_verdict import monitor
from jfenv.stl import robustness

BATCH_FORMULA = "always[0,20]((gap > 1) or (eventually[0,2](speed < 5)))"
LONG_FORMULA = "always[0,{end}]((gap > -4) until[0,5] (speed < 2))"
DT = 0.125  # exact in binary, so that every tool puts the same samples in each window


def with_jfenv(formula, signals):
    return lambda: robustness(formula, signals, dt=DT)


def with_rtamt(formula, signals):
    import rtamt

    spec = rtamt.StlDiscreteTimeSpecification()
    for name in signals:
        spec.declare_var(name, "float")
    spec.set_sampling_period(DT * 1000, "ms")
    spec.spec = formula
    spec.parse()
    traces = [
        {"time": times.tolist()} | {k: v.tolist() for k, v in trace.items()} for times, trace in rows(signals)
    ]
    return lambda: [spec.evaluate(trace)[0][1] for trace in traces]


def with_sentil(formula, signals):
    import sentil

    spec, traces = sentil.Formula.parse(formula), rows(signals)
    return lambda: [spec.robustness(sentil.Trace(times, trace)) for times, trace in traces]


def rows(signals):
    traces, frames = signals["gap"].shape
    return [
        (np.arange(frames) * DT, {name: values[i] for name, values in signals.items()}) for i in range(traces)
    ]


def draw(traces, frames):
    rng = np.random.default_rng(0)
    return {"gap": rng.normal(3, 2, (traces, frames)), "speed": rng.normal(6, 2, (traces, frames))}


def best_of(call, repeats=3):
    """The least CPU time of a few calls, and what they return."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        value = call()
        seconds.append(time.process_time() - start)
    return min(seconds), value


def seconds_per_trace(tool, formula, signals):
    """Also checks that the tool's answers are jfenv's."""
    seconds, values = best_of(tool(formula, signals))
    np.testing.assert_allclose(values, robustness(formula, signals, dt=DT))
    return seconds / len(values)


def main():
    # Each with how many traces, and how long a one, it gets through in about a second.
    tools = {
        "jfenv": (with_jfenv, 20_000, 10**6),
        "sentil": (with_sentil, 5_000, 10**6),
        "rtamt": (with_rtamt, 50, 5_000),
    }
    print(f"{'':8}{'300-sample traces/s':>22}{'samples/s with until':>24}")
    for name, (tool, traces, frames) in tools.items():
        if importlib.util.find_spec(name) is None:
            print(f"{name:8}{'not installed':>22}")
            continue
        batch = 1 / seconds_per_trace(tool, BATCH_FORMULA, draw(traces, 300))
        long = frames / seconds_per_trace(
            tool, LONG_FORMULA.format(end=int(frames * DT) - 6), draw(1, frames)
        )
        print(f"{name:8}{batch:22,.0f}{long:24,.0f}")

    print("\nmonitor, reading included: always(gap > 0 until[0,500] speed < 2)")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.csv"
        for count in (10**5, 10**6):
            ((times, trace),) = rows(draw(1, count))
            table = np.column_stack([times, *trace.values()])
            np.savetxt(path, table, fmt="%.6f", delimiter=",", header="time,gap,speed", comments="")
            seconds, _ = best_of(lambda: monitor(path, "always(gap > 0 until[0,500] speed < 2)"), 1)
            print(f"{count:12,} rows {seconds:6.2f} s")


if __name__ == "__main__":
    main()
