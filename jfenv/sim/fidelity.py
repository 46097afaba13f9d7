"""The knobs that trade a simulation's cost against its accuracy."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

from jfenv.errors import InputError, unknown

MODELS = ("point-mass", "kinematic", "dynamic")
KNOBS = ("hz", "model", "noise", "radius")
MIN_HZ, MAX_HZ, MAX_NOISE = 5, 1000, 100


class _Nominal(int):
    """A rate that nobody chose exactly, and which may therefore be rounded up to a valid one."""


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True, kw_only=True)
class Fidelity(Mapping[str, Any]):
    """How closely to simulate. A knob that is left out takes the reference's value."""

    hz: int = _Nominal(100)  # physics frames a second
    model: str = "dynamic"  # "point-mass", "kinematic" or "dynamic"
    noise: float = 1.0  # scale of the sensor's error
    radius: float | None = None  # m: traffic further from the driver coasts along its lane

    def __post_init__(self) -> None:
        if not (_is_number(self.hz) and MIN_HZ <= self.hz <= MAX_HZ and self.hz == int(self.hz)):
            raise InputError(f"hz must be a whole number from {MIN_HZ} to {MAX_HZ}, not {self.hz!r}")
        if self.model not in MODELS:
            raise unknown("model", self.model, MODELS)
        if not (_is_number(self.noise) and 0 <= self.noise <= MAX_NOISE):
            raise InputError(f"noise must be a number from 0 to {MAX_NOISE}, not {self.noise!r}")
        if not (self.radius is None or (_is_number(self.radius) and self.radius > 0)):
            raise InputError(f"radius must be a positive number of metres, or none, not {self.radius!r}")
        object.__setattr__(self, "hz", self.hz if isinstance(self.hz, _Nominal) else int(self.hz))
        object.__setattr__(self, "noise", float(self.noise))
        object.__setattr__(self, "radius", None if self.radius is None else float(self.radius))

    def __getitem__(self, knob: str) -> Any:
        return self.as_dict()[knob]

    def __iter__(self) -> Iterator[str]:
        return iter(KNOBS)

    def __len__(self) -> int:
        return len(KNOBS)

    def __str__(self) -> str:
        radius = "" if self.radius is None else f", radius {self.radius:g} m"
        return f"{self.hz} Hz {self.model}, noise {self.noise:g}{radius}"

    def as_dict(self) -> dict[str, Any]:
        return {"hz": int(self.hz), "model": self.model, "noise": self.noise, "radius": self.radius}

    def at_multiple_of(self, step: int) -> "Fidelity":
        """This fidelity at a valid rate: a preset's is rounded up, and an explicit invalid one refused."""
        above = -(-self.hz // step) * step
        if above != self.hz and not isinstance(self.hz, _Nominal):
            nearest = " or ".join(str(hz) for hz in (above - step, above) if hz >= MIN_HZ)
            raise InputError(
                f"hz={self.hz} must be a multiple of {step}, to fit the decision rates: use {nearest}"
            )
        return replace(self, hz=above) if isinstance(self.hz, _Nominal) else self


PRESETS = {
    "low": Fidelity(hz=_Nominal(5), model="kinematic"),
    "medium": Fidelity(hz=_Nominal(10)),
    "high": Fidelity(hz=_Nominal(20)),
    "reference": Fidelity(),
}


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """The standard deviation of the error in what the driver sees of other vehicles, at `noise=1`."""

    position: float = 0.3  # m, on each axis
    speed: float = 0.3  # m/s

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (_is_number(value) and value >= 0):
                raise InputError(f"the sensor's {name} error must be a number from 0 up, not {value!r}")


def parse_fidelity(value: Any, scenario: str | None = None) -> Fidelity:
    """A Fidelity, a mapping of knobs, a preset's name, "hz=20,model=dynamic", or a saved preset's path."""
    if isinstance(value, Fidelity):
        return value
    if isinstance(value, Mapping):
        for knob in value.keys() - set(KNOBS):
            raise unknown("fidelity knob", knob, KNOBS)
        return Fidelity(**value)
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"a fidelity is a preset's name, a Fidelity or a preset file, not {value!r}")
    if is_preset_file(value):
        return parse_fidelity(read_preset(Path(value), scenario))
    text = os.fspath(value)
    if text in PRESETS:
        return PRESETS[text]
    if "=" not in text:
        raise unknown("fidelity preset", text, PRESETS)
    pairs = [[word.strip() for word in pair.partition("=")] for pair in text.split(",") if pair.strip()]
    knobs = {knob: _knob_value(setting) for knob, _, setting in pairs}
    if len(knobs) < len(pairs):
        raise InputError(f"the fidelity {text!r} sets a knob twice")
    return parse_fidelity(knobs)


def _knob_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None if text.lower() == "none" else text


def is_preset_file(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and value.lower().endswith(".json"))


def read_preset(path: Path, scenario: str | None, others: Iterable[str] = ()) -> Mapping[str, Any]:
    """The knobs that a saved preset has for a scenario. `others` are the rest of the study's."""
    from jfenv.scenarios import list_scenarios

    try:
        saved = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the preset {path}: {error}") from None
    if not (isinstance(saved, dict) and isinstance(saved.get("fidelity"), dict)):
        raise InputError(f'{path} is not a preset: it has no "fidelity"')
    if saved.get("format", 1) != 1:
        raise InputError(f"{path} has format {saved['format']!r}, and this jfenv reads format 1")
    keys, own = ("format", "fidelity", "fidelities", "scenarios", "evidence"), saved.get("fidelities", {})
    for key in saved.keys() - keys:
        raise InputError(f"{path}: {unknown('key', key, keys)}")
    tuned = [check.get("scenario") for check in saved.get("evidence", {}).get("validation", ())]
    known = [
        name for name in (*list_scenarios(), scenario, *others, *saved.get("scenarios", ()), *tuned) if name
    ]
    for name in own.keys() - known:
        raise InputError(f"{path}: {unknown('scenario', name, dict.fromkeys(known))}")
    return own.get(scenario, saved["fidelity"])
