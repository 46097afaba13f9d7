import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jfenv.errors import InputError
from jfenv.stl import holds, parse, robustness

X = {"x": [5.0], "y": [3.0], "z": [2.0]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x - y + z > 0", 4),
        ("x - y * z >= 0", -1),
        ("x / z / z > 0", 1.25),
        ("-z ** 2 < 0", 4),
        ("z ^ y ^ z > 0", 512),
        ("x > -y", 8),
        ("x<-1", -6),
        ("~x > 1", -4),
        ("x != y && y !== z || z == x", 1),
        ("1 < y < 3.5", 0.5),
        ("min(x, y) > max(z, 1e0) + ln(1)", 1),
        ("not x > 0 and y > 0", -5),
        ("x >= - 2;", 7),
        ("ok = x >= y ;", 2),
        ("out = x and y", 3),
        ("rise(x) and not fall(y)", 3),
        ("prev(x and y) and z", 2),
        ("always\n  (x > .5)", 4.5),
    ],
)
def test_values(text, value):
    assert robustness(text, X, dt=1) == value


def test_names_may_start_like_keywords():
    spec = parse("G(Speed > order and nothing < X_pos U Gap.front > s + ms)")
    assert spec.signals == {"Speed", "order", "nothing", "X_pos", "Gap.front", "s", "ms"}
    assert not spec.counts_samples and parse("G(x > 0 -> next x > 0)").counts_samples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("always(gap > )", "column 14: unexpected '\\)': expected a signal"),
        ("always(gap > 1", "column 7: this '\\(' is never closed"),
        ("gap > 1)", "column 8: unexpected '\\)'"),
        ("gap >", "column 6: it ends too soon"),
        ("gap = 1", "column 5: .*equality is '=='"),
        ("always(gap = 1)", "column 12: .*equality is '=='"),
        ("lane = 1 implies speed < 20", "column 6: .*equality is '=='"),
        ("lane = target", "column 6: .*equality is '=='"),
        ("a = x > 0; out = always a", "column 12: .*';' ends the formula"),
        ("rise(x, y)", "rise takes one condition"),
        ("rise(x) > 0", "takes numbers and signals"),
        ("x > 0 and\n y $ 1", "line 2, column 4: unexpected '\\$'"),
        ("always[2,1](x > 0)", "column 8: the window starts at 2 s"),
        ("always[-1,1](x > 0)", "column 8: .*not negative"),
        ("alway(x > 0)", "column 1: .*did you mean 'always'"),
        ("x > 0 and evntually[0,1](x > 0)", "column 11: .*did you mean 'eventually'"),
        ("x > 0 AND y > 0", "column 7: .*expected an operator"),
        ("(x > 0) + 1 > 0", "column 9: '\\+' takes numbers and signals"),
        ("abs(x, y) > 0", "abs takes one argument"),
        ("x - prev(x) < 1", "column 5: 'prev' cannot stand inside"),
        ("prev(x) - x < 1", "column 1: prev shifts a whole condition"),
        ("always(X > 0)", "'X' is short for 'next'"),
        ("x > 1e999", "too large"),
        ("1 > 0", "names no signal"),
        ("  ", "empty"),
        (None, "a formula is text"),
    ],
)
def test_errors_point_at_the_fault(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    "text",
    ["(" * 10_000 + "x > 0" + ")" * 10_000, "!" * 10_000 + "x", "x" + "+x" * 5000, "always " * 10_000 + "x"],
    ids=["parentheses", "prefixes", "sum", "long"],
)
def test_a_huge_formula_is_refused_in_one_short_line(text):
    with pytest.raises(InputError, match=r"nested more than 100 deep|longer than 20,000") as error:
        parse(text)
    assert len(str(error.value)) < 200


def test_formulas_at_the_limits_evaluate():
    assert robustness("G(" * 97 + "x > 1" + ")" * 97, X, dt=1) == 4
    assert robustness(" and ".join(f"x > {-i}" for i in range(1000)), X, dt=1) == 5


WORDS = "G F U S W X Y always not ! and | -> <-> xor ( ) ( ) [0,1] [ , x y 1 2.5 > <= == - * abs pow".split()  # noqa: SIM905


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join) | st.text(max_size=20))
def test_any_text_evaluates_or_gets_a_one_line_error(text):
    try:
        assert not np.isnan(robustness(text, {"x": [1, 2, 3], "y": [3, 0, 1]}, dt=0.5))
    except InputError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("x > 1", "x"),
        ("always x > 1 and y > 1", "y"),
        ("always x > 1 and (always y > 1 and z)", "z"),
        ("historically(x > 1)", "x"),
        ("x < 1 implies eventually[0,3](y > 1)", "x"),
        ({"first": "always x > 1", "second": "y > 1"}, "y"),
    ],
)
def test_a_condition_on_the_first_sample_alone_is_refused(spec, name):
    with pytest.raises(InputError, match=f"`always` is missing, so {name} is"):
        parse(spec).require_temporal()
    parse(spec).require_temporal(constants=[name])


@pytest.mark.parametrize("text", ["always[0,0](x > 1)", "x > 1 implies always y > 1", "x until y"])
def test_a_condition_on_the_start_can_be_meant(text):
    assert parse(text).require_temporal() is None


def test_rise_and_fall_may_name_signals():
    assert parse("always(rise > fall)").signals == {"rise", "fall"}


def test_a_spec_survives_pickling():
    spec = parse("always(gap > 1)")
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_constraints_between_parameters():
    values = {"gap": np.array([10, 20, 30]), "speed": np.array([10, 10, 10])}
    assert holds("gap > 2 * speed", values).tolist() == [False, False, True]
    assert holds("gap >= 2 * speed and not gap == 30", values).tolist() == [False, True, False]
    with pytest.raises(InputError, match="column 7: unknown parameter 'sped': did you mean 'speed'"):
        holds("gap > sped", values)
    with pytest.raises(InputError, match="no temporal operator"):
        holds("always gap > 1", values)
