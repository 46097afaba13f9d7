import json

import numpy as np
import pytest
import torch

from jfenv.errors import InputError, RunError
from jfenv.tuning.candidates import Candidates
from jfenv.tuning.results import Tuning
from jfenv.tuning.tuner import Tuner
from tests.tuning.toys import charged, rated, spread, toy


def tuned(*simulators, rounds=10, n=80, **options):
    tuner = Tuner(simulators, **options)
    for simulator in simulators:
        tuner.add(spread(simulator, n))
    tuner.tune(rounds)
    return tuner


def bowl():
    def gap(params, fidelity, seed):
        error = np.hypot(fidelity["a"] - 0.3, fidelity["b"] - 0.7)
        return params["x"] + (0 if fidelity["hz"] == 100 else np.hypot(error, 1 / fidelity["hz"]))

    knobs = {"a": (0.0, 1.0), "b": (0.0, 1.0), "hz": [2, 5, 100]}
    return toy(gap, knobs=knobs, cost=lambda fidelity: fidelity["hz"])


def test_gp_ucb_finds_an_optimum_inside_the_box_and_keeps_under_the_cap():
    tuner = tuned(bowl(), rounds=25, n=2, loss="mse")
    assert min(trial.loss for trial in tuner.trials) <= 1.05 / 25
    assert tuner.recommend().fidelity == pytest.approx({"a": 0.3, "b": 0.7, "hz": 5}, abs=0.05)
    assert max(trial.cost for trial in tuner.trials) <= 0.25


def test_a_seed_gives_one_result_that_survives_json_and_no_global_state_moves():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, second, other = (tuned(bowl(), rounds=8, n=2, seed=seed).result() for seed in (1, 1, 2))
    assert first == second != other
    assert Tuning.model_validate(json.loads(json.dumps(first.as_dict(), allow_nan=False))) == first
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()


def test_the_cheapest_setting_that_recalls_is_recommended_and_the_front_is_ordered():
    tuner = tuned(simulator := rated(lambda hz: 0.1 / hz if hz >= 10 else 0.2))
    assert tuner.recommend().unproven
    tuner.validate([spread(simulator, 200)])
    result = tuner.result()
    assert result.recommendation.fidelity == {"hz": 10}
    assert result.recommendation.good_enough
    assert result.converged
    assert [result.trials[i].fidelity["hz"] for i in result.pareto] == [2, 10, 20]
    [view] = result.knobs
    assert view.values == [2, 5, 10, 20, 50, 100]
    assert view.loss[0] > view.loss[3]


@pytest.mark.parametrize(
    ("bias", "n", "words"), [(0.2, 80, "good enough"), (-1, 80, "good enough"), (0, 8, "recall is unknown")]
)
def test_it_says_when_nothing_under_the_cap_can_be_trusted(bias, n, words):
    advice = tuned(rated(lambda hz: bias), n=n).recommend()
    assert not advice.good_enough
    assert words in advice.reason


def test_a_scenario_gets_its_own_fidelity_where_that_pays():
    advice = tuned(rated(lambda hz: 0.001, "easy"), rated(lambda hz: 0.3 * (hz < 20), "hard")).recommend()
    assert advice.fidelity == {"hz": 20}
    assert advice.fidelities == {"easy": {"hz": 2}}


@pytest.mark.parametrize(("bias", "chosen"), [(0, 1.0), (0.1, 0.0)])
def test_a_free_knob_leaves_the_reference_for_a_clear_gain_but_not_for_luck(bias, chosen):
    def gap(params, fidelity, seed):
        luck = np.random.default_rng([seed, int(100 * fidelity["noise"])]).normal(0, 0.1)
        return params["x"] - 0.5 + (fidelity["hz"] < 100) * (luck + 3 * bias * fidelity["noise"])

    simulator = toy(gap, knobs={"hz": [5, 100], "noise": (0.0, 1.0)}, cost=lambda fidelity: fidelity["hz"])
    tuner = tuned(simulator, rounds=0)
    lucky = min((tuner.score({"hz": 5, "noise": n / 10}) for n in range(10, -1, -1)), key=lambda t: t.loss)
    assert lucky.fidelity["noise"] < 1
    assert tuner.recommend().fidelity["noise"] == pytest.approx(chosen, abs=0.35)


