"""Rebuild the deterministic actor of a Stable-Baselines3 model from its weights."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from jfenv.core.files import MALFORMED, UNREADABLE
from jfenv.core.network import ACTIVATIONS, Convolution, Dense, Input, Network
from jfenv.core.text import one_line
from jfenv.drivers import inert
from jfenv.drivers.sb3_zip import SB3Zip
from jfenv.drivers.spaces import blank, choose, summary
from jfenv.errors import InputError


class NeedsCode(InputError):
    """A model that only its own Python code can rebuild."""

    def __init__(self, name: str, what: str) -> None:
        super().__init__(
            f"{name} has {what}, which cannot be read without running its pickles: if you trust it, load it "
            "in a file of your own (`model = PPO.load(...)`) and pass file.py:model, or export it to ONNX"
        )


@dataclass(frozen=True)
class _Family:
    """Where one kind of SB3 policy keeps its actor."""

    name: str
    activation: str  # SB3's default
    extractor: str
    layers: tuple[str, ...]  # prefixes of the dense layers, in order


_FAMILIES = {
    "stable_baselines3.common.policies": _Family(
        "PPO or A2C", "Tanh", "pi_features_extractor", ("mlp_extractor.policy_net", "action_net")
    ),
    "stable_baselines3.dqn.policies": _Family("DQN", "ReLU", "q_net.features_extractor", ("q_net.q_net",)),
    "stable_baselines3.sac.policies": _Family(
        "SAC", "ReLU", "actor.features_extractor", ("actor.latent_pi", "actor.mu")
    ),
    "stable_baselines3.td3.policies": _Family(
        "TD3 or DDPG", "ReLU", "actor.features_extractor", ("actor.mu",)
    ),
}
_EXTRACTOR = (
    r"<class 'stable_baselines3\.common\.torch_layers\.(FlattenExtractor|NatureCNN|CombinedExtractor)'>"
)
_ACTIVATION = r"<class 'torch\.nn\.modules\.(?:activation|linear)\.(\w+)'>"


@dataclass(frozen=True)
class SB3Actor:
    """From a batch of observations to what `predict(deterministic=True)` gives."""

    network: Network
    action_space: spaces.Space
    squashed: bool
    limit: float  # on the mean, before it is squashed
    work: int
    notes: tuple[str, ...]
    normalized: bool  # whether the file shows signs of training under VecNormalize

    def __call__(self, observations: Any) -> np.ndarray:
        values = self.network(observations)
        if self.squashed and isinstance(self.action_space, spaces.Box):
            low, high = self.action_space.low.ravel(), self.action_space.high.ravel()
            values = low + 0.5 * (np.tanh(np.clip(values, -self.limit, self.limit)) + 1) * (high - low)
        return choose(values, self.action_space)


def read_actor(
    content: bytes, name: str, observation_space: spaces.Space, action_space: spaces.Space
) -> SB3Actor:
    """The actor in an SB3 zip, checked against the spaces that it is to drive in."""
    try:
        return _actor(SB3Zip.read(content, name), observation_space, action_space)
    except InputError:
        raise
    except UNREADABLE as error:
        reason = one_line(error, 100)
        raise InputError(f"{name} is damaged, or is not a Stable-Baselines3 2.x model ({reason})") from error


def _actor(model: SB3Zip, observation_space: spaces.Space, action_space: spaces.Space) -> SB3Actor:
    options = model.data.get("policy_kwargs") or {}
    module = model.data["policy_class"].get("__module__")
    if module not in _FAMILIES:
        raise NeedsCode(model.name, f"a policy class from {str(module)[:60]!r}")
    extractor = options.get("features_extractor_class", "")
    if "features_extractor_class" in options and not re.fullmatch(_EXTRACTOR, extractor):
        raise NeedsCode(model.name, "a features extractor of its own")
    family = _FAMILIES[module]
    activation, source = family.activation, "SB3's default, as the file names none"
    if "activation_fn" in options:
        named = re.fullmatch(_ACTIVATION, options["activation_fn"])
        if not named or named[1] not in ACTIVATIONS:
            raise NeedsCode(model.name, f"the activation {options['activation_fn'][:60]!r}")
        activation, source = named[1], "named in the file"

    seen, done = model.space("observation_space"), model.space("action_space")
    if summary(done) != summary(action_space):
        raise _mismatch(model.name, "chooses", done, action_space)
    pairs = [pair for prefix in family.layers for pair in _linear(model, prefix)]
    layers = [Dense(*pair, activation) for pair in pairs[:-1]] + [Dense(*pairs[-1])]
    inputs = _inputs(model, family.extractor, seen, observation_space, options.get("normalize_images", True))
    network = Network(layers, inputs)

    squashed = family.extractor.startswith("actor") or bool(options.get("squash_output"))
    clip_mean = float(options.get("clip_mean", 2.0)) if family.name == "SAC" and options.get("use_sde") else 0
    notes = (
        f"read a {family.name} policy saved by Stable-Baselines3 {model.version}: {network}",
        f"its activation is {activation} ({source}), and it acts deterministically",
    )
    example = blank(observation_space)
    actor = SB3Actor(
        network, done, squashed, clip_mean or np.inf, network.work(example), notes, _was_normalized(model)
    )
    actor(example)  # layers that do not fit together fail here, not in a run
    return actor


def _linear(model: SB3Zip, prefix: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weights and biases of a layer, or of each layer in a sequence, in order."""
    keys = [key for key in model.weights if re.fullmatch(rf"{re.escape(prefix)}(\.\d+)?\.weight", key)]
    pairs = [(model.weights[key], model.weights[key.removesuffix("weight") + "bias"]) for key in keys]
    if not all(np.isfinite(part).all() for pair in pairs for part in pair):
        raise InputError(f"{model.name} has weights that are not finite: its training diverged")
    return pairs


