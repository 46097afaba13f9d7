import base64
import json
import pickle
import subprocess
import sys
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from jfenv.core.network import ACTIVATIONS
from jfenv.drivers.policy import load_policy
from jfenv.errors import DriverError, InputError

KINEMATICS = spaces.Box(-1, 1, (5, 5))
META = spaces.Discrete(5)
PEDALS = spaces.Box(np.float32([-5, -0.5]), np.float32([3, 0.5]))
IMAGE = spaces.Box(0, 255, (2, 40, 36), np.uint8)
PHOTO = spaces.Box(0, 255, (40, 36, 3), np.uint8)
MIXED = spaces.Dict([("view", PHOTO), ("cars", KINEMATICS), ("lane", spaces.Discrete(3))])


class Spaces(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        return self.step(None)[0], {}

    def step(self, action):
        observation = self.observation_space.sample()
        if self.observation_space is KINEMATICS:
            observation[0, 0] = 1  # the driver's own car is always present
        return observation, 0.0, False, False, {}


def make(algorithm, seen=KINEMATICS, done=META, policy="MlpPolicy", env=None, use_sde=False, **options):
    """An untrained model, with weights spread so that its actions vary."""
    settings = {} if algorithm in (PPO, A2C) else {"buffer_size": 10}
    settings |= {"use_sde": True} if use_sde else {}
    model = algorithm(policy, env or Spaces(seen, done), policy_kwargs=options, seed=0, **settings)
    for name, weight in model.policy.named_parameters():
        if weight.ndim > 1:
            nn.init.normal_(weight, std=1.2 / weight[0].numel() ** 0.5)
        elif name.endswith("bias"):
            nn.init.normal_(weight, std=0.05)
    return model


def sample(space, n=1000):
    batch = gym.vector.utils.batch_space(space, n)
    batch.seed(0)
    return batch.sample()


def act(policy, observations):
    floats = (
        {key: part.astype(np.float32) for key, part in observations.items()}
        if isinstance(observations, dict)
        else observations.astype(np.float32)
    )
    n = len(floats["cars"] if isinstance(floats, dict) else floats)
    return policy.start(n).act(floats, np.arange(n))


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in members.items():
            new.writestr(name, content)


CASES = {
    "dqn": (DQN, KINEMATICS, META, {}),
    "dqn-deep": (DQN, KINEMATICS, META, {"net_arch": [16] * 6, "activation_fn": nn.Tanh}),
    "dqn-image": (DQN, IMAGE, META, {"policy": "CnnPolicy"}),
    "ppo": (PPO, KINEMATICS, META, {}),
    "ppo-linear": (PPO, KINEMATICS, PEDALS, {"net_arch": []}),
    "ppo-split": (PPO, KINEMATICS, PEDALS, {"net_arch": {"pi": [32], "vf": [8, 8]}, "activation_fn": nn.ELU}),
    "ppo-sde": (PPO, KINEMATICS, PEDALS, {"use_sde": True, "squash_output": True}),
    "ppo-multi": (PPO, spaces.MultiDiscrete([3, 4]), spaces.MultiDiscrete([3, 2]), {}),
    "ppo-dict": (PPO, MIXED, PEDALS, {"policy": "MultiInputPolicy", "share_features_extractor": False}),
    "a2c": (A2C, KINEMATICS, META, {"activation_fn": nn.ReLU}),
    "a2c-photo": (A2C, PHOTO, PEDALS, {"policy": "CnnPolicy"}),
    "sac": (SAC, KINEMATICS, PEDALS, {}),
    "sac-sde": (SAC, KINEMATICS, PEDALS, {"use_sde": True, "clip_mean": 0.3, "net_arch": [24, 12]}),
    "sac-dict": (SAC, MIXED, PEDALS, {"policy": "MultiInputPolicy", "net_arch": [16]}),
    "td3": (TD3, KINEMATICS, PEDALS, {}),
    "ddpg": (DDPG, KINEMATICS, PEDALS, {"net_arch": {"pi": [20], "qf": [8]}, "activation_fn": nn.SiLU}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_acts_as_predict_does(case, tmp_path):
    algorithm, seen, done, options = CASES[case]
    model = make(algorithm, seen, done, **options)
    policy = pickle.loads(pickle.dumps(load_policy(saved(model, tmp_path), seen, done)))
    observations = sample(seen)
    expected = model.predict(observations, deterministic=True)[0]
    assert len(np.unique(expected)) > 1
    np.testing.assert_allclose(act(policy, observations), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_equal_torchs(name):
    x = np.linspace(-30, 30, 601)
    expected = getattr(nn, name)()(torch.tensor(x)).numpy()
    np.testing.assert_allclose(ACTIVATIONS[name](x.copy()), expected, atol=1e-8)


def test_actions_do_not_depend_on_the_batch(tmp_path):
    policy = load_policy(saved(make(SAC, done=PEDALS), tmp_path), KINEMATICS, PEDALS)
    observations = sample(KINEMATICS)
    alone = np.concatenate([act(policy, row[None]) for row in observations])
    assert np.array_equal(alone, act(policy, observations))
    assert policy.work == 25 * 256 + 256 * 256 + 256 * 2


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    "place", ["lr_schedule", "policy_class", "observation_space", "weights", "statistics"]
)
def test_a_pickle_never_runs(place, tmp_path):
    marker, normalization = tmp_path / "ran", None
    trap = pickle.dumps(Trap(marker))
    path = saved(make(PPO), tmp_path)

    def plant(text):
        data = json.loads(text)
        data[place][":serialized:"] = base64.b64encode(trap).decode()
        return json.dumps(data)

    if place == "weights":
        torch.save({"action_net.weight": Trap(marker)}, tmp_path / "trap.pth")
        rewrite(path, "policy.pth", lambda _: (tmp_path / "trap.pth").read_bytes())
    elif place == "statistics":
        normalization = tmp_path / "vecnormalize.pkl"
        normalization.write_bytes(trap)
    else:
        rewrite(path, "data", plant)
    if place in ("lr_schedule", "policy_class"):
        assert load_policy(path, KINEMATICS, META).work
    else:
        with pytest.raises(InputError):
            load_policy(path, KINEMATICS, META, normalization)
    assert not marker.exists()
    pickle.loads(trap).close()
    assert marker.exists()


def test_reading_a_file_does_not_import_torch(tmp_path):
    script = (
        "import sys; from gymnasium.spaces import *; from jfenv.drivers.policy import load_policy;"
        "load_policy(sys.argv[1], Box(-1, 1, (5, 5)), Discrete(5)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, saved(make(DQN), tmp_path)]).returncode == 0


class Doubler(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 25)

    def forward(self, observations):
        return 2 * observations.flatten(1)


@pytest.mark.parametrize(
    "options", [{"features_extractor_class": Doubler}, {"activation_fn": lambda: nn.LeakyReLU(0.3)}]
)
def test_a_model_with_its_own_code_is_refused_as_a_file_and_taken_live(options, tmp_path):
    model = make(PPO, **options)
    with pytest.raises(InputError, match=r"file\.py:model, or export it to ONNX"):
        load_policy(saved(model, tmp_path), KINEMATICS, META)
    observations = sample(KINEMATICS, 50)
    policy = pickle.loads(pickle.dumps(load_policy(model, KINEMATICS, META)))
    assert np.array_equal(act(policy, observations), model.predict(observations, deterministic=True)[0])


def test_a_live_model_is_read_as_it_stands():
    model, observations = make(PPO), sample(KINEMATICS)
    policy = load_policy(model.predict, KINEMATICS, META)
    expected = model.predict(observations, deterministic=True)[0]
    assert policy.digest == load_policy(model, KINEMATICS, META).digest
    nn.init.zeros_(model.policy.action_net.weight)
    assert np.array_equal(act(policy, observations), expected)
    assert policy.digest != load_policy(model, KINEMATICS, META).digest


@pytest.mark.parametrize("form", ["pkl", "json", "npz", "wrapper", "live"])
def test_normalization_statistics(form, tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: Spaces(KINEMATICS, PEDALS)]), clip_obs=1.5)
    model = make(A2C, env=env).learn(10)
    fields = {"mean": env.obs_rms.mean.tolist(), "var": env.obs_rms.var.tolist(), "clip_obs": 1.5}
    env.save(tmp_path / "stats.pkl")
    np.savez(tmp_path / "stats.npz", **fields)
    (tmp_path / "stats.json").write_text(json.dumps(fields))
    statistics = {"wrapper": env, "live": None}.get(form, tmp_path / f"stats.{form}")
    policy = load_policy(model if form == "live" else saved(model, tmp_path), KINEMATICS, PEDALS, statistics)
    observations = sample(KINEMATICS)
    expected = model.predict(env.normalize_obs(observations), deterministic=True)[0]
    np.testing.assert_allclose(act(policy, observations), expected, atol=1e-5)


def test_statistics_for_some_keys_of_a_dict(tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: Spaces(MIXED, PEDALS)]), norm_obs_keys=["cars"])
    model = make(A2C, policy="MultiInputPolicy", env=env).learn(5)
    env.save(tmp_path / "stats.pkl")
    policy = load_policy(saved(model, tmp_path), MIXED, PEDALS, tmp_path / "stats.pkl")
    observations = sample(MIXED, 50)
    expected = model.predict(env.normalize_obs(observations), deterministic=True)[0]
    np.testing.assert_allclose(act(policy, observations), expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", [A2C, DQN])
def test_missing_statistics_are_noticed(algorithm, tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: Spaces(KINEMATICS, META)]))
    path = saved(make(algorithm, env=env).learn(50), tmp_path)
    with pytest.raises(InputError, match="trained under VecNormalize"):
        load_policy(path, KINEMATICS, META)
    assert load_policy(path, KINEMATICS, META, "none").work
    assert load_policy(saved(make(algorithm).learn(50), tmp_path), KINEMATICS, META).work


