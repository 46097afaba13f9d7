import random

import numpy as np
import pytest
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.logger import Logger

import jfenv
from benchmarks.direct import explore
from jfenv.core import Episodes, Status
from jfenv.core.rollouts import Experience
from jfenv.errors import InputError
from jfenv.falsifiers.base import LEARNED, make_falsifier
from jfenv.falsifiers.learners import PpoLearner, SacLearner
from jfenv.falsifiers.playing import play_trained
from jfenv.formats.adversary import adversary_path, load_adversary
from jfenv.scenarios import get_scenario
from jfenv.simulators.blackbox import BlackBox
from jfenv.simulators.driving import DrivingSimulator


def judged(simulator, batch, fidelity):
    return simulator.judge(*batch, fidelity, np.inf)


def train(algorithm, simulator, batches, fidelity="low", seed=0, **options):
    falsifier = make_falsifier(algorithm, simulator, seed=seed, simulations=1000, **options)
    setting = simulator.resolve(fidelity)
    for _ in range(batches):
        explore(falsifier, simulator, setting, 1000)
    return falsifier


@pytest.fixture(scope="module", params=LEARNED)
def trained(request, tmp_path_factory):
    path = adversary_path(tmp_path_factory.mktemp("run"), "cut-in")
    train(request.param, DrivingSimulator("cut-in"), 35, "medium").save(path.parents[1])
    return path


def test_a_trained_adversary_beats_a_random_one_at_the_reference(trained):
    simulator, seeds = DrivingSimulator("cut-in"), np.arange(200)
    batch = play_trained(load_adversary(trained), simulator, "reference", seeds)
    status = judged(simulator, batch, "reference").status

    def at_random(params):
        actions = np.random.default_rng(0).uniform(-1, 1, batch[0].actions.shape)
        episodes = Episodes(params, seeds, actions)
        outcomes = judged(simulator, (episodes, simulator.simulate(episodes, "reference")), "reference")
        return (outcomes.status == Status.COUNTS).sum()

    counting = (status == Status.COUNTS).sum()
    assert counting > max(40, 10 * at_random(simulator.scenario.params_for(seeds)))
    assert counting > 3 * at_random(batch[0].params)  # so the actions matter, not only the starts
    assert counting > (status > Status.COUNTS).sum()  # it does not simply ram


def test_it_goes_on_at_another_fidelity_against_another_driver(trained):
    saved, simulator = load_adversary(trained), DrivingSimulator("cut-in", "aeb")
    algorithm, setting = saved.header.algorithm, simulator.resolve("medium")
    fresh, continued = (train(algorithm, simulator, 0, adversary=a) for a in (None, trained.parents[1]))
    assert all(np.array_equal(w, saved.weights[name]) for name, w in continued.trained().weights.items())
    outcomes = [explore(falsifier, simulator, setting, 32)[1] for falsifier in (fresh, continued)]
    assert outcomes[1].failed.sum() > outcomes[0].failed.sum()
    header = continued.trained().header
    assert (header.driver, header.fidelity, header.episodes) == ("aeb", setting, saved.header.episodes + 32)


def test_a_saved_adversary_must_suit_the_study(trained):
    algorithm = load_adversary(trained).header.algorithm
    with pytest.raises(InputError, match="trained on cut-in, not on merge"):
        train(algorithm, DrivingSimulator("merge"), 0, adversary=trained)
    with pytest.raises(InputError, match=f"the saved adversary is {algorithm}"):
        train({"ppo": "sac", "sac": "ppo"}[algorithm], DrivingSimulator("cut-in"), 0, adversary=trained)


