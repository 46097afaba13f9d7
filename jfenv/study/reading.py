"""From a study file, the command line and Python keywords to checked settings, and back to JSON."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from jfenv import stl
from jfenv.errors import InputError, unknown
from jfenv.formats.files import first_problem, read_text
from jfenv.study.settings import OPTIONS, Settings

_TYPES = {setting.name: setting.type for setting in fields(Settings)}
_PATHS = ("env_config", "normalization", "adversary", "tensorboard", "out")
_NAMES_OR_PATHS = ("scenario", "driver", "falsifier", "fidelity")
_FILE = re.compile(r".*([/\\]|\.[A-Za-z]\w*(:[\w.]+)?$)")


def gather(study: str | Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set: the study file's keys, under the options that are not None."""
    for name in options:
        if name not in OPTIONS:
            raise unknown("option", name, OPTIONS)
    given = {name: value for name, value in options.items() if value is not None}
    return (read_study(Path(study)) if study is not None else {}) | given


def read_study(path: Path) -> dict[str, Any]:
    """A study file's keys, with its paths made relative to the file."""
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None

    if not table:
        raise InputError(f"{path} is empty: it sets no option")

    def located(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [located(name, item) for item in value]
        if isinstance(value, str) and (name in _PATHS or (name in _NAMES_OR_PATHS and _FILE.match(value))):
            return str(path.parent / Path(value).expanduser())
        return value

    study: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in OPTIONS:
            raise InputError(f"{path}: {unknown('key', key, OPTIONS)}")
        if name in study:
            raise InputError(f"{path}: {name} is set twice")
        study[name] = located(name, value)
    return study


def settings_from(given: Mapping[str, Any]) -> Settings:
    """Check every value. Names of scenarios, drivers and fidelities are checked when they are loaded."""
    values = {name: _checked(name, value) for name, value in given.items() if value is not None}
    if values.get("jobs") == 0:
        raise InputError("jobs: give 1 or more, or -1 for all cores")
    if isinstance(path := values.get("env_config"), Path):
        values["env_config"] = _read_env_config(path)
    for name in ("scenario", "driver"):
        if values.get(name) == ():
            raise InputError(f"{name}: give at least one")
    if "trained_on" in values and "scenario" not in values:
        from jfenv.sim.interface import load_interface
        from jfenv.sim.training import road_scenario

        if own := road_scenario(load_interface(values["trained_on"], values.get("env_config"))):
            values["scenario"] = (own,)
    return Settings(**values)


def _checked(name: str, value: Any) -> Any:
    option, kind = OPTIONS[name], _TYPES[name]
    value = value.item() if isinstance(value, np.generic) else value
    if name == "parameters" and isinstance(value, list | tuple | str):
        value = _parameters([value] if isinstance(value, str) else value)
    elif name == "constraints" and isinstance(value, Mapping):
        value = {scenario: [text] if isinstance(text, str) else text for scenario, text in value.items()}
    elif name == "spec":
        value = stl.parse(value).source
    elif option.repeatable and name != "parameters" and not isinstance(value, list | tuple):
        value = [value]
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise unknown(name, value, get_args(kind))
    if isinstance(value, bool) and option.typed is not bool:
        raise InputError(f"{name}: expected {option.metavar}, not {value}")
    if name in _PATHS and value == "":
        raise InputError(f"{name}: the path is empty")
    try:
        return _adapter(name).validate_python(value)
    except ValidationError as error:
        problem = first_problem(error) if error.error_count() == 1 else f"expected {option.metavar}"
        raise InputError(f"{name}: {problem}, not {value!r:.60}") from None


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    limits: dict[str, Any] = OPTIONS[name].limits
    kind: Any = Annotated[_TYPES[name], Field(**limits)]
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _parameters(texts: Any) -> dict[str, Any]:
    """`gap=10:30`, `gap=20` and `cut-in.gap=20`, as the table that a study file would hold."""
    table: dict[str, Any] = {}
    for text in texts:
        try:
            name, ends = text.split("=")
            numbers = [float(end) for end in ends.split(":")]
            scenario, _, name = name.strip().rpartition(".")
            (table.setdefault(scenario, {}) if scenario else table)[name] = (
                numbers if numbers[1:] else numbers[0]
            )
        except (ValueError, AttributeError, TypeError):
            raise InputError(f"parameters: write NAME=LOW:HIGH or NAME=VALUE, not {text!r}") from None
    return table


def _number(text: str) -> float:
    """JSON does not tell 5.0 from 5, and highway-env needs its counts whole."""
    return int(float(text)) if float(text).is_integer() else float(text)


def _read_env_config(path: Path) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise ValueError(f"{key!r} is set twice")
            table[key] = value
        return table

    text = read_text(path)
    try:
        config = json.loads(text, object_pairs_hook=without_repeats, parse_float=_number)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f'{path} must hold one JSON object, such as {{"lanes_count": 3}}')
    return config


def described(value: Any) -> Any:
    """Settings, or any value among them, as JSON. An object from Python is only named."""
    if isinstance(value, Settings):
        return {name: described(getattr(value, name)) for name in OPTIONS}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value) and not isinstance(value, type) and hasattr(value, "as_dict"):
        return asdict(value)
    return f"<{getattr(value, 'name', None) or getattr(value, '__name__', type(value).__name__)}>"
