"""A fidelity saved as a file, which `fidelity=` and `--fidelity` accept by its path."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from jfenv.formats.files import Record

Knob = bool | int | float | str | None


class Preset(Record):
    """The knobs for all scenarios, those for single ones, and what was measured of them."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    fidelity: dict[str, Knob]
    fidelities: dict[str, dict[str, Knob]] = Field(default_factory=dict)
    scenarios: list[str] = Field(default_factory=list)  # that it was tuned on
    evidence: dict[str, Any] = Field(default_factory=dict)


def save_preset(
    path: str | Path,
    fidelity: Mapping[str, Knob],
    fidelities: Mapping[str, Mapping[str, Knob]] | None = None,
    evidence: Mapping[str, Any] | None = None,
    scenarios: Sequence[str] = (),
) -> None:
    fields = {"fidelity": fidelity, "fidelities": fidelities or {}, "evidence": evidence or {}}
    Preset.model_validate(fields | {"scenarios": scenarios}).save(path)


def load_preset(path: str | Path) -> Preset:
    return Preset.load(path)
