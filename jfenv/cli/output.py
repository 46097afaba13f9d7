"""What a command prints, and its exit status."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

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


def show(result: Any, as_json: bool, text: str | None = None) -> None:
    """A record or a dict as JSON, or else in words and then `text`. Warnings go to standard error."""
    if as_json:
        print(json.dumps(result if isinstance(result, dict) else result.as_dict(), indent=1, allow_nan=False))
    elif isinstance(result, dict):
        print(text)
    else:
        print(result.model_copy(update={"warnings": []}), *filter(None, [text]), sep="\n")
    for warning in getattr(result, "warnings", ()):
        _log.warning("jfenv: warning: %s", warning)


def gate(failures: int, inconclusive: str | None) -> None:
    """End with the status of a check, which passes only on evidence."""
    if failures:
        raise typer.Exit(VIOLATED)
    if inconclusive:
        raise RunError(f"this is no pass: {inconclusive}")


@contextmanager
def job(as_json: bool) -> Iterator[None]:
    """Keep standard output for the result, and show what there is of one after Ctrl-C."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt as stop:
        if (partial := getattr(stop, "result", None)) is not None:
            show(partial, as_json)
        else:
            print("jfenv: interrupted", file=sys.stderr)
        raise typer.Exit(UNFINISHED) from None
