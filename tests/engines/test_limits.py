"""What the engines would clip is refused, with its limit."""

import gymnasium as gym
import numpy as np
import pytest

import jfenv
from jfenv.scenarios import Adversary, Cruiser, Ego, Obstacle, Traffic, during, sidestep
from jfenv.simulators.driving import DrivingSimulator


@pytest.mark.parametrize(
    ("name", "ranges", "message"),
    [
        ("cut-in", {"speed": 60}, "a car starts at .* the most is 40 m/s"),
        ("cut-in", {"speed": (20, 39)}, "a car starts at 41 m/s"),  # the adversary, which may be faster
        ("cut-in", {"braking": 15}, "brakes at 15 m/s², and the most is 7.6"),
        ("cut-in", {"braking": (0, 7.7)}, "the most is 7.6"),
        ("cut-in", {"sideways": 5}, "speed is 5 m/s, and the most is 3"),
        ("cut-in", {"start": (-1, 3)}, "the least is 0 s"),
        ("cut-out", {"warning": (2, 5)}, "a sidestep starts at"),
        ("lead-brake", {"duration": -1}, "lasts -1 s"),
        ("highway", {"traffic_speed": 33}, "speed limit.* the most is 30 m/s"),
        ("two-way", {"oncoming_acceleration": 4}, "accelerates at 4 m/s², and the most is 3"),
        ("exit", {"across": (4, 30)}, "moves right by .* the most is 16.6 m"),
    ],
)
def test_a_range_past_a_limit_is_refused_before_anything_runs(name, ranges, message):
    with pytest.raises(jfenv.InputError, match=message):
        jfenv.falsify(scenario=name, parameters=ranges, budget=1)
    for seat in ("jfenv/CutIn-v0", "jfenv/CutInDrive-v0"):
        with pytest.raises(jfenv.InputError, match=message):
            gym.make(seat, scenario=jfenv.get_scenario(name).with_parameters(ranges))


@pytest.mark.parametrize(
    ("member", "move", "message"),
    [
        (Adversary(s=50, speed=20), lambda t: (-9 * during(t, 1), 0), "brakes at 9"),
        (Adversary(s=50, speed=20), lambda t: (0, 4 * during(t, 1, 1)), "sideways at 4"),
        (Adversary(s=50, speed=20), lambda t: (0, sidestep(t, 1, 4, 6)), "speed is 6"),
        (Adversary(s=50, speed=20), lambda t: (0, sidestep(t, 1, -4, 2)), "moves left by 4"),
        (Adversary(s=50, top_speed=50), None, "top_speed is 50"),
        (Cruiser(s=50, speed=45), None, "starts at 45"),
        (Cruiser(s=50, lane=0.5), None, "lane must be a whole number"),
        (Traffic(s=50, target_speed=35), None, "the most is 30"),
        (Traffic(s=50, enters=1.5), None, "enters must be a whole number"),
        (Obstacle(s=50, speed=5), None, "Obstacle is fixed"),
    ],
)
def test_a_users_cast_or_script_past_a_limit_is_refused(staged, member, move, message):
    with pytest.raises(jfenv.InputError, match=message):
        jfenv.simulate(staged(Ego(s=0), member, script=move and (lambda t: [move(t)])))


def test_constraints_can_keep_a_wide_range_within_the_limits():
    scenario = jfenv.get_scenario("cut-in").with_parameters({"braking": (0, 15)}).constrained(["braking < 7"])
    assert gym.make("jfenv/CutIn-v0", scenario=scenario).reset(seed=0)[0].any()


def test_values_at_the_limits_take_effect():
    ranges = {"speed": 40, "slower": 0, "headway": 3, "braking": 7.6, "start": 0, "duration": 2}
    states = jfenv.simulate(jfenv.get_scenario("lead-brake").with_parameters(ranges), driver="aeb").states
    np.testing.assert_allclose(states[0, 100, :2, 3], [40, 40 - 7.6])


@pytest.mark.parametrize("lanes", [2, 3, 4])
@pytest.mark.parametrize("name", jfenv.list_scenarios())
def test_the_built_in_ranges_are_within_the_limits(name, lanes):
    from jfenv.drivers.load import load_driver

    setup = DrivingSimulator(name, load_driver("idm", "highway-v0", {"lanes_count": lanes})).setup("low")
    setup.check_ranges()
    assert setup.scenario.strict
