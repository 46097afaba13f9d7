import copy

import gymnasium as gym
import numpy as np
import pytest
from highway_env.envs.highway_env import HighwayEnvFast

import jfenv
from jfenv.scenarios.stock import idm_constants_kept

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
FEW = {"vehicles_count": 4}


@pytest.fixture(autouse=True)
def _stock_leaks_undone():
    with idm_constants_kept():
        yield


def positions(env):
    return np.array([vehicle.position for vehicle in env.unwrapped.road.vehicles])


def run(env, actions, seed=0):
    env.reset(seed=seed)
    return [(*env.step(action)[:4], positions(env)) for action in actions]


@pytest.mark.parametrize("name", ["highway-fast-v0", "intersection-v0", "parking-v0"])
def test_at_stocks_own_fidelity_it_is_the_stock_env(name):
    stock = gym.make(name)
    stock.action_space.seed(0)
    actions = [stock.action_space.sample() for _ in range(3)]
    own = {"hz": stock.unwrapped.config["simulation_frequency"], "model": "kinematic", "noise": 0}
    np.testing.assert_equal(run(jfenv.with_fidelity(gym.make(name), own), actions), run(stock, actions))


@pytest.mark.parametrize("knob", [{"hz": 20}, {"model": "dynamic"}, {"model": "point-mass"}, {"radius": 30}])
def test_each_knob_changes_the_motion_but_not_the_start_or_the_time(knob):
    base = {"hz": 5, "model": "kinematic", "noise": 0}
    envs = [jfenv.with_fidelity(gym.make("highway-fast-v0", config=FEW), f) for f in (base, base | knob)]
    np.testing.assert_array_equal(*(env.reset(seed=1)[0] for env in envs))
    first, second = (run(env, [2, 0], seed=1)[-1][-1] for env in envs)
    assert 0.01 < np.abs(first - second).max() < 8


def test_noise_changes_what_is_seen_and_not_the_traffic():
    quiet, noisy, again = (
        run(jfenv.with_fidelity(gym.make("intersection-v0"), {"hz": 5, "noise": noise}), [1, 1])[-1]
        for noise in (0, 1, 1)
    )
    np.testing.assert_equal(noisy, again)
    np.testing.assert_array_equal(quiet[-1], noisy[-1])
    np.testing.assert_array_equal(quiet[0][0], noisy[0][0])
    assert not np.array_equal(quiet[0][1], noisy[0][1])


def test_a_car_can_still_reverse_and_steer_into_a_parking_space():
    env = jfenv.with_fidelity(gym.make("parking-v0"), "high")
    env.reset(seed=0)
    heading = env.unwrapped.vehicle.heading
    for _ in range(4):
        env.step(np.array([-1, 1], np.float32))
    assert env.unwrapped.vehicle.speed == pytest.approx(-4)
    assert 0.1 < abs(env.unwrapped.vehicle.heading - heading) < 0.5


def test_lane_keeping_covers_the_same_ground_at_a_finer_rate():
    actions = [np.array([0.05], np.float32)] * 10
    fine, stock = (
        run(jfenv.with_fidelity(gym.make("lane-keeping-v0"), "reference"), actions),
        run(gym.make("lane-keeping-v0"), actions),
    )
    np.testing.assert_allclose(fine[-1][-1], stock[-1][-1], atol=0.05)


def test_a_users_subclass_keeps_its_reward_and_can_be_copied():
    class Mine(HighwayEnvFast):
        def _reward(self, action):
            return 7.0

    env = jfenv.with_fidelity(Mine(FEW), "medium")
    assert run(env, [1])[0][1] == 7
    assert isinstance(env.unwrapped, Mine)
    np.testing.assert_array_equal(copy.deepcopy(env.unwrapped).step(2)[0], env.step(2)[0])


@pytest.mark.parametrize(
    ("name", "fidelity", "message"),
    [
        ("parking-v0", "model=point-mass", "along lanes"),
        ("parking-v0", "radius=50", "along lanes"),
        ("parking-v0", "hz=12", "use 10 or 15"),
        ("lane-keeping-v0", "low", "cannot take model=kinematic"),
        ("CartPole-v1", "low", "takes a highway-env env"),
    ],
)
def test_a_knob_that_cannot_apply_is_refused(name, fidelity, message):
    with pytest.raises(jfenv.InputError, match=message):
        jfenv.with_fidelity(gym.make(name), fidelity)


@pytest.mark.parametrize("through", ["options", "configure"])
@pytest.mark.parametrize(
    ("rates", "hz"),
    [
        ({"policy_frequency": 10}, 10),
        ({"policy_frequency": 2}, 6),
        ({"policy_frequency": 0.2}, 5),
        ({"policy_frequency": 10, "simulation_frequency": 30}, 30),
    ],
)
def test_a_step_covers_its_time_after_the_rates_are_reconfigured(rates, hz, through):
    env = jfenv.with_fidelity(gym.make("highway-fast-v0", config={"vehicles_count": 0}), "low")
    if through == "configure":
        env.unwrapped.configure(rates)
    for options in ({"config": rates} if through == "options" else None, None):
        env.reset(seed=0, options=options)
        before = positions(env)[0, 0]
        env.step(1)
        assert positions(env)[0, 0] - before == pytest.approx(25 / rates["policy_frequency"])
        assert env.fidelity.hz == hz


def test_rates_that_cannot_apply_are_refused():
    def made(fidelity):
        env = jfenv.with_fidelity(gym.make("highway-fast-v0", config=FEW), fidelity)
        env.reset(seed=0)
        return env

    with pytest.raises(jfenv.InputError, match="use 10 or 20"):
        made("hz=15").reset(options={"config": {"policy_frequency": 10}})
    with pytest.raises(jfenv.InputError, match="hz=5 must be a multiple of 10"):
        made("low").reset(options={"config": {"policy_frequency": 10, "simulation_frequency": 5}})
    (env := made("low")).unwrapped.config["policy_frequency"] = 10
    with pytest.raises(jfenv.InputError, match="reset the env first"):
        env.step(1)
