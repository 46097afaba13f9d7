import itertools
from pathlib import Path

import numpy as np
import pytest

import jfenv
from jfenv.scenarios import Adversary, Ego
from jfenv.simulators.driving import DrivingSimulator

OWN = """
from jfenv.scenarios import Adversary, Ego, Parameter, Scenario, during

tailgate = Scenario(
    name="tailgate",
    parameters={"gap": Parameter(10, 60, "m"), "speed": (15, 30)},
    constraints=["gap > speed"],
    cast=lambda p, lanes, draws: [Adversary(s=55 + p["gap"], speed=p["speed"]), Ego(s=50, speed=p["speed"])],
    script=lambda p, t: [(-5 * during(t, 1), 0.0)],
)
"""


@pytest.mark.parametrize("lanes", [2, 3, 4])
@pytest.mark.parametrize("name", jfenv.list_scenarios())
def test_every_corner_and_sample_of_the_box_is_a_legal_start(name, lanes):
    scenario = jfenv.get_scenario(name)
    corners = np.array(list(itertools.product(*(p[:2] for p in scenario.parameters.values()))))
    inside = scenario.sample(200, seed=0)
    params = {key: np.concatenate([corners[:, k], inside[key]]) for k, key in enumerate(inside)}
    world = {"trained_on": "highway-fast-v0", "env_config": {"lanes_count": lanes}}
    traces = jfenv.simulate(name, params, fidelity="low", **world)
    assert traces.signal("clearance")[:, 0].min() >= 1
    assert traces.signal("road_margin")[:, 0].min() >= 0.99
    assert not np.isnan(traces.states[:, :3]).any()  # nobody touches anybody at once


def test_samples_are_in_range_and_fixed_by_their_seed():
    scenario = jfenv.get_scenario("cut-in")
    first, again, other = (scenario.sample(500, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_equal(first, again)
    assert not set(first["gap"]) & set(other["gap"])
    assert 5 <= first["gap"].min() < 6 < 79 < first["gap"].max() <= 80


def test_ranges_can_be_overridden_fixed_and_constrained():
    scenario = (
        jfenv.get_scenario("cut-in")
        .with_parameters({"gap": (30, 90), "speed": 25})
        .constrained(["gap > 8 * slower"])
    )
    params = scenario.sample(200, seed=0)
    assert set(params["speed"]) == {25}
    assert params["gap"].max() > 80
    assert (params["gap"] > 8 * params["slower"]).all()
    assert DrivingSimulator(scenario, control_points=0).dimensions == len(scenario.parameters) - 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.with_parameters({"gap": (np.nan, 3)}), "finite number"),
        (lambda s: s.with_parameters({"gap": (9, 3)}), "above its high end"),
        (lambda s: s.with_parameters({"gaps": 3}), "did you mean 'gap'"),
        (lambda s: s.constrained(["gapp > 3"]), "'gap'"),
        (lambda s: s.constrained(["gap > 300"]).sample(50), "almost no parameters"),
    ],
)
def test_bad_ranges_and_constraints_are_refused(change, message):
    with pytest.raises(jfenv.InputError, match=message):
        change(jfenv.get_scenario("cut-in"))


def test_a_users_scenario_is_one_short_file(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    traces = jfenv.simulate(f"{tmp_path}/mine.py:tailgate", {"gap": 40, "speed": 20}, fidelity="low")
    assert traces.roles == ["driver", "adversary"]
    assert traces.states[0, 10, 1, 3] == pytest.approx(15)


@pytest.mark.parametrize(
    ("cast", "message"),
    [
        ([Adversary(s=0)], "exactly one Ego"),
        ([Ego(s=0, lane=7)], "a lane that its road does not have"),
        ([Ego(s=0, road=("x", "y"))], "there is no road"),
        ([Ego(s=0, destination="x")], "there is no node"),
        ([Ego(s=0, speed=-1)], "negative speed"),
        ([Ego(s="far")], "the cast of staged raised ValueError"),
    ],
)
def test_a_fault_in_a_users_cast_is_named(staged, cast, message):
    with pytest.raises(jfenv.InputError, match=message):
        jfenv.simulate(staged(*cast))


@pytest.mark.parametrize("name", jfenv.list_scenarios())
def test_the_manual_has_each_parameters_range(name):
    manual = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text()
    section = manual.split(f"### {name}\n")[1].split("###")[0]
    for key, p in jfenv.get_scenario(name).parameters.items():
        assert f"| `{key}` | {p.low:g} to {p.high:g} {p.unit} | {p.meaning} |" in section
