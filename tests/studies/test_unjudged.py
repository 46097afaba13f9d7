"""An episode that was not judged is no pass: not in a rate, and not at a gate."""

import numpy as np
import pytest

import jfenv
from jfenv.cli import invoke
from tests.studies import boxes
from tests.studies.boxes import box

BAD_START, UNDECIDED = (
    "the start already violated the spec",
    "the episode ended inside one of the spec's windows",
)
QUICK = {"budget": 60, "counterexamples": 0}


def test_bad_starts_are_left_out_of_the_rate_and_counted():
    result = jfenv.falsify(scenario="lead-brake", spec="always(headway > 1.5)", uniform=40, **QUICK)
    rows = result.episodes.query("phase == 'uniform'")
    bad = int((rows.status == "bad-start").sum())
    assert 0 < bad < 40
    assert (result.uniform.total, result.uniform.unjudged) == (40 - bad, {BAD_START: bad})
    assert result.uniform.hits == (rows.status == "counts").sum()
    assert f"{bad} not judged: {BAD_START}" in str(result)


def test_an_undecided_box_has_no_rate_and_no_verdict():
    short = jfenv.BlackBox(lambda p, f, s: {"time": np.arange(3.0), "gap": [1, 1, 2]}, {"x": (0, 1)})
    result = jfenv.falsify(short, spec="always[0,15](gap > 0)", budget=40, falsifier="random")
    assert (result.uniform.total, result.uniform.value, result.uniform.unjudged) == (0, None, {UNDECIDED: 2})
    assert "no failure found" not in str(result)
    assert f"Warning: 40 of 40 episodes of black-box were not judged: {UNDECIDED}" in str(result)


@pytest.mark.parametrize("command", ["falsify", "campaign"])
@pytest.mark.parametrize(
    ("spec", "status", "cause"),
    [("always(gap > 0)", 0, ""), ("always(gap > 20)", 1, ""), ("always[0,60](gap > 0)", 3, UNDECIDED)],
)
def test_a_gate_passes_only_on_evidence(command, spec, status, cause, tmp_path, capsys):
    words = [command, "--scenario", f"{boxes.__file__}:safe", "--spec", spec, "--falsifier", "random"]
    assert invoke([*words, "--budget", "20", "--fail-on-violation", "--out", str(tmp_path)]) == status
    assert cause in capsys.readouterr().err


def test_one_unjudged_scenario_is_not_hidden_by_the_others():
    result = jfenv.falsify(
        scenario=["cut-in", "cut-out", "lead-brake"],
        spec="always(speed > 20)",
        parameters={"speed": 25, "lead-brake": {"speed": 18}},
        **QUICK,
    )
    assert "of lead-brake were not judged" in result.inconclusive


def test_a_check_of_nothing_or_of_undecided_cases_is_no_pass(tmp_path):
    options = {"spec": boxes.SPEC, "budget": 20, "falsifier": "random"}
    jfenv.falsify(f"{boxes.__file__}:safe", out=tmp_path, **options)
    assert invoke(["check", str(tmp_path), "--scenario", f"{boxes.__file__}:safe"]) == 3
    found = jfenv.falsify(box(), **options)
    assert jfenv.check(found, scenario=box(), spec="always(gap > -100)").inconclusive is None
    assert UNDECIDED in jfenv.check(found, scenario=box(), spec="always[0,60](gap > -100)").inconclusive


def test_two_drivers_are_compared_on_judged_cases_only():
    compared = jfenv.compare(
        scenario="lead-brake", driver=["idm", "aeb"], spec="always(headway > 1.5)", budget=200, uniform=40
    )
    rate = compared.drivers[0].failure_rate
    assert compared.random.cases == rate.total == 40 - rate.unjudged[BAD_START]
