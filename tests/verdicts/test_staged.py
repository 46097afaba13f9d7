"""Staged crashes, each with the verdict that a person would give."""

import numpy as np
import pytest

import jfenv
from jfenv.core import Status
from jfenv.drivers.load import load_driver
from jfenv.scenarios import Adversary, Cruiser, Ego, during, sidestep
from jfenv.simulators.driving import DrivingSimulator


def playing(*actions, trained_on="highway-fast-v0", **config):
    """A driver that plays these actions, one a decision, and then the last for ever."""

    class Player:
        def __init__(self):
            self.left = list(actions)

        def __call__(self, observation):
            return self.left.pop(0) if len(self.left) > 1 else self.left[0]

    return load_driver(Player, trained_on, config)


LEFT, IDLE, RIGHT = range(3)


def judged(scenario, driver, params=None, **options):
    simulator = DrivingSimulator(scenario, driver, **options)
    episode = simulator.actions.episodes(params or {}, None, 0)
    outcome = simulator.judge(episode, simulator.simulate(episode, "reference"), "reference", np.inf)
    verdict = outcome.verdicts[0]
    if verdict and verdict.escape:
        escape = simulator.replace(engine="highway-env").trace(episode, {"hz": 100}, verdict.escape)
        assert escape.time[escape.length[0] - 1] >= min(verdict.time + 3, simulator.scenario.horizon)
    return Status(outcome.status[0]), verdict


def test_a_side_swipe_by_the_adversary_is_rejected(staged):
    scenario = staged(
        Ego(lane=1, s=50, speed=25), Adversary(s=51, speed=25), script=lambda t: [(0.0, sidestep(t, 1, 4, 2))]
    )
    status, verdict = judged(scenario, playing(IDLE))
    assert (status, verdict.side, verdict.other) == (Status.SIDE_SWIPED, "left", 1)


def test_being_hit_from_behind_is_rejected(staged):
    status, verdict = judged(staged(Ego(s=50, speed=20), Adversary(s=20, speed=30)), playing(IDLE))
    assert (status, verdict.side) == (Status.HIT_FROM_BEHIND, "rear")
    assert (verdict.time, verdict.closing_speed) == pytest.approx((2.5, 10))


def test_being_rammed_after_a_finished_lane_change_is_rejected(staged):
    scenario = staged(
        Ego(s=50, speed=20), Adversary(lane=1, s=30, speed=20), script=lambda t: [(3 * during(t, 0), 0.0)]
    )
    assert judged(scenario, playing(RIGHT, IDLE))[0] == Status.HIT_FROM_BEHIND


CLOSE_CUT_IN = Ego(lane=1, s=50, speed=30), Cruiser(lane=2, s=48, speed=30)


def test_a_cut_in_too_close_for_any_escape_is_rejected(staged):
    scenario = staged(
        *CLOSE_CUT_IN, Adversary(s=93, speed=12), script=lambda t: [(0.0, sidestep(t, 0, 4, 3))]
    )
    status, verdict = judged(scenario, playing(IDLE))
    assert (status, verdict.mode, verdict.escape) == (Status.NO_ESCAPE, "rear-ends a car that cut in", None)


def test_a_harmless_wobble_long_before_does_not_make_it_avoidable(staged):
    def script(t):
        return [(0.0, sidestep(t, 0, 0.9, 1) + sidestep(t, 1.5, -0.9, 1) + sidestep(t, 6, 4, 3))]

    status, verdict = judged(
        staged(*CLOSE_CUT_IN, Adversary(s=93 + 6 * 18, speed=12), script=script), playing(IDLE)
    )
    assert status == Status.NO_ESCAPE
    assert verdict.takeover > 7


def test_a_driver_at_rest_is_never_to_blame(staged):
    assert judged(staged(Ego(s=50), Adversary(s=20, speed=10)), "idm")[0] == Status.AT_REST


def test_a_crash_after_the_adversary_hit_another_car_is_rejected(staged):
    cast = Ego(s=0, speed=20), Adversary(lane=2, s=50, speed=20), Cruiser(lane=2, s=70), Cruiser(s=120)
    assert judged(staged(*cast), playing(IDLE))[0] == Status.ADVERSARY_CRASHED


def test_a_start_that_already_violates_the_spec_is_rejected(staged):
    scenario = staged(Ego(s=0, speed=20), Cruiser(s=15, speed=20))
    assert judged(scenario, "idm", spec="always(headway > 1)")[0] == Status.BAD_START


