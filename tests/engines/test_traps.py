"""Where stock highway-env misleads a falsifier, and we do not."""

import gymnasium as gym
import numpy as np
import pytest
from highway_env.vehicle.behavior import IDMVehicle

import jfenv
from jfenv.engines.models import MODELS
from jfenv.scenarios import Adversary, Cruiser, Ego, Obstacle, Traffic, during, sidestep, stock_road
from jfenv.scenarios.stock import STOCK_IDM, idm_constants_kept

IDLE = {"driver": lambda observation: 1, "trained_on": "highway-fast-v0"}
FIDELITIES = [{"hz": hz, "model": model} for model in MODELS for hz in (5, 15, 100)]
both_engines = pytest.mark.parametrize("engine", ["compiled", "highway-env"])


@pytest.mark.parametrize(("hz", "rate"), [(10, 10), (30, 15), (20, 4), (5, 0.5)])
def test_the_clock_covers_the_whole_horizon_at_any_rate(staged, hz, rate):
    decisions = []
    traces = jfenv.simulate(
        staged(Ego(s=0, speed=25)),
        driver=lambda observation: decisions.append(1) or 1,
        trained_on="highway-fast-v0",
        env_config={"policy_frequency": rate},
        fidelity={"hz": hz},
    )
    assert traces.length[0] == 10 * hz + 1
    assert traces.states[0, -1, 0, 0] == pytest.approx(250)
    assert len(decisions) == 10 * rate


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_a_nudge_does_not_grow_behind_a_stopped_car(staged, fidelity):
    def run(nudge):
        cast = Ego(lane=2, s=0), Cruiser(s=150), Cruiser(lane=1, s=160), Traffic(s=100 + nudge, speed=12)
        return jfenv.simulate(staged(*cast, horizon=30), fidelity=fidelity).states

    assert np.abs(run(0) - run(1e-12)).max() < 1e-6


@both_engines
@pytest.mark.parametrize("model", MODELS)
def test_nothing_reverses(staged, engine, model):
    cast = (
        Ego(lane=2, s=0),
        Adversary(lane=1, s=200, speed=5),
        Cruiser(s=106),
        Traffic(s=100, changes_lane=False),
    )
    scenario = staged(*cast, script=lambda t: [(-7.6, 0.0)], horizon=3)
    states = jfenv.simulate(scenario, fidelity={"hz": 5, "model": model}, engine=engine).states[0]
    assert states[..., 3].min() == 0
    assert np.diff(states[..., 0], axis=0).min() >= 0


def test_traffic_decides_to_change_lane_at_the_same_time_at_every_rate(staged):
    scenario = staged(Ego(lane=2, s=0), Cruiser(s=420, speed=15), Traffic(s=100, speed=28))

    def decided(hz):
        traces = jfenv.simulate(scenario, fidelity={"hz": hz, "model": "kinematic"}, seed=np.arange(8))
        return traces.time[(traces.states[:, :, 2, 2] != 0).argmax(axis=1) - 1]

    assert len(set(decided(5))) > 1  # the phase comes from the seed
    np.testing.assert_allclose(decided(20), decided(5))
    np.testing.assert_allclose(decided(100), decided(5))


def test_the_dynamic_model_reaches_a_driver_with_meta_actions(staged):
    def overshoot(model):
        right = {
            "driver": lambda observation: 2,
            "trained_on": "highway-fast-v0",
            "fidelity": {"model": model},
        }
        return jfenv.simulate(staged(Ego(lane=1, s=0, speed=30)), **right).states[0, :, 0, 1].max() - 8

    assert overshoot("kinematic") < 0.05
    assert overshoot("dynamic") == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("hz", [5, 10, 15, 30])