@pytest.mark.parametrize(
    ("statistics", "message"),
    [
        ({"mean": [0], "var": [1]}, r"shape \(1,\)"),
        ({"mean": np.zeros((5, 5)), "var": -np.ones((5, 5))}, "positive variance"),
        ({"mean": 0, "vars": 1}, "did you mean 'var'"),
        ({"mean": 0}, "no observation statistics"),
    ],
)
def test_bad_statistics(statistics, message):
    with pytest.raises(InputError, match=message):
        load_policy(lambda observation: 1, KINEMATICS, META, statistics)


@pytest.mark.parametrize(
    ("seen", "done", "message"),
    [
        (spaces.Box(-1, 1, (25,)), PEDALS, r"observes an array of shape \(5, 5\).*\(25,\)"),
        (MIXED, PEDALS, "observes"),
        (KINEMATICS, META, "chooses an array .* one of 5"),
        (KINEMATICS, spaces.Box(-1, 1, (2,)), "from -5/-0.5 to 3/0.5"),
    ],
)
def test_spaces_must_match(seen, done, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_policy(saved(make(PPO, done=PEDALS), tmp_path), seen, done)


def test_damaged_files_get_one_line(tmp_path):
    path = saved(make(PPO, net_arch=[4]), tmp_path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for size in (0, 10, len(whole) // 2, len(whole) - 5):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"^model\.zip is damaged[^\n]*$"):
            load_policy(path, KINEMATICS, META)

    def scramble(content):
        content = bytearray(content)
        content[random.integers(len(content))] = random.integers(256)
        return bytes(content)

    refusals = []
    for member in ["data", "policy.pth"] * 60:
        path.write_bytes(whole)
        rewrite(path, member, scramble)
        try:
            load_policy(path, KINEMATICS, META)
        except InputError as error:
            refusals.append(str(error))
    assert refusals and not any("\n" in line for line in refusals)


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    path = saved(make(PPO), tmp_path)
    rewrite(path, "system_info.txt", lambda _: bytes(2**21))
    monkeypatch.setattr("jfenv.core.files.MAX_MODEL_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacked, holds 2 MB; the limit is 1 MB"):
        load_policy(path, KINEMATICS, META)


def test_values_that_are_not_finite(tmp_path):
    model, observations = make(DQN), sample(KINEMATICS, 4)
    observations[2] = np.nan
    with pytest.raises(DriverError, match="chose nan") as caught:
        act(load_policy(model, KINEMATICS, META), observations)
    assert caught.value.slot == 2
    nn.init.constant_(model.q_net.q_net[0].bias, np.nan)
    with pytest.raises(InputError, match="not finite"):
        load_policy(saved(model, tmp_path), KINEMATICS, META)