@pytest.mark.parametrize("cut_in", [9.0, 2.6])
def test_changing_lane_into_a_car_counts_if_it_came_before_any_cut_in(staged, cut_in):
    scenario = staged(
        Ego(lane=1, s=50, speed=25),
        Adversary(s=51, speed=25),
        script=lambda t: [(0.0, sidestep(t, cut_in, 4, 1))],
    )
    status, verdict = judged(scenario, playing(IDLE, IDLE, LEFT, IDLE))
    assert (status, verdict.mode) == (Status.COUNTS, "steers left into a car alongside")
    assert (verdict.takeover, verdict.cause) == (2, "the driver changed lane")


def test_steering_into_a_car_counts_for_a_driver_with_continuous_actions(staged):
    driver = playing(
        *[np.zeros(2)] * 10, np.array([0, 0.02]), action={"type": "ContinuousAction"}, policy_frequency=5
    )
    status, verdict = judged(staged(Ego(s=50, speed=25), Cruiser(lane=1, s=51, speed=25)), driver)
    assert (status, verdict.mode) == (Status.COUNTS, "steers right into a car alongside")
    assert 1.4 <= verdict.takeover <= 2.4


def test_holding_20_m_s_into_a_slower_car_seen_long_before_counts(staged):
    simulator = DrivingSimulator(
        staged(Ego(s=0, speed=20), Cruiser(s=65, speed=12)), playing(4, lanes_count=1)
    )
    status, verdict = judged(simulator.scenario, simulator.driver)
    assert (status, verdict.mode, verdict.side) == (
        Status.COUNTS,
        "rear-ends a slower or stopped car",
        "front",
    )
    assert verdict.takeover == pytest.approx(7.5 - 4 + 0.75, abs=0.21)

    episode = simulator.actions.episodes({}, None, 0)
    outcome = simulator.judge(episode, simulator.simulate(episode, "reference"), "reference", np.inf)
    finished = simulator.finish(episode, outcome, 30)
    assert finished.reproduced
    assert finished.outcome.verdicts[0].policy_could_escape is False  # meta-actions stop at 20 m/s


ROUNDABOUT = {"speed": 8, "distance": 32, "ring_speed": 10, "acceleration": 0, "inner": 15}
JUNCTION = {
    "speed": 9,
    "distance": 30,
    "crossing_speed": 10,
    "acceleration": 0,
    "oncoming": 90,
    "traffic": 90,
}


@pytest.mark.parametrize(
    ("scenario", "params"),
    [
        ("roundabout", ROUNDABOUT | {"ring_distance": 42}),
        ("roundabout", ROUNDABOUT | {"ring_distance": 48}),
        ("intersection", JUNCTION | {"crossing": 34, "oncoming_speed": 5}),
        (
            "intersection",
            JUNCTION | {"crossing": 70, "crossing_speed": 5, "oncoming": 38, "oncoming_speed": 10},
        ),
    ],
)
def test_entering_into_a_car_with_priority_counts(scenario, params):
    driver = playing(IDLE, trained_on=jfenv.get_scenario(scenario).stock)
    status, verdict = judged(scenario, driver, params)
    assert (status, verdict.cause) == (Status.COUNTS, "the driver did not give way")
    assert verdict.mode.endswith("a car with priority")


def test_a_violation_without_contact_counts_and_says_how_the_careful_driver_does(staged):
    scenario = staged(Ego(s=0, speed=20), Cruiser(s=65, speed=15))
    status, verdict = judged(scenario, playing(IDLE), spec="always(headway > 1)")
    assert (status, verdict.careful_satisfies) == (Status.COUNTS, True)
    assert (verdict.mode, verdict.time) == (
        "breaks the spec behind a slower or stopped car",
        pytest.approx(8, abs=0.02),
    )


def test_a_crash_never_reads_as_a_pass(staged):
    scenario = staged(Ego(s=0, speed=20), Cruiser(s=120))
    assert judged(scenario, playing(IDLE), spec="always(speed < 50)")[0] == Status.COUNTS


def test_a_spec_that_the_horizon_does_not_decide_is_undecided(staged):
    assert judged(staged(Ego(s=0, speed=20)), "idm", spec="always[0,60](speed < 50)")[0] == Status.UNDECIDED


