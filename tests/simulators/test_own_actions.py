import itertools
from dataclasses import replace

import numpy as np
import pytest

import jfenv
from jfenv.drivers.load import load_driver
from jfenv.falsifiers.asktell import uniform_episodes
from jfenv.scenarios import Cruiser, Ego
from jfenv.simulators.driving import DrivingSimulator


def idle(observation):
    return 1


def explained(simulator, episodes, allowance=np.inf):
    outcomes = simulator.simulate(episodes, "reference")
    crashes = outcomes.blamed
    return episodes[crashes], simulator.explain(episodes[crashes], outcomes[crashes], allowance)


def test_it_finds_a_way_out_that_takes_several_different_actions(staged):
    """Both lanes are blocked at first. It must drop back behind the neighbour before it changes lane."""
    cast = Ego(s=0, speed=25), Cruiser(s=75, speed=12), Cruiser(lane=1, s=0, speed=25)
    simulator = DrivingSimulator(staged(*cast), load_driver(idle, "highway-fast-v0", {"lanes_count": 2}))
    _, told = explained(simulator, simulator.actions.episodes({}, None, 0))
    assert told.verdicts[0].policy_could_escape
    assert told.verdicts[0].own_escape.startswith("SLOWER from 2 s, then LANE_RIGHT at")


def test_it_agrees_with_trying_every_sequence():
    driver = load_driver(idle, "highway-fast-v0", {"lanes_count": 2})
    simulator = DrivingSimulator("cut-in", driver)
    episodes, told = explained(simulator, uniform_episodes(simulator, 60, np.random.default_rng(0)))
    short = [row for row, v in enumerate(told.verdicts) if v.time - v.takeover < 2.5][:12]
    assert {told.verdicts[row].policy_could_escape for row in short} == {True, False}
    for row in short:
        verdict, plans = told.verdicts[row], iter(itertools.product(range(5), repeat=4))

        class Planned:
            def __init__(self, first=int(np.ceil(verdict.takeover)), plans=plans):  # noqa: B008
                self.actions = itertools.chain([1] * first, next(plans, ()), itertools.repeat(4))

            def __call__(self, observation):
                return next(self.actions)

        each = simulator.replace(driver=load_driver(Planned, "highway-fast-v0", {"lanes_count": 2}))
        traces = each.trace(episodes[np.full(5**4, row)], "high")
        clear = ~traces.contact | (traces.time[traces.length - 1] > verdict.time + 3)
        assert clear.any() == verdict.policy_could_escape


@pytest.mark.parametrize("allowance", [0, 3, 12])
def test_what_the_allowance_does_not_cover_is_left_unsaid(allowance):
    simulator = DrivingSimulator("lead-brake", load_driver(idle, "highway-fast-v0"))
    _, told = explained(simulator, uniform_episodes(simulator, 40, np.random.default_rng(0)), allowance)
    assert (told.cost - 1).sum() <= allowance
    assert None in [verdict.policy_could_escape for verdict in told.verdicts]


def test_continuous_actions_are_held_to_their_own_range(staged):
    scenario, could = staged(Ego(s=0, speed=25), Cruiser(s=100, speed=5)), []
    for braking in (1, 5):
        action = {"type": "ContinuousAction", "lateral": False, "acceleration_range": [-braking, braking]}
        driver = load_driver(lambda seen: np.zeros(1), "highway-fast-v0", {"action": action})
        simulator = DrivingSimulator(replace(scenario), driver)
        could.append(
            explained(simulator, simulator.actions.episodes({}, None, 0))[1].verdicts[0].policy_could_escape
        )
    assert could == [False, True]


def test_each_mode_is_split_by_what_was_found():
    result = jfenv.falsify(
        scenario="cut-in", driver=idle, trained_on="highway-fast-v0", budget=400, counterexamples=0
    )
    for mode in result.modes:
        told = [f.verdict.policy_could_escape for f in result.failures if f.mode == mode.mode]
        assert (mode.could_avoid, mode.action_space) == (told.count(True), told.count(False))
    assert sum(mode.could_avoid for mode in result.modes) > 5 and result.cost <= 400
