"""The report's sentences."""

import json
import math
import re
import shlex
from pathlib import Path
from typing import Any

from jfenv.core.rate import Rate
from jfenv.core.settings import INCIDENTAL, OPTIONS
from jfenv.formats.counterexample import Counterexample
from jfenv.formats.result import Result
from jfenv.studies import takes

PURPOSES = {
    "checking": "checking the driver",
    "uniform": "random episodes",
    "search": "searching",
    "confirming": "confirming at the reference",
    "escapes": "trying escapes",
    "tuning": "comparing fidelities",
    "validating": "checking the chosen fidelity",
    "explaining": "trying the policy's own actions",
    "describing": "finding where the failures lie",
    "reporting": "simplifying and replaying the examples",
}


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "not measured"
    return f"{value:,.0f}" if abs(value) >= 1000 and abs(value) < 1e9 else f"{value:.4g}"


def percent(share: float) -> str:
    """With two digits of its distance from 0%, or one of its distance from 100%."""
    room = min(share, 1 - share)
    decimals = max((share < 0.5) - math.floor(math.log10(100 * room) + 1e-3), 0) if room > 1e-9 else 0
    return f"{share:.{decimals}%}"


def rate(measured: Rate) -> str:
    if measured.value is None:
        return "not measured"
    return f"{measured.hits:,} of {measured.total:,} ({percent(measured.low)} to {percent(measured.high)})"


def count(measured: Rate) -> str:
    """With no interval, for episodes that were not drawn independently."""
    return f"{measured.hits:,} of {measured.total:,}"


def recall(result: Result) -> Rate:
    """The chosen fidelity's, on random episodes of the scenarios that use it."""
    checks = result.tuning.validation if result.tuning else []
    chosen = dict(result.fidelity).items()  # it may have knobs that were added after the run was saved
    own = [c.recall for c in checks if c.fidelity.items() <= chosen and not c.unseen_scenario]
    return Rate.pooled(own)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def replay_command(case: Counterexample) -> str:
    """As typed in the run's folder."""
    return shlex.join(case.replay_command(Path()))


def study_file(result: Result) -> str | None:
    """The run's settings as TOML, or None if one of them was an object in Python."""
    settings = {
        name: value
        for name, value in result.settings.items()
        if name in OPTIONS and name not in INCIDENTAL and takes(result.command, name)
    }
    if re.search(r'"<[^"]*>"', json.dumps(settings)):
        return None
    return "\n".join(
        f"{name} = {_toml(value)}" for name, value in settings.items() if value not in (None, [], {})
    )


def _toml(value: Any) -> str:
    """TOML has no null. Where one can occur, it means the same as leaving the key out."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
            + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
