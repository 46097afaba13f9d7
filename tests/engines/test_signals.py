import numpy as np
import pytest

import jfenv
from jfenv.engines.signals import SIGNALS
from jfenv.scenarios import Adversary, Cruiser, Ego, during

IDLE = {"driver": lambda observation: 1, "trained_on": "highway-fast-v0"}


@pytest.mark.parametrize("hz", [5, 100])
def test_values_behind_a_slower_car(staged, hz):
    scenario = staged(Ego(s=0, speed=20), Cruiser(s=105, speed=15), Cruiser(lane=2, s=-150))
    traces = jfenv.simulate(scenario, fidelity={"hz": hz}, **IDLE)
    rss_gap = 20 * 0.75 + 3 * 0.75**2 / 2 + 22.25**2 / 12 - 15**2 / 12
    expected = {
        **{"clearance": 80, "ttc": 16, "headway": 4, "rss_margin": 80 - rss_gap, "speed": 20},
        **{"acceleration": 0, "jerk": 0, "lane_offset": 0, "road_margin": 1, "progress": 80},
    }
    assert {name: traces.signal(name)[0, 4 * hz] for name in SIGNALS} == pytest.approx(expected)


def test_the_rss_gap_at_20_m_s_is_the_jrcs(staged):
    traces = jfenv.simulate(staged(Ego(s=0, speed=20), Cruiser(s=55, speed=20)), **IDLE)
    assert traces.signal("rss_margin")[0, 0] == pytest.approx(50 - 23.77, abs=0.01)


def test_signals_are_capped_on_an_empty_road(staged):
    traces = jfenv.simulate(staged(Ego(s=0, speed=20)))
    assert {traces.signal(name).max() for name in ("clearance", "ttc", "headway", "rss_margin")} == {100}


def test_clearance_is_between_the_bodies(staged):
    traces = jfenv.simulate(staged(Ego(s=0, speed=20), Cruiser(lane=1, s=8, speed=20)), **IDLE)
    assert traces.signal("clearance")[0, 0] == pytest.approx(np.hypot(3, 2))
    assert traces.signal("headway")[0, 0] == 100


def test_acceleration_and_jerk_do_not_measure_the_timestep(staged):
    scenario = staged(
        Ego(s=0, speed=20), Adversary(s=40, speed=20), script=lambda t: [(-7 * during(t, 1), 0.0)]
    )
    for hz in (5, 100):
        traces = jfenv.simulate(scenario, driver="aeb", fidelity={"hz": hz, "noise": 0})
        assert np.nanmin(traces.signal("acceleration")) == pytest.approx(-8)
        assert np.nanmin(traces.signal("jerk")) == pytest.approx(-4.5 / 0.2)


def test_everything_is_nan_after_contact(staged):
    traces = jfenv.simulate(staged(Ego(s=0, speed=20), Cruiser(s=50)), fidelity="low", **IDLE)
    assert traces.length[0] == 13
    assert np.isnan(traces.states[0, 13:]).all()
    for name in SIGNALS:
        assert np.isnan(traces.signal(name)[0]).tolist() == [False] * 13 + [True] * 38


def test_an_unknown_signal_gets_the_nearest():
    with pytest.raises(jfenv.InputError, match="did you mean 'clearance'"):
        jfenv.simulate("cut-in").signal("clearence")