def test_earlier_fidelities_are_rescored_when_the_set_grows():
    simulator = rated(lambda hz: 1 / hz)
    sample, growing = spread(simulator), Tuner([simulator])
    growing.add(sample[:10])
    growing.tune(3)
    growing.add(sample[10:])
    assert growing.trials == tuned(simulator, rounds=3).trials


@pytest.mark.parametrize("allowance", [0, 0.3, 5, 13])
def test_every_episode_is_charged_and_no_allowance_is_exceeded(allowance):
    simulator = rated(lambda hz: 1 / hz)
    sample, tuner = spread(simulator), Tuner([simulator])
    tuner.add(sample[:20])
    simulator.calls.clear()
    tuner.tune(1)
    for call in (
        lambda: tuner.tune(5, allowance),
        lambda: tuner.add(sample, allowance),
        lambda: tuner.validate([sample], lambda: allowance),
    ):
        before = tuner.spent
        call()
        assert tuner.spent - before <= allowance + 1e-9
        assert tuner.spent == pytest.approx(charged(simulator))


def test_validation_measures_unseen_episodes_and_an_unseen_scenario():
    simulator = rated(lambda hz: 0)
    tuner = tuned(simulator)
    seen, unseen = tuner.validate([spread(simulator, 40), spread(rated(lambda hz: 0.25, "other"), 40)])
    assert (seen.recall.value, seen.unseen_scenario, seen.speedup) == (1, False, 50)
    assert (unseen.recall.value, unseen.precision.value, unseen.unseen_scenario) == (0.5, 1, True)
    assert unseen.effective_speedup.low < unseen.effective_speedup.value == 25
    assert unseen.reference_recall.value == 1


def test_a_recommendation_that_fails_validation_is_withdrawn():
    tuner = tuned(rated(lambda hz: 0))
    tuner.validate([spread(rated(lambda hz: 0.25))])
    assert not tuner.result().recommendation.good_enough


def test_validation_can_supply_the_evidence_that_tuning_lacked():
    simulator = rated(lambda hz: 0)
    tuner = tuned(simulator, n=8)
    tuner.validate([spread(simulator)])
    assert tuner.result().recommendation.good_enough


@pytest.mark.parametrize("loss", ["default", "mse"])
def test_a_fidelity_that_gives_errors_never_wins(loss):
    tuner = tuned(rated(lambda hz: np.nan if hz != 5 else 0.3), loss=loss, n=10)
    assert tuner.recommend().fidelity == {"hz": 5}
    json.dumps(tuner.result().as_dict(), allow_nan=False)


def test_bad_input_is_named():
    simulator = rated(lambda hz: 0)
    with pytest.raises(InputError, match=r"cheapest costs 0\.02"):
        Tuner([simulator], max_cost=0.01)
    with pytest.raises(InputError, match="no knobs"):
        Tuner([toy(lambda *_: 1)])
    with pytest.raises(InputError, match="lower `cost`"):
        Tuner([toy(lambda *_: 1, knobs={"hz": [5, 100]})])
    with pytest.raises(RunError, match="no fidelity was scored"):
        Tuner([simulator]).recommend()


def test_numbers_are_ordered_with_none_last_and_names_are_one_apart():
    space = Candidates([toy(lambda *_: 1, knobs={"radius": [None, 100, 25, 50], "model": ["a", "b", "c"]})])
    settings = [{"radius": radius, "model": "c"} for radius in (25, 50, 100, None)]
    assert space.distance(settings, settings[0]) == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert space.distance([settings[0] | {"model": model} for model in "abc"], settings[0]) == pytest.approx(
        [1, 1, 0]
    )