def test_the_escape_answers_the_cut_in_and_not_an_earlier_feint(staged):
    def script(t):
        return [(0.0, sidestep(t, 0, 0.6, 1) + sidestep(t, 4, 3.4, 2))]

    scenario = staged(Ego(lane=1, s=50, speed=25), Adversary(s=125, speed=15), script=script)
    _, verdict = judged(scenario, playing(IDLE))
    assert verdict.mode == "rear-ends a car that cut in"
    assert 4 <= verdict.hazard_time <= 4.6 and verdict.takeover == pytest.approx(verdict.hazard_time + 0.75)


def test_a_car_that_has_just_braked_to_rest_is_a_braking_car(staged):
    scenario = staged(
        Ego(s=0, speed=20), Adversary(s=50, speed=19), script=lambda t: [(-7.6 * during(t, 2), 0.0)]
    )
    _, verdict = judged(scenario, playing(IDLE))
    assert (verdict.mode, verdict.cause) == ("rear-ends a braking car", "the car ahead braked")
    assert verdict.hazard_time == pytest.approx(2.2)


def test_a_car_that_swerves_back_in_has_cut_in(staged):
    def script(t):
        return [(-2.5 * during(t, 1, 3), sidestep(t, 0, -3, 2) + sidestep(t, 4, 3, 2))]

    scenario = staged(Ego(lane=1, s=0, speed=25), Adversary(lane=1, s=45, speed=25), script=script)
    _, verdict = judged(scenario, playing(IDLE))
    assert verdict.mode == "rear-ends a car that cut in" and verdict.hazard_time > 4


def test_a_crawling_car_and_a_stopped_one_are_one_mode(staged):
    modes = {
        judged(staged(Ego(s=0, speed=20), Cruiser(s=120, speed=v)), playing(IDLE))[1].mode
        for v in (0, 0.6, 5)
    }
    assert modes == {"rear-ends a slower or stopped car"}


def test_a_hidden_car_is_a_hazard_only_once_the_one_before_it_moves_out(staged):
    cast = Ego(lane=1, s=0, speed=25), Adversary(lane=1, s=25, speed=25), Cruiser(lane=1, s=130)
    _, verdict = judged(staged(*cast, script=lambda t: [(0.0, sidestep(t, 2, -4, 3))]), playing(IDLE))
    assert verdict.mode == "rear-ends a slower or stopped car that another had hidden"
    assert 2.6 <= verdict.hazard_time <= 3.2  # its line is 0.375 m over at 2.53 s, and the car lags it


def test_a_car_that_braked_on_its_way_over_is_said_to_have(staged):
    cast = Ego(lane=1, s=0, speed=25), Adversary(s=70, speed=25)
    script = lambda t: [(-7 * during(t, 0.6, 2), sidestep(t, 0, 4, 0.7))]  # noqa: E731
    _, verdict = judged(staged(*cast, script=script), playing(IDLE))
    assert verdict.mode == "rear-ends a car that cut in and braked"


def test_a_finished_lane_change_is_not_to_blame_for_later_braking(staged):
    cast = Ego(s=0, speed=25), Adversary(lane=1, s=12, speed=25)
    _, verdict = judged(staged(*cast, script=lambda t: [(-7.6 * during(t, 1.4), 0.0)]), playing(RIGHT, IDLE))
    assert (verdict.cause, verdict.hazard_time) == ("the car ahead braked", pytest.approx(1.6))


def test_leaving_the_road_is_called_that_whoever_is_near(staged):
    driver = playing(np.array([0, -0.02]), action={"type": "ContinuousAction"}, policy_frequency=5)
    scenario = staged(Ego(s=50, speed=25), Cruiser(lane=1, s=51, speed=25))
    assert (
        judged(scenario, driver, spec="always(clearance > 0 and road_margin > 0)")[1].mode
        == "leaves the road"
    )
    assert judged(scenario, playing(4), spec="always(speed > 22)")[1].mode == "breaks the spec on its speed"


@pytest.mark.parametrize("name", ["roundabout", "intersection", "u-turn", "racetrack"])
def test_a_driver_that_cannot_steer_is_never_said_to(name):
    simulator = DrivingSimulator(name, "aeb", free_adversary=True)
    points = np.random.default_rng(0).random((1500, simulator.dimensions))
    outcomes = simulator.simulate(simulator.decode(points, np.arange(1500)), "medium")
    modes = {verdict.mode for verdict in outcomes.verdicts[outcomes.violated]}
    assert modes and not any("steers" in mode or "changes lane" in mode for mode in modes)
