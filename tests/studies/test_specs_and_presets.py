import json

import gymnasium as gym
import numpy as np
import pytest

import jfenv
from jfenv.cli import invoke
from jfenv.core.rate import Rate
from tests.studies import boxes

NEAR, SOFT = "always(ttc > 2)", "always(acceleration > -50)"


@pytest.mark.parametrize("specs", [[NEAR, SOFT], [SOFT, NEAR], {"comfort": SOFT, "distance": NEAR}])
def test_each_of_several_specs_is_judged_and_the_broken_one_is_named(specs, tmp_path):
    study = {"scenario": "cut-in", "driver": "aeb", "budget": 60, "counterexamples": 1}
    result = jfenv.falsify(spec=specs, out=tmp_path, **study)
    name = "distance" if isinstance(specs, dict) else NEAR
    assert result.failures and all(f"breaks the spec '{name}'" in case.mode for case in result.failures)
    assert jfenv.replay(tmp_path / result.counterexamples[0].file).reproduced


def test_the_first_spec_on_the_command_line_is_not_dropped(tmp_path, capsys):
    words = ["falsify", "--scenario", f"{boxes.__file__}:plain", "--budget", "30", "--falsifier", "random"]
    words += ["--spec", boxes.SPEC, "--spec", "always(gap < 99)", "--out", str(tmp_path), "--json"]
    assert invoke([*words, "--fail-on-violation"]) == 1
    assert json.loads(capsys.readouterr().out)["modes"][0]["mode"] == f"violates the spec '{boxes.SPEC}'"


def preset(tmp_path, **more):
    path = tmp_path / "preset.json"
    path.write_text(json.dumps({"fidelity": {"hz": 20}, "fidelities": {"cut-in": {"hz": 10}}} | more))
    return str(path)


@pytest.mark.parametrize(("scenario", "env", "hz"), [("cut-in", "CutIn", 10), ("cut-out", "CutOut", 20)])
def test_a_preset_gives_one_fidelity_everywhere(tmp_path, scenario, env, hz):
    path = preset(tmp_path)
    assert jfenv.falsify(scenario=scenario, fidelity=path, budget=5, counterexamples=0).fidelity.hz == hz
    assert jfenv.simulate(scenario, fidelity=path).time[1] == pytest.approx(1 / hz)
    for seat in ("", "Drive"):
        made = (
            gym.make(f"jfenv/{env}{seat}-v0", fidelity=path),
            gym.make(f"jfenv/{env}{seat}-v0", fidelity={"hz": hz}),
        )
        seen = [
            [e.reset(seed=0), *(e.step(np.ones(e.action_space.shape, int)) for _ in range(2))][-1][0]
            for e in made
        ]
        assert np.array_equal(*seen)
    [row] = jfenv.compare(scenario=["cut-in", "cut-out"], fidelity=path, budget=60).rows
    assert row.scenarios[scenario].fidelity["hz"] == hz


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [({"fidelities": {"cutin": {"hz": 5}}}, "'cut-in'"), ({"fidelites": {}}, "'fidelities'")],
)
def test_a_mistyped_preset_is_refused(tmp_path, mistake, hint):
    path = preset(tmp_path, **mistake)
    for call in (
        lambda: jfenv.falsify(scenario="cut-in", fidelity=path),
        lambda: gym.make("jfenv/CutIn-v0", fidelity=path),
    ):
        with pytest.raises(jfenv.InputError, match=f"did you mean {hint}"):
            call()


def test_the_joint_loop_may_try_the_reference_itself():
    result = jfenv.run(scenario="cut-in", max_cost=1, budget=150, rounds=3, counterexamples=0)
    assert result.tuning["trials"][0]["cost"] == 1 and result.cost <= 150


def test_recall_is_measured_on_uniform_failures_and_not_on_deep_ones():
    """The cheap fidelity misses the shallower half of the failures, which a search soon leaves behind."""

    def simulate(params, fidelity, seed):
        return {"margin": params["x"] - 0.2 + 0.1 * (fidelity["hz"] < 100)}

    box = jfenv.BlackBox(
        simulate, {"x": (0, 1)}, knobs={"hz": [5, 100]}, cost=lambda fidelity: fidelity["hz"]
    )
    tuned, compared = [], []
    for seed in range(5):
        study = {"spec": "margin > 0", "budget": 600, "seed": seed}
        tuned += [Rate(**check["recall"]) for check in jfenv.tune(box, **study).tuning["validation"]]
        compared += [row.recall for row in jfenv.compare(box, fidelity={"hz": 5}, **study).rows]
    for recall in map(Rate.pooled, (tuned, compared)):
        assert 0.4 < recall.low < 0.5 < recall.high < 0.6


def test_a_spec_without_always_is_refused():
    with pytest.raises(jfenv.InputError, match="`always` is missing"):
        jfenv.falsify(scenario="cut-in", spec="ttc > 1")
