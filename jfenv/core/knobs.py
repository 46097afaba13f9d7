"""A fidelity as the loops see it, and as `--fidelity` spells it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jfenv.errors import InputError

Knobs = Mapping[str, Any]  # a JSON value for every knob


def label(fidelity: Knobs, digits: int = 6) -> str:
    """Such as `hz=20,model=dynamic`."""
    values = (f"{value:.{digits}g}" if isinstance(value, float) else value for value in fidelity.values())
    return ",".join(f"{knob}={value}" for knob, value in zip(fidelity, values, strict=True))


def from_label(text: str) -> dict[str, Any]:
    pairs = [[word.strip() for word in pair.partition("=")] for pair in text.split(",") if pair.strip()]
    knobs = {knob: _value(word) for knob, _, word in pairs}
    if len(knobs) < len(pairs):
        raise InputError(f"the fidelity {text!r} sets a knob twice")
    return knobs


def _value(word: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return {"none": None, "null": None, "true": True, "false": False}.get(word.lower(), word)
