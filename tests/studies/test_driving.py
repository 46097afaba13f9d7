"""Whole studies on a driving scenario."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

import jfenv
from jfenv.formats.adversary import load_adversary
from jfenv.simulators.driving import DrivingSimulator
from tests.studies.boxes import outcome

PPO = {"scenario": "cut-in", "falsifier": "ppo", "budget": 160, "counterexamples": 1, "jobs": 1}


def weights(folder):
    return np.hstack([each.ravel() for each in load_adversary(folder, "cut-in").weights.values()])


def stopping_at(call, monkeypatch):
    """Counts the batches that an adversary plays, and presses Ctrl-C at one of them."""
    play, calls = DrivingSimulator.play, itertools.count()

    def counted(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return play(*arguments)

    monkeypatch.setattr(DrivingSimulator, "play", counted)
    return calls


def cruise(observation):
    return 1


@pytest.mark.parametrize(
    "driver", [{}, {"driver": cruise, "trained_on": "highway-fast-v0"}], ids=["idm", "code"]
)
def test_a_resumed_ppo_run_ends_as_an_unbroken_one(driver, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        whole = stopping_at(None, patch)
        unbroken = jfenv.falsify(**PPO, **driver, out=tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stopping_at(3, patch)
        jfenv.falsify(**PPO, **driver, out=tmp_path / "run")
    assert load_adversary(tmp_path / "run", "cut-in").header.episodes == 3 * 32
    after = stopping_at(None, monkeypatch)
    assert outcome(jfenv.falsify(**PPO, **driver, out=tmp_path / "run", resume=True)) == outcome(unbroken)
    assert np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "whole"))
    # A driver in Python is slow, so its batches come from the journal.
    assert next(after) == next(whole) - 3 * bool(driver)


def test_ppo_plays_on_a_cluster_with_the_same_result(monkeypatch):
    study = PPO | {"budget": 60, "counterexamples": 0}
    here = jfenv.falsify(**study)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        stopping_at(0, monkeypatch)  # in this process alone
        assert outcome(jfenv.falsify(**study, scheduler=cluster.scheduler_address)) == outcome(here)


def test_a_failure_that_highway_env_does_not_reproduce_is_left_out(tmp_path, monkeypatch):
    simulate, spared = DrivingSimulator.simulate, []

    def disagreeing(self, episodes, *arguments, **options):
        outcomes = simulate(self, episodes, *arguments, **options)
        if self.engine == "highway-env" and not spared:
            spared.append(int(episodes.seeds[0]))
            return replace(outcomes, status=0 * outcomes.status)
        return outcomes

    monkeypatch.setattr(DrivingSimulator, "simulate", disagreeing)
    jfenv.falsify(scenario="cut-in", driver="aeb", budget=150, counterexamples=2, jobs=1, out=tmp_path)
    result = jfenv.load(tmp_path)
    assert [failure.seed for failure in result.not_reproduced] == spared
    assert len(result.counterexamples) == 2 and result.distinct_failures == len(result.failures)
    assert spared[0] not in [case.seed for case in (*result.counterexamples, *result.failures)]
    assert result.rejected["highway-env did not reproduce it"] == 1
    assert "highway-env did not reproduce 1" in str(result)


def test_tuning_chooses_a_dynamic_model_under_the_cap_and_validates_it_elsewhere(tmp_path):
    result = jfenv.tune(scenario="cut-in", driver="aeb", budget=1500, out=tmp_path)
    assert result.fidelity.model == "dynamic" and result.fidelity_cost <= 0.25 and result.cost <= 1500
    own, other = result.tuning["validation"]
    assert (own["scenario"], other["scenario"], other["unseen_scenario"]) == ("cut-in", "cut-out", True)
    drawn = result.episodes.query("scenario == 'cut-in' and phase == 'validating' and status == 'counts'")
    assert own["recall"]["total"] == len(drawn) > 10 and own["recall"]["value"] > 0.7
    assert jfenv.simulate("cut-in", fidelity=tmp_path / "preset.json").fidelity == result.fidelity
