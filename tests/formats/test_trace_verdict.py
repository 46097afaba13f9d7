import pytest

import jfenv
from jfenv.cli import invoke


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("time,gap,braking,speed\n0,4,false,10\n1,2,true,25\n2,-1,false,12\n")
    return path


def test_a_violation_with_no_margin(trace):
    monitored = jfenv.monitor(trace, "always(braking == 1 implies speed < 20)")
    assert (monitored.verdict, monitored.row) == ("violated", 3)
    assert "robustness 0 (false, with no margin)" in str(monitored)


def test_the_first_spec_to_break_is_named(trace):
    specs = {"apart": "always(gap > 0)", "slow": "always(speed < 20)", "moving": "always(speed > 0)"}
    monitored = jfenv.monitor(trace, specs)
    assert (monitored.broken, monitored.row, monitored.robustness) == ("slow", 3, -5)
    assert str(monitored).startswith("violated: slow\n")
    assert jfenv.monitor(trace, [specs["apart"], specs["moving"]]).broken == specs["apart"]


def test_always_may_be_left_out_only_for_one_row(trace):
    with pytest.raises(jfenv.InputError, match="`always` is missing"):
        jfenv.monitor(trace, "gap > 1")
    trace.write_text("time,gap\n0,4\n")
    assert jfenv.monitor(trace, "gap > 1").robustness == 3


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("always[0,9](speed > 0)", "it looks past the last sample, at 2 s"),
        ("always(sqrt(gap) >= 0)", "its arithmetic has no value in row 4"),
        ({"a": "always(speed > 0)", "b": "eventually[0,9](gap > 9)"}, "in b, it looks past"),
    ],
)
def test_an_undecided_trace_has_a_cause(trace, spec, cause):
    monitored = jfenv.monitor(trace, spec)
    assert monitored.verdict == "undecided" and monitored.cause.startswith(cause)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--spec", "always(gap > 0)", "--spec", "always(speed > 0)"], 1, "violated: always(gap > 0)\n"),
        (["--spec", "always[0,9](speed > 0)"], 3, "looks past the last sample"),
        (["--spec", "always(speed > 0)", "--time", "gap"], 2, "row 3: time runs backwards"),
    ],
)
def test_the_commands_status(trace, capsys, options, status, words):
    assert invoke(["monitor", str(trace), *options]) == status
    assert words in "".join(capsys.readouterr())
