import sys

import numpy as np
import pandas as pd
import pytest

from jfenv.core import Status
from jfenv.errors import InputError
from jfenv.simulators.blackbox import BlackBox, BlackBoxSimulator


def closing(params, fidelity, seed):
    time = np.linspace(0, 2, 2 * fidelity.get("hz", 10) + 1)
    return {"time": time, "gap": params["gap"] - 10 * time}


def run(function, points=((0.5,),), spec="always(gap > 0)", fidelity=None, paths=False, **box):
    simulator = BlackBoxSimulator(BlackBox(function, **{"parameters": {"gap": (10, 50)}, **box}), spec)
    episodes = simulator.decode(np.array(points), np.arange(len(points)))
    return simulator, simulator.simulate(episodes, fidelity or simulator.reference, paths=paths)


def test_violations_count_and_are_distinct_by_cell():
    _, outcomes = run(
        closing,
        [[0, 0], [0.2, 0.2], [0.1, 1], [1, 1]],
        parameters={"gap": (10, 50), "fixed": 3, "idle": (0, 1)},
    )
    assert outcomes.robustness == pytest.approx([-10, -2, -6, 30])
    assert list(outcomes.status) == [Status.COUNTS] * 3 + [Status.SATISFIED]
    assert [verdict.cell for verdict in outcomes.verdicts[:3]] == [(0, 0), (0, 0), (0, 3)]
    assert outcomes.verdicts[0].time == pytest.approx(1.0)  # where the gap is exactly 0


def test_the_box_gets_plain_values_and_cannot_change_ours():
    calls = []

    def meddling(params, fidelity, seed):
        calls.append((dict(params), dict(fidelity), seed))
        params.clear()
        fidelity.clear()
        return {"gap": -1}

    simulator, _ = run(meddling, [[0], [1]], knobs={"hz": [np.int64(5), np.int64(20)]})
    assert calls == [({"gap": 10.0}, {"hz": 20}, 0), ({"gap": 50.0}, {"hz": 20}, 1)]
    assert [type(v) for v in (calls[0][0]["gap"], calls[0][1]["hz"], calls[0][2])] == [float, int, int]
    assert simulator.reference == {"hz": 20}


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit("solver gave up"), "solver gave up"),
        (lambda: None, "NoneType"),
        (lambda: {"error": "no licence"}, "no licence"),
        (lambda: {"time": [0, 1], "gap": [-1, np.nan]}, "'gap' is NaN at sample 1"),
        (lambda: {"time": pd.to_timedelta([0, None]), "gap": [1, 1]}, "not finite"),
        (lambda: {"time": [0, 1], "gap": np.ma.array([1, -9], mask=[0, 1])}, "'gap' is NaN"),
        (lambda: {"time": [0, 1], "gap": [-1, 1, 1]}, "3 samples"),
        (lambda: {"time": [0, 1], "gap": [-1]}, "1 samples"),
        (lambda: {"time": [1, 0], "gap": [-1, 1]}, "increasing"),
        (lambda: {"time": [], "gap": []}, "empty"),
        (lambda: {"time": [0, 1], "gap": None}, "not a number"),
        (lambda: {"time": [0, 1], "gap": np.array([1j, -1])}, "not a number"),
    ],
)
def test_a_bad_call_is_neither_a_pass_nor_a_failure(output, message):
    _, outcomes = run(lambda p, f, seed: closing(p, f, seed) if seed else output(), [[0], [0]], paths=True)
    assert list(outcomes.status) == [Status.ERROR, Status.COUNTS]
    assert message in outcomes.verdicts[0]
    assert np.isnan(outcomes.robustness[0]) and outcomes.paths[0] is None
    assert outcomes.cost[0] == 1


@pytest.mark.parametrize(
    ("output", "spec", "robustness"),
    [
        ({"gap": 3}, "gap > 1", 2),
        ({"time": [0, 1], "gap": [np.inf, 3], "log": "ok", "image": np.ones((2, 2))}, "always(gap > 1)", 2),
        ({"time": [0, 1], "gap": [[4], [3]], "least": 1}, "always(gap > least)", 2),
        (pd.DataFrame({"time": [0, 1], "gap": [4, 3]}), "always(gap > 1)", 2),
        ({"time": [0, 0.1, 0.2, 5], "gap": [4, 3, 5, -9]}, "always[0,1](gap > 1)", 2),
    ],
)
def test_outputs_as_users_write_them(output, spec, robustness):
    assert run(lambda *_: output, spec=spec)[1].robustness[0] == robustness


