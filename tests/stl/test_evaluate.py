import math

import numpy as np
import pytest

from jfenv.stl import RunningBound, bounds, checked_bounds, first_broken, parse, robustness
from tests.stl.formulas import LOGIC, NAMES, formula, traces

ALL_LOGIC = (*LOGIC, "iff", "xor")


def rtamt_robustness(text, signals):
    rtamt = pytest.importorskip("rtamt")
    spec = rtamt.StlDiscreteTimeSpecification()
    for name in NAMES:
        spec.declare_var(name, "float")
    spec.spec = text
    spec.parse()
    data = {name: values.tolist() for name, values in signals.items()}
    return spec.evaluate({"time": list(range(len(data["x"]))), **data})[0][1]


def test_equals_rtamt_wherever_the_samples_decide():
    rng = np.random.default_rng(0)
    decided = 0
    for _ in range(400):
        text = formula(rng)
        signals = {name: values[0] for name, values in traces(rng, 1, 20).items()}
        awaited = [node.args[-1] for node in parse(text).root.walk() if node.due_by_horizon]
        if any(goal.looks_ahead for goal in awaited):  # rtamt lets the trace's end meet such a goal
            continue
        lower, upper = checked_bounds(text, signals, dt=1)
        assert lower - 1e-9 <= rtamt_robustness(text, signals) <= upper + 1e-9, text
        decided += lower == upper
    assert decided > 310


@pytest.mark.parametrize(
    "text",
    [
        "G[0:2000ms] x > 0 U[1s,3s] F y < 0 & z > 0 | x > 1 -> y > 1",
        "! x > 0 and X y > 0 or G[2,5] (Y z > 0 S[1,2] H[0,1] O x > 0)",
        "x > 0 -> y > 0 -> z > 0",
        "x > -1 W[1,4] y > 1",
        "always[0,3] (sqrt(abs(x)) + exp(y) > pow(z, 2) / 2)",
        "eventually[1000,3000ms] x",
        "out = always[0,5](rise(x > 0) implies once[0,2] fall(y > z))",
        "safe = rise(x) or fall(y)",
    ],
)
def test_spelling_and_precedence_are_rtamts(text):
    batch = traces(np.random.default_rng(1), 10, 12)
    expected = [rtamt_robustness(text, {name: batch[name][i] for name in NAMES}) for i in range(10)]
    assert robustness(text, batch, dt=1) == pytest.approx(expected)


def test_bounds_hold_for_any_continuation_and_only_tighten():
    rng = np.random.default_rng(2)
    for _ in range(150):
        spec = parse(formula(rng, logic=ALL_LOGIC))
        signals = {name: np.repeat(values, 16, axis=0) for name, values in traces(rng, 1, 15).items()}
        lower, upper = bounds(spec, signals, 0.7, np.arange(16))
        assert (lower <= upper).all() and (lower[:-1] <= lower[1:]).all() and (upper[:-1] >= upper[1:]).all()
        first = np.argmax(upper[1:] < 0) if upper[-1] < 0 else -1
        expected = np.where(first < np.arange(1, 16), first, -1)
        rest = {name: values[1:] for name, values in signals.items()}
        assert (first_broken(spec, rest, 0.7, np.arange(1, 16))[0] == expected).all(), spec


def test_a_window_past_the_end_is_undecided():
    assert checked_bounds("always(eventually[1,2] x > 0)", {"x": np.ones(50)}, dt=0.1) == (-math.inf, 1)
    assert checked_bounds("not eventually[0,9] x > 2", {"x": np.ones(50)}, dt=0.1) == (-math.inf, 1)
    assert checked_bounds("eventually x > 2", {"x": np.ones(50)}, dt=0.1) == (-1, -1)
    assert checked_bounds("eventually x > 2", {"x": np.ones(50)}, dt=0.1, length=49) == (-1, math.inf)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("eventually(x > 5 and next x < 1)", [70, 70, 0.25, 70], (0.75, 0.75)),
        ("eventually(x > 5 and next x < 1)", [70, 70, 70], (-69, -69)),
        ("eventually(x > 5 or next x < 0)", [1, 1, 7], (2, 2)),
        ("not eventually(x > 5 and next x < 1)", [70, 70, 70], (69, 69)),
        ("eventually always[0,2] x > 0", [1, 2, 3, -1, 90], (1, 1)),
        ("eventually always[0,2] x > 0", [1, 2, -3, -1, 90], (-3, -3)),
        ("eventually(x > 5 and eventually[1,2] x < 1)", [70, 3, 4, 70], (-2, -2)),
        ("x > 0 until (x > 5 and next x < 1)", [70, 70, 70], (-69, -69)),
        # The deadline is past the end, or no sample leaves time to meet the goal.
        ("eventually[0,9](x > 5 and next x < 1)", [70, 70, 70], (-69, math.inf)),
        ("eventually always[0,9] x > 0", [1, 2, 3], (-math.inf, 3)),
        ("eventually always next x > 0", [1, 2, 3], (-math.inf, math.inf)),
        ("always(x > 5 implies eventually next x < 1)", [0, 0, 70], (-65, 5)),
    ],
)
def test_a_goal_without_a_window_is_met_by_samples_that_exist(text, x, expected):
    assert checked_bounds(text, {"x": x}, dt=1) == expected


