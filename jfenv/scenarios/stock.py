"""Reading highway-env's own envs, their settings and their roads, without disturbing them."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jfenv.errors import InputError, unknown

if TYPE_CHECKING:
    from highway_env.road.road import RoadNetwork

# Making an intersection env overwrites these on the class, for every env in the process.
STOCK_IDM = {"DISTANCE_WANTED": 10.0, "COMFORT_ACC_MAX": 3.0, "COMFORT_ACC_MIN": -5.0}
JUNCTION_IDM = {"DISTANCE_WANTED": 7.0, "COMFORT_ACC_MAX": 6.0, "COMFORT_ACC_MIN": -3.0}
VIEW = ("screen_width", "screen_height", "centering_position", "scaling")  # the keys that shape a picture


@contextmanager
def idm_constants_kept() -> Iterator[None]:
    """Undo what a stock env does to `IDMVehicle`."""
    from highway_env.vehicle.behavior import IDMVehicle

    before = {name: getattr(IDMVehicle, name) for name in STOCK_IDM}
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(IDMVehicle, name, value)


def env_class(env_id: str) -> Any:
    """The class behind a registered highway-env id. An id never names a module to import."""
    from gymnasium.envs.registration import load_env_creator, registry
    from highway_env.envs.common.abstract import AbstractEnv

    if not isinstance(env_id, str) or env_id not in registry:
        stock = [name for name, spec in registry.items() if "highway_env" in str(spec.entry_point)]
        raise unknown("highway-env id", env_id, stock)
    entry = registry[env_id].entry_point
    ours = isinstance(entry, str) and entry.startswith(("gymnasium.", "jfenv."))
    creator = load_env_creator(entry) if isinstance(entry, str) and not ours else entry
    if not (isinstance(creator, type) and issubclass(creator, AbstractEnv)):
        raise InputError(f"{env_id} is not a highway-env environment")
    return creator


def env_settings(env_id: str, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """An env's config, less the keys that it ignores. As in highway-env, nested dicts are not merged."""
    from gymnasium.envs.registration import registry

    config = env_class(env_id).default_config() | (registry[env_id].kwargs.get("config") or {})
    config.setdefault("on_road_reward", 0)  # a weight that the envs read, but have no default for
    if not isinstance(overrides, Mapping | None):
        raise InputError(f"the env config must map settings to values, not be a {type(overrides).__name__}")
    known = {key: value for key, value in (overrides or {}).items() if key in config}
    for key, value in known.items():
        if key in ("observation", "action"):
            options_read(key, value)
        elif isinstance(config[key], int | float) and not isinstance(value, int | float):
            raise InputError(f"the env config's {key} must be like {config[key]!r}, not {value!r}")
    return copy.deepcopy(config | known)


def options_read(part: str, options: Any) -> set[str]:
    """The options that highway-env reads for the type of observation or action that `options` names."""
    from highway_env.envs.common import action, observation

    base, module = (
        (action.ActionType, action) if part == "action" else (observation.ObservationType, observation)
    )
    kinds = {
        name: kind for name, kind in vars(module).items() if inspect.isclass(kind) and issubclass(kind, base)
    }
    renamed = {"KinematicObservation": "Kinematics"} | {
        f"{name}Observation": name for name in ("TimeToCollision", "OccupancyGrid", "KinematicsGoal")
    }
    kinds = {renamed.get(name, name): kind for name, kind in kinds.items() if kind is not base}
    if not isinstance(options, Mapping) or not isinstance(options.get("type"), str):
        example = "DiscreteMetaAction" if part == "action" else "Kinematics"
        raise InputError(f'the env config\'s {part} needs a "type", such as {example!r}')
    if options["type"] not in kinds:
        raise unknown(f"{part} type", options["type"], kinds)
    taken = (inspect.signature(kind).parameters for kind in kinds[options["type"]].__mro__[:-1])
    return {"type"}.union(*taken) - {"env", "kwargs"}


def stock_road(env_id: str, **settings: Any) -> "RoadNetwork":
    """The road of a stock env, built by that env's own code."""
    kind = env_class(env_id)
    env = kind.__new__(kind)  # its constructor would also place traffic, and simulate it
    env.config = kind.default_config() | settings
    (getattr(env, "_create_road", None) or env._make_road)()
    return env.road.network


def straight(lanes: int) -> "RoadNetwork":
    """highway-env's straight road, from node "0" to node "1"."""
    return stock_road("highway-v0", lanes_count=lanes)
