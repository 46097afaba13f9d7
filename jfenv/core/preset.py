"""A fidelity saved as a file, which `fidelity=` and `--fidelity` accept by its path."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from jfenv.core.knobs import from_label
from jfenv.core.record import Record
from jfenv.errors import InputError, unknown

_Values = dict[str, bool | int | float | str | None]


class Preset(Record):
    """The knobs for all scenarios, those for single ones, and what was measured of them."""

    format: Literal[1] = 1
    fidelity: _Values
    fidelities: dict[str, _Values] = {}
    scenarios: list[str] = []  # that it was tuned on
    evidence: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _no_other_key(cls, saved: Any) -> Any:
        for key in saved.keys() - cls.model_fields if isinstance(saved, dict) else ():
            raise unknown("key", key, cls.model_fields)
        return saved


def knobs_in(given: Any, scenario: str | None, others: Iterable[str] = ()) -> Any:
    """The knobs that a preset's file or `knob=value` text has for a scenario. Anything else is left as it is.

    A preset may name that scenario, the `others`, and those that it was tuned on.
    """
    if not (isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(".json"))):
        return from_label(given) if isinstance(given, str) and "=" in given else given
    preset = Preset.load(Path(given))
    validated = (check.get("scenario") for check in preset.evidence.get("validation", ()))
    known = dict.fromkeys(filter(None, (*others, scenario, *preset.scenarios, *validated)))
    for name in preset.fidelities.keys() - known:
        raise InputError(f"{given}: {unknown('scenario', name, known)}")
    return preset.fidelities.get(scenario or "", preset.fidelity)