def _inputs(model: SB3Zip, prefix: str, saved: spaces.Space, given: spaces.Space, scale: bool) -> list[Input]:
    parts: dict[Any, tuple[spaces.Space, spaces.Space]] = {None: (saved, given)}
    if isinstance(saved, spaces.Dict) and isinstance(given, spaces.Dict) and set(saved) == set(given):
        parts = {key: (saved[key], given[key]) for key in saved}
    inputs = []
    for key, (old, new) in parts.items():
        image = _is_image(old)
        # SB3 saves the space after it has moved an image's channels to the front.
        moved = image and _is_image(new) and old.shape == tuple(np.roll(new.shape or (), 1))
        channels_last = moved and (old.shape != new.shape)
        if not channels_last and summary(old, bounds=False) != summary(new, bounds=False):
            raise _mismatch(model.name, "observes", saved, given)
        place = prefix if key is None else f"{prefix}.extractors.{key}"
        layers: list[Dense] = []
        if convolutions := _linear(model, f"{place}.cnn"):
            layers += [
                Convolution(*pair, stride) for pair, stride in zip(convolutions, (4, 2, 1), strict=True)
            ]
            layers.append(Dense(*_linear(model, f"{place}.linear")[0], "ReLU"))
        categories = np.ravel(getattr(old, "nvec", old.n if isinstance(old, spaces.Discrete) else []))
        inputs.append(
            Input(
                key=key,
                scale=1 / 255 if image and scale else 1.0,
                channels_last=channels_last,
                categories=tuple(categories.tolist()),
                layers=layers,
            )
        )
    return inputs


def _is_image(space: spaces.Space) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) != 3 or space.dtype != np.uint8:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def _mismatch(name: str, verb: str, saved: spaces.Space, given: spaces.Space) -> InputError:
    bounds = verb == "chooses"
    return InputError(
        f"{name} {verb} {summary(saved, bounds)}, but the environment has {summary(given, bounds)}: "
        "check --trained-on and --env-config"
    )


def _was_normalized(model: SB3Zip) -> bool:
    """Whether the last observations that SB3 saved betray a VecNormalize wrapper."""
    raw = model.pickled("_last_original_obs")
    if raw is None or ("n_steps" in model.data and "buffer_size" not in model.data):
        return raw is not None  # on-policy algorithms keep it under that wrapper alone
    # The others always keep it. The first entry, the presence of the driver's own car, is 1 at every
    # step, and so is normalised to nearly 0.
    try:
        before, after = inert.array(raw).flat[0], inert.array(model.pickled("_last_obs")).flat[0]
    except MALFORMED:
        return False
    return bool(abs(before - 1) < 1e-3 and 0 < abs(after) < 0.02)
