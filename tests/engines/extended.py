"""What test_extending.py runs in its copy of the package, which has two more knobs and one more model."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import jfenv
from jfenv.core.rate import Rate
from jfenv.engines.fidelity import parse_fidelity
from jfenv.report import words
from jfenv.report.plots import plot_tuning
from jfenv.simulators.driving import DrivingSimulator

PLAIN = {"hz": 10, "model": "kinematic", "noise": 0}
ENGINES = ("compiled", "highway-env")
each_toy = pytest.mark.parametrize("toy", [{"sight": 20}, {"sluggish": 0.5}, {"model": "drag"}], ids=str)


def observations(env, action, steps=5):
    return np.array([env.reset(seed=0)[0], *(env.step(action)[0] for _ in range(steps))])


def differ(first, second):
    return not np.allclose(first, second, atol=1e-3, equal_nan=True)


def test_a_fidelity_has_them():
    assert str(jfenv.Fidelity()) == "100 Hz dynamic, noise 1"
    assert str(jfenv.Fidelity(model="drag", sight=20)) == "100 Hz drag, noise 1, sight 20 m"
    with pytest.raises(jfenv.InputError, match="sight must be a positive number"):
        jfenv.Fidelity(sight=-1)
    listed = subprocess.check_output([sys.executable, "-m", "jfenv", "list"], text=True)
    assert "range of the sensor (m)" in listed and "slowed by the air" in listed


@each_toy
@pytest.mark.parametrize("model", ["kinematic", "dynamic"])
def test_simulate_on_both_engines(toy, model):
    def states(knobs, engine):
        return jfenv.simulate("lead-brake", fidelity=PLAIN | {"model": model} | knobs, engine=engine).states

    ours, theirs = (states(toy, engine) for engine in ENGINES)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert differ(ours, states({}, "compiled"))


@each_toy
@pytest.mark.parametrize(
    ("name", "options", "action"),
    [
        ("LeadBrake", {}, [-0.5, 0.0]),
        ("LeadBrakeDrive", {}, 4),
        ("LeadBrakeDrive", {"env_config": {"action": {"type": "ContinuousAction"}}}, [-0.5, 0.01]),
    ],
)
def test_both_seats_on_both_engines(toy, name, options, action):
    def seen(knobs, engine):
        env = gym.make(f"jfenv/{name}-v0", fidelity=PLAIN | knobs, engine=engine, **options)
        return observations(env, action)

    ours, theirs = (seen(toy, engine) for engine in ENGINES)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert differ(ours, seen({}, "compiled"))


def test_a_held_action_is_not_amended_twice():
    config = {"action": {"type": "ContinuousAction"}}
    env = gym.make("jfenv/LeadBrakeDrive-v0", fidelity={"sluggish": 0.5}, env_config=config)
    speed = env.reset(seed=0)[1]["speed"]
    lost = speed - env.step([-1, 0])[4]["speed"]  # in 1 s of asking for 5 m/s²
    assert lost == pytest.approx(5 * (1 - 0.5 * (1 - np.exp(-2))), abs=0.05)


@each_toy
def test_with_fidelity(toy):
    stock = (gym.make("highway-fast-v0", config={"vehicles_count": 4}) for _ in range(2))
    plain, changed = map(jfenv.with_fidelity, stock, (PLAIN, PLAIN | toy))
    assert differ(observations(plain, 4, 2), observations(changed, 4, 2))


@pytest.mark.parametrize(
    ("name", "config", "fidelity", "message"),
    [
        ("parking-v0", {}, "sluggish=1", "sluggish moves cars along lanes"),
        ("parking-v0", {}, "model=drag", "model=drag moves cars along lanes"),
        ("highway-fast-v0", {"controlled_vehicles": 2}, "sight=20", "sight acts on one driver's sensor"),
    ],
)
def test_with_fidelity_refuses_what_it_cannot_apply(name, config, fidelity, message):
    with pytest.raises(jfenv.InputError, match=message):
        jfenv.with_fidelity(gym.make(name, config=config), fidelity)


@each_toy
def test_they_have_a_cost(toy):
    simulator = DrivingSimulator("cut-in")
    assert simulator.cost(PLAIN | toy) > simulator.cost(PLAIN)


def test_tuning_tries_and_plots_them():
    tuning = jfenv.tune(scenario="cut-in", budget=300).tuning
    tried = {view["knob"]: view["values"] for view in tuning["knobs"]}
    assert "drag" in tried["model"] and 20 in tried["sight"] and max(tried["sluggish"]) == 1
    assert "range of the sensor (m)" in [axes.get_xlabel() for axes in plot_tuning(tuning).axes]


def test_what_was_saved_before_them_takes_their_defaults():
    tuned = jfenv.load("released/preset")
    assert (tuned.fidelity.sight, tuned.fidelity.sluggish) == (None, 0)
    assert parse_fidelity("released/preset/preset.json") == tuned.fidelity
    check = tuned.tuning.validation[0].model_copy(update={"recall": Rate.of(1, 2), "unseen_scenario": False})
    measured = tuned.model_copy(update={"tuning": tuned.tuning.model_copy(update={"validation": [check]})})
    assert words.recall(measured).total == 2
    assert jfenv.replay("released/breach/counterexamples/0001.json").reproduced
