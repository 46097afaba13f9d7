import json
import math

import numpy as np
import pytest

import jfenv
from jfenv.core import Space, squash
from jfenv.errors import InputError
from jfenv.tuning.analysis.constants import lipschitz, nudged, sweep
from jfenv.tuning.analysis.convergence import curve, regret, stalled
from jfenv.tuning.analysis.results import Analysis
from jfenv.tuning.analysis.sample_size import samples_needed
from jfenv.tuning.analysis.stability import survival
from jfenv.tuning.samples import Sample
from tests.studies.boxes import SPEC, Counting, box
from tests.tuning.toys import at, charged, spread, toy


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("gap", "constant"),
    [(lambda p: 3 * p["x"] + 0.4 * p["y"], 5), (lambda p: np.sin(7 * p["x"]), 7), (lambda p: 1, 0)],
)
def test_the_lipschitz_estimate_approaches_the_constant_from_below(gap, constant, rng):
    simulator = toy(lambda params, *_: gap(params), parameters={"x": (0, 1), "y": (0, 10), "fixed": 3})
    found = lipschitz(
        Sample.of(simulator, at(simulator, rng.random((100, 2)))), {}, 1500, rng
    ).robustness.constant
    assert 0.95 * constant <= found <= constant + 1e-9
    assert charged(simulator) <= 1500 + 100  # and the sample itself


def test_the_losss_lipschitz_constant(rng):
    # The reference holds 0 and the cheap trace x, so the loss is x², whose slope reaches 2.
    simulator = toy(
        lambda params, fidelity, seed: params["x"] * (1 - fidelity["fine"]), knobs={"fine": [0, 1]}
    )
    found = lipschitz(
        Sample.of(simulator, at(simulator, rng.random(100))), {"fine": 0}, 800, rng
    ).loss.constant
    assert 1.9 < found <= 2


def test_the_constant_c_and_the_sensitivity_of_each_knob():
    def gap(params, fidelity, seed):
        return (
            params["x"] * 3 * fidelity["a"] - 0.1 * fidelity["b"] ** 2 + 0.5 * (fidelity["model"] == "fine")
        )

    simulator = toy(gap, knobs={"a": (0.0, 1.0), "b": (0.0, 2.0), "model": ["rough", "fine"]})
    fidelity = {"a": 0.4, "b": 1.2, "model": "rough"}
    constant, (a, b, model) = sweep(Sample.of(simulator, at(simulator, [0.5, 1.0])), 1, fidelity, 100)
    assert (a.slope, b.slope, model.slope) == pytest.approx((1.5, -0.24, 0.5))
    assert (a.unit, model.unit) == ("unit", "step")
    assert 3 <= constant.constant + 1e-9 <= np.linalg.norm([3, 0.8, 0.5])


def test_s_is_the_total_derivative_though_the_worst_case_moves_with_the_fidelity():
    # e*(f) = f, so rho(e*(f); f) = f² and S(f) = 2f.
    simulator = toy(lambda p, f, seed: (p["x"] - f["a"]) ** 2 + f["a"] ** 2, knobs={"a": (0.0, 1.0)})
    _, [a] = sweep(Sample.of(simulator, at(simulator, [0.3])), 1, {"a": 0.3}, 100)
    assert a.slope == pytest.approx(0.6)


@pytest.mark.parametrize(("epsilon", "delta", "bound"), [(0.1, 0.05, 1), (0.5, 0.2, 3), (0.05, 0.01, 1)])
def test_eq_15_covers_the_worst_distribution_and_is_not_far_from_tight(epsilon, delta, bound, rng):
    def misses(n):
        means = bound * (2 * rng.binomial(n, 0.5, 20_000) / n - 1)
        return (np.abs(means) > epsilon).mean()

    n = samples_needed(epsilon, delta, bound)
    assert misses(n) <= delta < misses(n // 4)


def test_eq_15s_value_and_domain():
    assert samples_needed(0.05, 0.05) == 2952
    for epsilon, delta in [(0, 0.1), (0.1, 1), (np.nan, 0.1)]:
        with pytest.raises(InputError, match="epsilon"):
            samples_needed(epsilon, delta)


def test_regret_and_its_exponent():
    instant = np.diff(np.sqrt(np.arange(41)))
    measured = regret(list(2 + instant), grid=[2, 5])
    assert measured.cumulative[-1] == pytest.approx(np.sqrt(40))
    assert measured.exponent == pytest.approx(0.5)
    assert regret([3, 1, 2]).simple == [2, 0, 0]


def test_convergence():
    assert stalled([5, 1, 1, 0.999], patience=2)
    assert not stalled([5, 1, 1, 0.9], patience=2)
    assert not stalled([1, 1], patience=2)
    found = curve(np.arange(6), np.array([3, 4, 2, 2, 5, 6]), patience=3)
    assert (found.spent, found.best, found.converged) == ([0, 2, 5], [3, 2, 2], True)


def test_survival_tells_a_solid_failure_from_a_lucky_one_and_a_narrow_one(rng):
    def gap(params, fidelity, seed):
        x = params["x"]
        return (
            -1 if x < 0.2 else np.random.default_rng(seed).random() - 0.5 if x < 0.6 else abs(x - 0.8) - 1e-4
        )

    simulator = toy(gap)
    solid, lucky, narrow = survival(spread(simulator, 1), at(simulator, [0.1, 0.4, 0.8]), 240, rng)
    assert solid.fresh_noise.value == solid.small_changes.value == narrow.fresh_noise.value == 1
    assert 0.25 < lucky.fresh_noise.value < 0.75
    assert narrow.small_changes.value < 0.1


def test_nudges_keep_to_the_constraints(rng):
    simulator = toy(lambda *_: 1)
    simulator.space = Space({"x": (0, 1)}, lambda values: values["x"] <= 0.5)
    moved, distance = nudged(simulator, at(simulator, [0.5] * 50), 0.1, rng)
    assert distance == pytest.approx(0.5 - moved.params["x"])
    assert distance.mean() > 0.05


@pytest.mark.parametrize("budget", [25, 400])
def test_a_whole_analysis_keeps_to_its_budget_and_survives_json(budget):
    counting = Counting()
    run = jfenv.run(box(counting, knobs=True), spec=SPEC, budget=80, rounds=3, falsifier="cem")
    counting.calls.clear()
    result = jfenv.analyze(run, budget=budget, scenario=box(counting, knobs=True))
    assert result.cost == pytest.approx(counting.cost)
    assert result.cost <= budget
    assert result.sample_size.total == 2952 * 3 * math.ceil(run.scenarios["black-box"].batches / 3)
    assert len(result.stability.fidelities) == (5 if budget > 100 else 0)
    lowest = run.episodes.query("phase == 'search'").robustness.min()
    assert result.convergence.inner["black-box"].best[-1] == pytest.approx(squash(lowest))
    assert (
        Analysis.model_validate(json.loads(json.dumps(result.as_dict(), allow_nan=False))).as_dict()
        == result.as_dict()
    )
    with pytest.raises(InputError, match="at least 25"):
        jfenv.analyze(run, budget=3, scenario=box(counting, knobs=True))