@pytest.mark.parametrize("speed", [1.2, 3, 6, 11])
def test_the_dynamic_model_is_stable_at_low_speed(staged, hz, speed):
    scenario = staged(
        Ego(lane=2, s=0), Adversary(s=50, speed=speed), script=lambda t: [(0.0, sidestep(t, 0, 4, 0.4))]
    )
    coarse, fine = (
        jfenv.simulate(scenario, fidelity={"hz": rate}).states[0, :: rate // 5, 1] for rate in (hz, 100)
    )
    assert np.abs(coarse - fine).max() < 0.2


def test_traffic_may_cut_in_ahead_of_a_driver_that_steers_itself(staged):
    scenario = staged(Ego(lane=1, s=0, speed=20), Cruiser(s=200, speed=10), Traffic(s=100, speed=25))
    config = {"action": {"type": "ContinuousAction"}}
    traces = jfenv.simulate(
        scenario, driver=lambda o: np.zeros(2), trained_on="highway-fast-v0", env_config=config
    )
    assert traces.states[0, :, 2, 1].max() > 3


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_a_head_on_hit_is_never_stepped_over(fidelity):
    scenario = jfenv.Scenario(
        name="head-on",
        parameters={"apart": (100, 140)},
        road=lambda lanes: stock_road("two-way-v0"),
        cast=lambda p, lanes, draws: [
            Ego(road=("a", "b"), s=100, speed=30),
            Cruiser(road=("b", "a"), s=700 - p["apart"], speed=40),
        ],
    )
    traces = jfenv.simulate(scenario, params := scenario.sample(40, seed=0), fidelity=fidelity, **IDLE)
    np.testing.assert_allclose(traces.worlds["contact_time"], (params["apart"] - 5) / 70)
    np.testing.assert_allclose(traces.worlds["closing_speed"], 70)
    clearance = traces.signal("clearance")
    assert (clearance[np.arange(40), traces.length - 1] == -0.01).all()
    assert (clearance < 0).sum() == 40


@both_engines
def test_other_cars_that_touch_are_removed_and_obstacles_stay(staged, engine):
    cast = (
        Ego(lane=2, s=0),
        Cruiser(s=50, speed=20),
        Cruiser(s=70),
        Cruiser(lane=1, s=50, speed=20),
        Obstacle(lane=1, s=70),
    )
    traces = jfenv.simulate(staged(*cast, horizon=2), fidelity="low", engine=engine)
    assert np.isnan(traces.states[0, -1, :, 0]).tolist() == [False, True, True, True, False]
    assert not traces.contact[0]


@both_engines
def test_an_intersection_neither_changes_us_nor_is_leaked_by_us(engine):
    def run():
        return jfenv.simulate("lead-brake", fidelity="low", engine=engine).states

    before = run()
    gym.make("jfenv/IntersectionDrive-v0", like="intersection-v0", engine=engine).reset(seed=0)
    assert {name: getattr(IDMVehicle, name) for name in STOCK_IDM} == STOCK_IDM
    with idm_constants_kept():
        gym.make("intersection-v2")
        np.testing.assert_array_equal(run(), before)


def test_traffic_sees_its_leader_across_a_segment_boundary(staged):
    cast = (
        Ego(road=("a", "b"), s=0),
        Cruiser(road=("b", "c"), lane=1, s=15),
        Traffic(road=("a", "b"), lane=1, s=150, speed=20, changes_lane=False),
    )
    states = jfenv.simulate(staged(*cast, road=lambda lanes: stock_road("merge-v1"))).states
    assert states[0, -1, 2, 0] < 240


def test_a_car_leaving_a_junction_does_not_follow_an_oncoming_one(staged):
    cast = (
        Ego(road=("o0", "ir0"), s=0),
        Cruiser(road=("o1", "ir1"), s=30, speed=5),
        Traffic(road=("il1", "o1"), s=20, speed=10, destination="o1"),
    )
    states = jfenv.simulate(staged(*cast, road=lambda lanes: stock_road("intersection-v2"), horizon=6)).states
    assert states[0, :, 2, 3].min() == pytest.approx(10)


def test_no_knob_changes_the_intersections_start_or_its_spawns():
    def cars(fidelity):
        env = gym.make("jfenv/IntersectionDrive-v0", like="intersection-v0", fidelity=fidelity)
        env.reset(seed=3)
        return env.unwrapped.states, env.unwrapped.seat.engine.cars["enters"]

    for fidelity in ("reference", {"hz": 5, "model": "point-mass", "radius": 20}):
        np.testing.assert_equal(cars(fidelity), cars("low"))


def test_noise_is_the_same_at_every_fidelity_and_scales_with_its_knob(staged):
    def errors(**fidelity):
        seen = []
        config = {"observation": {"type": "Kinematics", "normalize": False}, "policy_frequency": 5}
        scenario = staged(Ego(s=0, speed=25), Cruiser(lane=1, s=50, speed=25), horizon=200)
        driver = {
            "driver": lambda o: seen.append(o[:2]) or 1,
            "trained_on": "highway-fast-v0",
            "env_config": config,
        }
        jfenv.simulate(scenario, fidelity=fidelity, **driver)
        assert {tuple(row[0, 2:]) for row in seen} == {(0, 25, 0)}  # it knows its own state
        return np.array(seen)[:, 1, 1:4] - (50, 4, 0)

    low = errors(hz=5, model="kinematic")
    np.testing.assert_allclose(low.std(axis=0), 0.3, atol=0.03)
    np.testing.assert_allclose(low.mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(errors(hz=20), low, atol=1e-4)
    np.testing.assert_allclose(errors(hz=5, noise=0.5), low / 2, atol=1e-4)


@pytest.mark.parametrize("driver", ["idm", "aeb", "careful"])
def test_noise_reaches_built_in_drivers(driver):
    params = jfenv.get_scenario("lead-brake").sample(20, seed=0)
    quiet, noisy = (
        jfenv.simulate("lead-brake", params, driver=driver, fidelity={"hz": 5, "noise": n}) for n in (0, 1)
    )
    assert np.nanmax(np.abs(quiet.states - noisy.states)[:, :, 0, 3]) > 0.05


@pytest.mark.parametrize(("lanes", "y"), [(2, 0.5), (3, 4 / 12), (5, 8 / 20)])
def test_a_straight_road_and_its_observation_take_the_trained_lane_count(lanes, y):
    seen = []
    driver = {"driver": lambda o: seen.append(o[0, 2]) or 1, "trained_on": "highway-fast-v0"}
    traces = jfenv.simulate("cut-in", env_config={"lanes_count": lanes}, fidelity="low", **driver)
    assert len(traces.network.lanes_list()) == lanes
    assert seen[0] == pytest.approx(y)


def test_the_trained_scale_holds_on_a_road_with_another_lane_count():
    seen = []
    jfenv.simulate(
        "merge", driver=lambda o: seen.append(o[0, 2]) or 1, trained_on="highway-fast-v0", fidelity="low"
    )
    assert seen[0] == pytest.approx(4 / 12)


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_an_adversary_keeps_to_its_limits_whatever_it_asks_for(staged, fidelity):
    actions = np.repeat(np.random.default_rng(0).choice([-1, -0.3, 0, 1, 1], (100, 25, 2)), 4, axis=1)
    actions[..., 1] = np.repeat(np.random.default_rng(1).choice([-1, 0, 1], (100, 20)), 5, axis=1)
    scenario = staged(Ego(s=0), Adversary(lane=1, s=50, speed=22), horizon=20)
    states = jfenv.simulate(scenario, {}, actions, fidelity=fidelity).states[:, :: fidelity["hz"] // 5, 1]
    along, sideways = np.diff(states[..., 3]) * 5, np.diff(states[..., 1], 2) * 25
    assert along.min() >= -7.6 - 1e-9
    assert along.max() <= 3 + 1e-9
    # A coarse step changes speed and heading at once, and their product shows.
    assert np.abs(sideways).max() <= (4 if fidelity["hz"] == 100 else 4.8)
    assert -2 < states[..., 1].min() < states[..., 1].max() < 10


def test_traffic_beyond_the_radius_coasts(staged):
    scenario = staged(
        Ego(s=0),
        Adversary(s=400, speed=10),
        Traffic(lane=1, s=200, speed=10, target_speed=30),
        script=lambda t: [(during(t, 0), 0.0)],
    )
    near, far = (
        jfenv.simulate(scenario, fidelity={"radius": radius}).states[0, -1, :, 3] for radius in (None, 100)
    )
    assert near[2] > 25
    assert far[2] == 10
    assert far[1] == near[1] == pytest.approx(20)  # adversaries never coast