STEPS = pd.to_timedelta([0, 1, 2], unit="s")
DATES = pd.Timestamp("2024-03-31 01:59:59", tz="Europe/Paris") + STEPS  # as the clocks go forward


@pytest.mark.parametrize(
    "output",
    [
        pd.DataFrame({"time": STEPS, "gap": [1, -1, -5]}),
        pd.DataFrame({"time": DATES, "gap": [1, -1, -5]}),
        pd.DataFrame({"gap": [1, -1, -5]}, index=DATES),
        pd.DataFrame({"time": [0, 1, 2], "gap": [1, -1, -5]}).set_index("time"),
        {"time": list(STEPS.to_pytimedelta()), "gap": [1, -1, -5], "logged": DATES},
        {"time": [0, 1, 2], "gap": [1, -1, -5], "ttc": [2, np.nan, np.nan]},
    ],
)
def test_a_violation_is_found_on_any_clock_and_beside_any_other_signal(output):
    _, outcomes = run(lambda *_: output, spec="always[0,1.5](gap > 0)", paths=True)
    assert (outcomes.status[0], outcomes.robustness[0], outcomes.verdicts[0].time) == (Status.COUNTS, -1, 1)


def test_a_spec_without_always_is_for_single_numbers():
    output = {"time": [0, 1], "gap": [3, -1], "margin": 2}
    assert run(lambda *_: output, spec="margin > 0 and always(gap > 0)")[1].robustness[0] == -1
    with pytest.raises(InputError, match="`always` is missing, so gap"):
        run(lambda *_: output, spec="gap > 0")


def test_a_window_past_the_end_is_undecided():
    assert run(closing, spec="eventually[0,9](gap < 0)")[1].status[0] == Status.UNDECIDED


def test_a_misspelt_signal_or_a_missing_clock_stops_the_run():
    with pytest.raises(InputError, match="did you mean 'gap'"):
        run(closing, spec="always(gapp > 0)")
    with pytest.raises(InputError, match="no 'time'"):
        run(lambda *_: {"gap": [1, 2]})


def test_cost_is_relative_to_the_reference():
    simulator, outcomes = run(
        closing,
        fidelity={"hz": 5},
        knobs={"hz": [5, 100], "drag": (0, 1)},
        reference={"drag": 0.3},
        cost=lambda f: f["hz"],
    )
    assert simulator.reference == {"hz": 100, "drag": 0.3}
    assert outcomes.cost[0] == 0.05


def test_paths_align_by_time_and_by_name():
    def uneven(params, fidelity, seed):
        time = np.array([0, 0.5, 1, 3]) if fidelity["fine"] else np.array([0, 2])
        return {"time": time, "gap": 2 * time + 1 - fidelity["fine"]} | (
            {"extra": time} if fidelity["fine"] else {}
        )

    simulator, reference = run(uneven, paths=True, knobs={"fine": [0, 1]})
    _, cheap = run(uneven, paths=True, knobs={"fine": [0, 1]}, fidelity={"fine": 0})
    assert simulator.error(reference.paths, cheap.paths) == [1]  # gap is 1 out, up to the cheap trace's end


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ({"parameters": {}}, "at least one"),
        ({"parameters": [(0, 1)]}, "keyed by name"),
        ({"parameters": {"gap": (0, np.nan)}}, "finite"),
        ({"parameters": {"gap": (0, np.inf)}}, "finite"),
        ({"parameters": {"gap": "01"}}, "two finite"),
        ({"parameters": {"gap": (2, 1)}}, "above"),
        ({"knobs": {"hz": []}}, "choices"),
        ({"knobs": {"hz": (5, 20, 100)}}, "list of choices"),
        ({"knobs": {"hz": [5]}, "reference": {"hertz": 5}}, "unknown knob"),
        ({"knobs": {"hz": [5]}, "reference": {"hz": 7}}, "one of"),
        ({"knobs": {"drag": (0, 1)}, "reference": {"drag": 2}}, "between"),
        ({"cost": 3}, "function"),
        ({"cost": lambda fidelity: 0}, "positive"),
        ({"cost": lambda fidelity: fidelity["hz"]}, "KeyError"),
    ],
)
def test_bad_input_is_named(box, message):
    with pytest.raises(InputError, match=message):
        run(closing, **box)