def test_a_goal_stays_open_while_the_trace_can_go_on():
    spec, signals = "eventually(x > 5 and next x < 1)", {"x": [70, 70, 70]}
    assert checked_bounds(spec, signals, dt=1, length=2) == (-69, 65)


@pytest.mark.parametrize("op", ["rise(", "eventually(x > 0 and next ", "eventually(not next "])
def test_nesting_does_not_double_the_work(op):
    lower, upper = checked_bounds(op * 30 + "x > 0" + ")" * 30, {"x": np.ones(99)}, dt=1)
    assert upper == 1 and lower <= upper


def test_a_signal_holds_its_value_between_samples():
    ramp = {"x": np.arange(10.0)}
    assert robustness("always[0.3,0.5] x > 0", ramp, dt=0.2) == 1
    assert robustness("eventually[0.3,0.5] x > 0", ramp, dt=0.2) == 2
    assert robustness("eventually[0,0.3] x > 0", ramp, dt=0.1) == 3
    assert robustness("always[1,1] historically[0.1,0.3] x > 0", ramp, dt=0.2) == 3
    assert robustness("x < 1 until[0.5,0.5] x > 0", ramp, dt=0.2) == -1


def test_uneven_sampling_equals_the_held_signal_on_a_fine_grid():
    rng = np.random.default_rng(3)
    for _ in range(100):
        ticks = np.append(0, np.cumsum(rng.integers(1, 4, 12)))
        signals = traces(rng, 3, len(ticks))
        held = np.searchsorted(ticks, np.arange(ticks[-1] + 1), side="right") - 1
        start, end = sorted(rng.integers(0, 12, 2) / 10)
        text = str(rng.choice(["always{} x > y", "eventually{} x > y", "x > -1 until{} y > 1"]))
        text = text.format(f"[{start},{end}]")
        fine = robustness(text, {name: values[:, held] for name, values in signals.items()}, dt=0.1)
        assert (robustness(text, signals, time=1.7e9 + ticks / 10) == fine).all(), text


def test_even_timestamps_equal_dt():
    rng = np.random.default_rng(4)
    for _ in range(100):
        spec, signals = parse(formula(rng)), traces(rng, 3, 20)
        assert np.array_equal(bounds(spec, signals, 0.3), bounds(spec, signals, time=5 + np.arange(20) * 0.3))


def test_iff_and_xor_have_the_sign_of_their_truth():
    signals = {"x": np.array([[1.0], [1], [-1], [-1]]), "y": np.array([[2.0], [-2], [2], [-2]])}
    assert robustness("x > 0 iff y > 0", signals, dt=1).tolist() == [1, -1, -1, 1]
    assert robustness("x > 0 xor y > 0", signals, dt=1).tolist() == [-1, 1, 1, -1]
    assert robustness(" iff ".join(["always x > 0"] * 90), signals, dt=1).tolist() == [1, 1, 1, 1]


def test_undefined_arithmetic_is_undecided():
    assert checked_bounds("always(sqrt(x) > 0)", {"x": [4, -1]}, dt=1) == (-math.inf, 2)


def test_a_trace_does_not_depend_on_its_batch():
    signals = traces(np.random.default_rng(5), 700, 300)
    text = "always[0,20](x > 1 or (z > -2 until[0,2] y < 0))"
    rows = [0, 217, 218, 699]
    alone = [robustness(text, {name: values[i] for name, values in signals.items()}, dt=0.1) for i in rows]
    assert robustness(text, signals, dt=0.1)[rows].tolist() == alone


@pytest.mark.parametrize(
    "text",
    ["always(x > 0)", "always(x > y -> z > 0) and always[0.5,2](y < 1)", "always(eventually[0,1] x > 0)"],
)
def test_running_bound_equals_the_upper_bound(text):
    rng = np.random.default_rng(6)
    spec, signals, length = parse(text), traces(rng, 8, 30), np.zeros(8, dtype=int)
    running = RunningBound(spec, 8, 30, 0.1)
    for _ in range(60):
        restart = rng.random(8) < 0.1
        running.reset(restart)
        for name in NAMES:
            signals[name][restart] = rng.normal(size=(restart.sum(), 30))
        length = np.minimum(np.where(restart, 0, length) + rng.integers(0, 5, 8), 30)
        assert np.array_equal(running.update(signals, length), bounds(spec, signals, 0.1, length)[1])


def test_violation_frame_of_invariants():
    signals = {"x": np.array([[1.0, 1, -1, -1], [-1, 1, 1, 1], [1, 1, 1, -1], [1, 1, 1, 1]])}
    frames, _ = first_broken(parse("always x > 0"), signals, 1, np.array([4, 4, 3, 4]))
    assert frames.tolist() == [2, 0, -1, -1]
    assert first_broken(parse("always[3,9] x > 0"), signals, 1)[0].tolist() == [3, -1, 3, -1]
