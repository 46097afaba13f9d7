"""A fidelity saved as a file, which `fidelity=` and `--fidelity` accept by its path."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from jfenv.formats.files import Record

Knob = bool | int | float | str | None


class Preset(Record):
    """The knobs for all scenarios, those for single ones, and what was measured of them."""

    format: Literal[1] = 1
    fidelity: dict[str, Knob]
    fidelities: dict[str, dict[str, Knob]] = Field(default_factory=dict)
    evidence: dict[str, Any] = Field(default_factory=dict)


def save_preset(
    path: str | Path,
    fidelity: Mapping[str, Knob],
    fidelities: Mapping[str, Mapping[str, Knob]] | None = None,
    evidence: Mapping[str, Any] | None = None,
) -> None:
    fields = {"fidelity": fidelity, "fidelities": fidelities or {}, "evidence": evidence or {}}
    Preset.model_validate(fields).save(path)


def load_preset(path: str | Path) -> Preset:
    return Preset.load(path)
