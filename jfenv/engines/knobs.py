"""The table of knobs. It names their kernels and imports none, so it needs no Numba."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from jfenv.engines.models import MODELS
from jfenv.errors import InputError, unknown

MIN_HZ, MAX_HZ = 5, 1000


class Nominal(int):
    """A rate that nobody chose exactly, and which may therefore be rounded up to a valid one."""


def is_number(value: Any) -> bool:
    # Asking `Real` is slow, and tuning prices thousands of fidelities.
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True, kw_only=True)
class Knob:
    """Kernels read its value as `rules.<name>`. Its own are "module:name", and do not run at its default."""

    name: str
    default: Any  # the reference's, and so that of a fidelity saved before the knob existed
    tried: list[Any] | tuple[float, float]  # by tuning: choices, or the ends of a range
    accepts: Callable[[Any], bool]
    must_be: str = ""  # what a refusal says; with none, it offers the choices
    kind: Callable[[Any], Any] = float  # what a value other than None is kept as
    words: str  # its part of `str(Fidelity)`
    title: str  # of a plot's axis
    senses: str | None = None  # (rules, world, cars, seen, decision): amends what the sensor put in `seen`
    actuates: str | None = None  # (rules, car): amends the driver's `acceleration` and `slip` for one frame
    cost: float = 0.0  # ns a frame, while its kernels run
    state: str = ""  # the names of numbers that it keeps in a car's record, which start at 0

    def checked(self, value: Any) -> Any:
        if self.accepts(value):
            return None if value is None else self.kind(value)
        if self.must_be:
            raise InputError(f"{self.name} must be {self.must_be}, not {value!r}")
        raise unknown(self.name, value, map(str, self.tried))

    def as_rule(self, value: Any) -> float:
        """None is no limit, and a word is its place among the choices."""
        return math.inf if value is None else self.tried.index(value) if isinstance(value, str) else value


_ROWS = [
    Knob(
        name="hz",
        default=Nominal(100),
        tried=[5, 10, 15, 20, 25, 30, 40, 50, 100],  # once rounded up to valid rates
        accepts=lambda hz: is_number(hz) and MIN_HZ <= hz <= MAX_HZ and hz == int(hz),
        must_be=f"a whole number from {MIN_HZ} to {MAX_HZ}",
        kind=lambda hz: hz if isinstance(hz, Nominal) else int(hz),
        words="{hz} Hz {model}",
        title="physics rate (Hz)",
    ),
    Knob(
        name="model",
        default="dynamic",
        tried=list(MODELS),
        accepts=lambda name: isinstance(name, str) and name in MODELS,
        kind=str,
        words="",  # it follows the rate
        title="vehicle model",
    ),
    Knob(
        name="noise",
        default=1.0,
        tried=(0.0, 1.0),
        accepts=lambda scale: is_number(scale) and 0 <= scale <= 100,
        must_be="a number from 0 to 100",
        words="noise {noise:.3g}",
        title="sensor noise (1 is the study's)",
    ),
    Knob(  # traffic further than this from the driver coasts along its lane
        name="radius",
        default=None,
        tried=[25.0, 50.0, 100.0, None],
        accepts=lambda metres: metres is None or (is_number(metres) and metres > 0),
        must_be="a positive number of metres, or none",
        words="radius {radius:g} m",
        title="radius of simulated traffic (m)",
    ),
]
KNOBS = {knob.name: knob for knob in _ROWS}
SENSING = {knob.name: knob.senses for knob in _ROWS if knob.senses}
ACTUATING = {knob.name: knob.actuates for knob in _ROWS if knob.actuates}
