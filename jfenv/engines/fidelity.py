"""The knobs that trade a simulation's cost against its accuracy."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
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
        return f"{self.hz} Hz {self.model}, noise {self.noise:.3g}{radius}"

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
    if isinstance(value, str | os.PathLike) and value not in PRESETS:
        from jfenv.formats.preset import knobs_in
        from jfenv.scenarios import list_scenarios

        value = knobs_in(value, scenario, list_scenarios())
    if isinstance(value, str):
        if value not in PRESETS:
            raise unknown("fidelity preset", value, PRESETS)
        return PRESETS[value]
    if not isinstance(value, Mapping):
        raise InputError(f"a fidelity is a preset's name, a Fidelity or a preset file, not {value!r}")
    for knob in value.keys() - set(KNOBS):
        raise unknown("fidelity knob", knob, KNOBS)
    return value if isinstance(value, Fidelity) else Fidelity(**value)