def test_a_damaged_file_is_refused(trained, tmp_path):
    arrays, path = dict(np.load(trained)), tmp_path / "bad.npz"
    for change in (
        {"centre": np.array([{}])},
        {"spread": arrays["spread"] * np.nan},
        {"centre": np.zeros(3)},
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match="damaged"):
            load_adversary(path)
    path.write_bytes(trained.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        load_adversary(path)


@pytest.mark.parametrize("algorithm", LEARNED)
def test_a_seed_gives_one_result_and_global_state_is_left_alone(algorithm):
    def state():
        return np.random.get_state()[1].tolist(), torch.get_rng_state().tolist(), random.getstate()

    simulator, weights = DrivingSimulator("lead-brake"), []
    for seed in (1, 1, 2):
        np.random.random(), torch.rand(1)
        before, threads = state(), torch.get_num_threads()
        weights.append(
            np.hstack(
                [w.ravel() for w in train(algorithm, simulator, 2, seed=seed).trained().weights.values()]
            )
        )
        assert (state(), torch.get_num_threads()) == (before, threads)
    assert np.array_equal(weights[0], weights[1])
    assert not np.array_equal(weights[0], weights[2])


@pytest.mark.parametrize("algorithm", LEARNED)
def test_batches_keep_their_limit_and_constraints_and_replay(algorithm):
    scenario = get_scenario("cut-in").with_parameters({"speed": 25}).constrained(["gap < 2 * slower + 10"])
    simulator = DrivingSimulator(scenario)
    falsifier = train(algorithm, simulator, 0)
    for most, fidelity in ((1, "low"), (30, "low"), (30, "high"), (2, "low"), (1, "low")):
        episodes, outcomes = explore(falsifier, simulator, simulator.resolve(fidelity), most, 0)
        assert 1 <= len(episodes) <= most
        assert scenario.allows(episodes.params).all() and (episodes.params["speed"] == 25).all()
        again = simulator.simulate(episodes, fidelity)
        assert np.array_equal(again.robustness, outcomes.robustness)
        assert np.array_equal(again.status, outcomes.status)
    assert scenario.allows(falsifier.trained().starts(np.arange(50))).all()


def test_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train("ppo", DrivingSimulator("cut-in"), 2, tensorboard=tmp_path)
    events = EventAccumulator(str(tmp_path / "ppo-cut-in")).Reload()
    assert len(events.Scalars("rollout/failure_rate")) == len(events.Scalars("train/value_loss")) == 2


def test_a_black_box_is_refused():
    box = BlackBox(lambda p, f, seed: {"x": [1.0]}, {"a": (0, 1)})
    with pytest.raises(InputError, match="use a search falsifier on a black box"):
        jfenv.falsify(box, spec="x > 0", falsifier="ppo")


def episodes_for(learner, lengths=(3, 5, 1)):
    rng, shape = np.random.default_rng(0), (max(lengths), len(lengths))
    running = np.arange(shape[0])[:, None] < lengths
    seen, chosen = (rng.uniform(-1, 1, (*shape, size)).astype(np.float32) for size in (4, 2))
    experience = Experience(seen, chosen, rng.random(shape) * running, running)
    learner = learner(4, 2, rng, Logger(None, []))
    learner.model.train = lambda *arguments, **options: None
    learner.train(experience)
    steps = [(tick, row, tick == lengths[row] - 1) for tick, row in np.argwhere(running)]
    return learner.model, experience, steps


def test_sacs_buffer_is_filled_as_its_own_add_would():
    model, played, steps = episodes_for(SacLearner)
    ours, theirs = model.replay_buffer, ReplayBuffer(100, model.observation_space, model.action_space)
    for tick, row, last in steps:
        following = played.observations[(tick + 1) % 5, row]
        theirs.add(
            played.observations[tick, row],
            following,
            played.actions[tick, row],
            played.rewards[tick, row],
            last,
            [{}],
        )
    assert (ours.pos, ours.full) == (theirs.pos, theirs.full)
    for name in ("observations", "next_observations", "actions", "rewards", "dones", "timeouts"):
        assert np.array_equal(getattr(ours, name)[:100], getattr(theirs, name))


def test_ppos_buffer_has_the_returns_that_its_own_would():
    model, played, steps = episodes_for(PpoLearner)
    theirs = RolloutBuffer(
        len(steps), model.observation_space, model.action_space, gae_lambda=model.gae_lambda, gamma=1
    )
    for tick, row, _ in sorted(steps, key=lambda step: step[1]):
        seen, chosen = played.observations[tick, [row]], played.actions[tick, [row]]
        with torch.no_grad():
            value, log_prob, _ = model.policy.evaluate_actions(torch.tensor(seen), torch.tensor(chosen))
        theirs.add(seen, chosen, played.rewards[tick, row], tick == 0, value, log_prob)
    theirs.compute_returns_and_advantage(torch.zeros(1), np.ones(1))
    batches = [next(buffer.get()) for buffer in (model.rollout_buffer, theirs)]
    ours, own = ([column[batch.observations[:, 0].argsort()] for column in batch] for batch in batches)
    assert all(torch.allclose(*pair, atol=1e-5) for pair in zip(ours, own, strict=True))
