"""What a command prints, and its exit status."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import typer

from jfenv.errors import RunError

VIOLATED, BAD_INPUT, UNFINISHED = 1, 2, 3
_log = logging.getLogger("jfenv")


class _SaidOnce(logging.Handler):
    """Writes each message once, to whatever standard error is by then, such as a progress bar's."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr)


@contextmanager
def speaking() -> Iterator[None]:
    """Show jfenv's notes and warnings for the length of one command."""
    handler, level = _SaidOnce(), _log.level
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(level)


class Shown(NamedTuple):
    """What a command gives. A check also says whether it failed, or else why it is no pass."""

    result: Any  # a record, or a dict that `text` puts in words
    text: Any = None  # what follows a record's own words
    failed: bool = False
    doubt: str | None = None


def show(shown: Shown, as_json: bool) -> None:
    """Print it as one JSON object or in words, with warnings on standard error, and end with its status."""
    result, plain = shown.result, isinstance(shown.result, dict)
    if as_json:
        print(json.dumps(result if plain else result.as_dict(), indent=1, allow_nan=False))
    else:
        print(
            *filter(None, [not plain and str(result.model_copy(update={"warnings": []})), shown.text]),
            sep="\n",
        )
    for warning in getattr(result, "warnings", ()):
        if warning != shown.doubt or shown.failed:
            _log.warning("jfenv: warning: %s", warning)
    if shown.failed:
        raise typer.Exit(VIOLATED)
    if shown.doubt:
        raise RunError(f"this is no pass: {shown.doubt}")


@contextmanager
def job(as_json: bool) -> Iterator[None]:
    """Keep standard output for the result, and show what there is of one after Ctrl-C."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt as stop:
        if (partial := getattr(stop, "result", None)) is not None:
            show(Shown(partial), as_json)
        else:
            print("jfenv: interrupted", file=sys.stderr)
        raise typer.Exit(UNFINISHED) from None
