"""What a policy was trained on: its observation, its actions and its decision rate."""

import copy
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

from gymnasium import spaces
from highway_env.envs.common.observation import KinematicObservation

from jfenv.errors import InputError
from jfenv.scenarios.manoeuvres import TICK_RATE
from jfenv.scenarios.stock import env_class, env_settings, idm_constants_kept

DEFAULT_LANES = 3  # of a straight road, when no env says otherwise
LIMITS = {"lanes_count": (1, 32), "vehicles_count": (0, 2000), "policy_frequency": (0.1, 100)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Interface:
    """A stock env's side of its dealings with a policy, to be offered on any scenario."""

    env_id: str
    overrides: dict[str, Any]  # the user's env config
    config: dict[str, Any]  # the env's whole config, with the observation's scale written out
    observation_space: spaces.Space
    action_space: spaces.Space
    start: float | None  # m: where its episodes start on average, if that is on highway-env's straight road

    def own_spaces(self) -> tuple[spaces.Space, spaces.Space]:
        """Copies, for an env to own: a space holds a random generator."""
        return copy.deepcopy((self.observation_space, self.action_space))

    @property
    def lanes(self) -> int:
        return self.config.get("lanes_count", DEFAULT_LANES)

    @property
    def rate(self) -> Fraction:
        """Decisions a second."""
        return Fraction(self.config["policy_frequency"]).limit_denominator(100)

    @property
    def continuous(self) -> bool:
        """Whether the policy steers and accelerates by itself, and not through meta-actions."""
        return self.config["action"]["type"] != "DiscreteMetaAction"

    @property
    def steers(self) -> bool:
        return self.config["action"].get("lateral", True)

    @property
    def meta_actions(self) -> list[str]:
        """Their names, in the order of the policy's actions."""
        from highway_env.envs.common.action import action_factory

        return list(action_factory(None, self.config["action"]).actions.values())


def rate_step(interface: Interface | None) -> int:
    """Every valid physics rate is a multiple of this."""
    return math.lcm(TICK_RATE, interface.rate.numerator if interface else 1)


def load_interface(env_id: str, env_config: Mapping[str, Any] | str | os.PathLike | None = None) -> Interface:
    """The interface of a registered highway-env id, under a config given as a mapping or a JSON file."""
    if isinstance(env_config, str | os.PathLike):
        try:
            env_config = json.loads(Path(env_config).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"cannot read the env config {env_config}: {error}") from None
    env_settings(env_id, env_config)
    try:
        overrides = json.dumps(env_config or {}, default=lambda array: array.tolist(), allow_nan=False)
    except (AttributeError, TypeError, ValueError):
        raise InputError("the env config may hold only finite numbers, text, lists and mappings") from None
    return _interface(env_id, overrides)


@lru_cache(maxsize=64)
def _interface(env_id: str, text: str) -> Interface:
    overrides = json.loads(text)
    config = env_settings(env_id, json.loads(text, object_hook=_with_tuples))
    for key, (low, high) in LIMITS.items():
        if not low <= config.get(key, low) <= high:
            raise InputError(f"the env config's {key} must be from {low} to {high}, not {config[key]}")
    if config.get("controlled_vehicles", 1) != 1 or config["action"]["type"] == "MultiAgentAction":
        raise InputError(f"{env_id} controls several cars here, and a driver controls one")
    # Traffic has no bearing on the spaces, is slow to place, and its type would name a module to import.
    empty: dict[str, Any] = {key: 0 for key in ("vehicles_count", "initial_vehicle_count") if key in config}
    empty |= {"other_vehicles_type": "highway_env.vehicle.behavior.IDMVehicle", "simulation_frequency": 5}
    try:
        with idm_constants_kept():
            env = env_class(env_id)(overrides | config | empty)  # a subclass may read keys of its own
            start = _mean_start(env)
    except Exception as error:
        raise InputError(f"highway-env cannot make {env_id} with this config: {error!r}") from None
    _write_out_scale(config["observation"], env.observation_type)
    return Interface(
        env_id=env_id,
        overrides=overrides,
        config=config,
        observation_space=env.observation_space,
        action_space=env.action_space,
        start=start,
    )


def _mean_start(env: Any) -> float | None:
    """The env itself is asked, since a subclass may place its car in its own way."""
    if env.vehicle.lane_index[:2] != ("0", "1"):
        return None
    places = []
    for seed in range(16):
        env.reset(seed=seed)
        places.append(env.vehicle.position[0])
    return float(round(sum(places) / len(places)))


def _with_tuples(options: dict[str, Any]) -> dict[str, Any]:
    """JSON has no tuples, and highway-env needs one for an image's shape."""
    shape = options.get("observation_shape")
    return options | {"observation_shape": tuple(shape)} if isinstance(shape, list) else options


def _write_out_scale(options: dict[str, Any], observation: Any) -> None:
    """Kinematics scales y by the lane count of the road that it first sees: keep the one trained on."""
    if isinstance(observation, KinematicObservation) and observation.features_range:
        options["features_range"] = observation.features_range
    parts, children = options.get("observation_configs", ()), getattr(observation, "observation_types", ())
    for key in parts if isinstance(parts, Mapping) else range(len(parts)):
        _write_out_scale(parts[key], children[key])
