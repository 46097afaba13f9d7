import numpy as np
import pandas as pd
import pytest

from jfenv.errors import InputError
from jfenv.stl import robustness

SPEC = "always(gap > 1)"


def test_one_trace_gives_a_float_and_a_batch_an_array():
    assert robustness(SPEC, {"gap": [3, 2, 4]}, dt=0.1) == 1.0
    assert robustness(SPEC, {"gap": [[3, 2], [0, np.nan]]}, dt=0.1, length=[2, 1]).tolist() == [1, -1]
    assert robustness(SPEC, {"gap": np.empty((0, 5))}, dt=0.1).shape == (0,)


def test_a_table_brings_its_own_time():
    table = pd.DataFrame({"time": [0, 1, 5], "gap": [3, 2, 0], "note": list("abc")})
    assert robustness("always[0,4](gap > 1)", table) == 1


STEPS = pd.to_timedelta([0, 100, 500], unit="ms")
DATES = pd.Timestamp("2024-03-31 01:59:59.8", tz="Europe/Paris") + STEPS  # as the clocks go forward


@pytest.mark.parametrize("times", [STEPS, STEPS.as_unit("ms"), DATES, DATES.tz_convert(None).as_unit("ns")])
def test_durations_and_dates_are_clocks(times):
    spec, gap = "always[0,0.4](gap > 1)", [3, 2, 0]
    assert robustness(spec, pd.DataFrame({"time": times, "gap": gap})) == 1
    assert robustness(spec, pd.DataFrame({"gap": gap}, index=times)) == 1
    for time in (times, times.to_numpy(), list(times)):
        assert robustness(spec, {"gap": gap}, time=time) == 1


@pytest.mark.parametrize("dt", [STEPS[1], STEPS[1].to_pytimedelta(), np.timedelta64(10**8, "ns")])
def test_a_step_may_be_a_duration(dt):
    assert robustness("always[0,0.1](gap > 1)", {"gap": [3, 2, 0]}, dt=dt) == 1


def test_a_signal_of_durations_is_in_seconds():
    assert robustness("always(delay < 1)", {"delay": STEPS}, dt=1) == 0.5


def test_unsigned_integers_do_not_wrap():
    assert robustness("x > y", {"x": np.uint8([1]), "y": np.uint8([2])}, dt=1) == -1


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        ({"gaps": [1]}, {"dt": 1}, "column 8: unknown signal 'gap': did you mean 'gaps'"),
        ([1, 2], {"dt": 1}, "arrays by name"),
        ({"gap": []}, {"dt": 1}, "empty"),
        ({"gap": 3.0}, {"dt": 1}, "shape"),
        ({"gap": ["a"]}, {"dt": 1}, "not an array of real numbers"),
        ({"gap": [[1], [1, 2]]}, {"dt": 1}, "not an array of numbers"),
        ({"gap": [1, np.nan]}, {"dt": 1}, "NaN at sample 1: give length="),
        ({"gap": [[1, 1], [np.nan, 1]]}, {"dt": 1, "length": 1}, "NaN at sample 0 of trace 1"),
        ({"gap": np.broadcast_to(1.0, 20_000_001)}, {"dt": 1}, "the limit is 20,000,000"),
        ({"gap": [1]}, {}, "give either dt"),
        ({"gap": [1]}, {"dt": 0}, "positive"),
        ({"gap": [1]}, {"dt": float("nan")}, "positive"),
        ({"gap": [1]}, {"dt": 1, "length": 2}, "from 1 to 1"),
        ({"gap": [1, 1, 1]}, {"time": [0, 2, 1]}, "sample 2 is at 1.0 s, after 2.0 s"),
        ({"gap": [1, 1]}, {"time": [0]}, "one for each sample"),
    ],
)
def test_bad_input_is_named(signals, options, message):
    with pytest.raises(InputError, match=message):
        robustness(SPEC, signals, **options)
