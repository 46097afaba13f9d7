"""What is given to an env takes effect or is refused."""

import gymnasium as gym
import numpy as np
import pytest

import jfenv

SEATS = ["jfenv/CutIn-v0", "jfenv/CutInDrive-v0"]
STEERING = {"env_config": {"action": {"type": "ContinuousAction"}}}


def batches(name, n, **options):
    return gym.make_vec(name, n, fidelity="low", **options), jfenv.make_sb3_env(name, n, **options)


@pytest.mark.parametrize(
    ("name", "options", "actions"),
    [
        ("CutIn", {}, np.zeros((2, 4))),
        ("CutIn", {}, np.zeros(8)),
        ("CutIn", {}, np.zeros(2)),
        ("CutIn", {}, [[0, 0], [0], [0, 0], [0, 0]]),
        ("CutInDrive", {}, np.ones((2, 2), int)),
        ("CutInDrive", {}, 1),
        ("CutInDrive", STEERING, np.zeros((2, 4))),
    ],
)
def test_a_batch_refuses_actions_of_another_shape(name, options, actions):
    for env in batches(f"jfenv/{name}-v0", 4, **options):
        env.reset()
        with pytest.raises(jfenv.InputError, match=r"shape \(4,"):
            env.step(actions)


def test_one_env_refuses_a_matrix_but_takes_a_batch_of_one():
    env = gym.make("jfenv/Highway-v0", disable_env_checker=True)
    env.reset(seed=0)
    with pytest.raises(jfenv.InputError, match=r"shape \(4,\)"):
        env.step(np.zeros((2, 2)))
    action = np.array([-1, 0.5, 1, 0])
    nested = env.step(action[None])[0]
    env.reset(seed=0)
    np.testing.assert_array_equal(nested, env.step(action)[0])


@pytest.mark.parametrize(
    ("config", "action"),
    [({}, [1, 1]), ({}, np.eye(5)[1]), ({}, (1, None)), (STEERING, 0.5), (STEERING, np.zeros((2, 2)))],
)
def test_a_drivers_action_of_another_shape_stops_the_run(config, action):
    with pytest.raises(jfenv.errors.DriverError, match="but an action is"):
        jfenv.simulate("cut-in", driver=lambda seen: action, trained_on="highway-fast-v0", **config)


@pytest.mark.parametrize("name", SEATS)
@pytest.mark.parametrize("option", ["env_config", "config", "fidelity", "spec", "render_mode"])
def test_an_option_cannot_be_set_once_the_env_is_made(name, option):
    (vector, sb3), single = batches(name, 2), gym.make(name)
    separate = gym.make_vec(name, 2, vectorization_mode="sync")
    changes = [lambda *given, env=env: setattr(env, *given) for env in (single.unwrapped, vector, sb3)]
    changes += [sb3.set_attr] + ([] if option == "spec" else [single.unwrapped.set_wrapper_attr])
    changes += [] if option in ("spec", "render_mode") else [single.set_wrapper_attr, separate.set_attr]
    for change in changes:
        with pytest.raises(jfenv.InputError, match=f"{option} cannot be set"):
            change(option, "high")


def test_the_sb3_adapter_has_no_envs_to_configure():
    env = jfenv.make_sb3_env("jfenv/HighwayDrive-v0", 2)
    with pytest.raises(jfenv.InputError, match="difficulty cannot be set"):
        env.set_attr("difficulty", 3, indices=[0])
    with pytest.raises(AttributeError, match="no separate envs"):
        env.env_method("configure", {"lanes_count": 2})
    assert not env.has_attr("difficulty")


def test_a_reset_mask_is_a_boolean_for_each_env():
    env = gym.make_vec("jfenv/CutIn-v0", 3)
    before = env.reset(seed=0)[0]
    after = env.reset(options={"reset_mask": np.array([True, False, True])})[0]
    assert (before != after).any(axis=1).tolist() == [True, False, True]
    for mask in ([1, 0, 1], [True, False]):
        with pytest.raises(jfenv.InputError, match="3 booleans"):
            env.reset(options={"reset_mask": mask})
