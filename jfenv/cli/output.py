"""What a command prints, and its exit status."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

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
    """A record or a dict as one JSON object, or else in plain words. Warnings go to standard error."""
    for warning in getattr(result, "warnings", ()):
        _log.warning("jfenv: warning: %s", warning)
    if as_json:
        print(json.dumps(result if isinstance(result, dict) else result.as_dict(), indent=1, allow_nan=False))
    else:
        print(result if text is None else text)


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
