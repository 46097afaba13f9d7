"""Falsifiers keep adversaries to their parts. The envs and `simulate` do not."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import jfenv
from jfenv.simulators.driving import DrivingSimulator


def assert_in_part(simulator, episodes):
    """One unbroken move, one way, and no further than the part says; or none."""
    moves = simulator.setup("reference").moves(episodes)
    speeds = 3 * episodes.actions[:, :, 1::2].swapaxes(1, 2) * np.where(moves < 0, -1, 1)[..., None]
    assert (speeds >= 0).all() and (0.2 * speeds.sum(axis=2) <= np.abs(moves) + 1e-4).all()
    assert (np.diff((speeds > 0).astype(int), axis=2, prepend=0).clip(0).sum(axis=2) <= 1).all()
    stopped = (speeds > 0).any(axis=2) & (speeds[..., -1] == 0)
    assert 0.2 * speeds.sum(axis=2)[stopped] == pytest.approx(np.abs(moves)[stopped], abs=1e-4)


@pytest.mark.parametrize("name", jfenv.list_scenarios())
def test_any_actions_are_moved_into_the_part_and_the_script_is_left_alone(name):
    simulator, rng, seeds = DrivingSimulator(name), np.random.default_rng(0), np.arange(300)
    starts = simulator.actions.episodes({}, None, seeds)
    script = replace(starts, actions=simulator.setup("reference").scripted(starts))
    assert np.array_equal(simulator.actions.kept(script).actions, script.actions)
    wild = replace(starts, actions=rng.uniform(-1, 1, script.actions.shape))
    for episodes in (
        simulator.actions.kept(wild),
        simulator.decode(rng.random((300, simulator.dimensions)), seeds),
    ):
        assert_in_part(simulator, episodes)
        assert np.array_equal(simulator.actions.kept(episodes).actions, episodes.actions)
    assert np.array_equal(simulator.actions.kept(wild).actions[..., ::2], wild.actions[..., ::2])


@pytest.mark.parametrize("falsifier", ["search", "ppo"])
def test_in_every_failure_the_lead_holds_its_lane_and_a_cut_in_moves_one_way(falsifier):
    study = {"driver": "aeb", "falsifier": falsifier, "budget": 300, "counterexamples": 2, "jobs": 1}
    result = jfenv.falsify(scenario=["lead-brake", "cut-in"], **study)
    assert {failure.scenario for failure in result.failures} == {"lead-brake", "cut-in"}
    for case in (*result.failures, *result.counterexamples):
        episode = case.episode
        assert_in_part(DrivingSimulator(case.scenario), episode)
        traces = jfenv.simulate(
            case.scenario, episode.params, episode.actions, seed=episode.seeds, driver="aeb"
        )
        y = traces.states[0, : traces.length[0], 1, 1]
        assert (
            np.ptp(y) < 1e-6 if case.scenario == "lead-brake" else (np.maximum.accumulate(y) - y).max() < 0.4
        )
        assert case.verdict.escape.takeover >= case.verdict.hazard_time


def test_a_free_adversary_leaves_its_part():
    result = jfenv.falsify(
        scenario="lead-brake", driver="aeb", free_adversary=True, budget=150, counterexamples=0
    )
    assert any(np.any(failure.episode.actions[..., 1]) for failure in result.failures)


def test_a_trained_adversary_keeps_its_part_as_an_opponent(tmp_path):
    jfenv.falsify(scenario="lead-brake", falsifier="ppo", budget=60, counterexamples=0, out=tmp_path)
    env = gym.make("jfenv/LeadBrakeDrive-v0", adversary=str(tmp_path / "adversaries" / "lead-brake.npz"))
    env.reset(seed=0)
    env.step(1)
    actions = env.unwrapped.seat.engine.actions[0, :5]
    assert actions[:, 0].all() and not actions[:, 1].any()
