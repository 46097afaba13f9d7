"""What a command prints, and its exit status."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

VIOLATED, BAD_INPUT, UNFINISHED = 1, 2, 3


def show(result: Any, as_json: bool, text: str | None = None) -> None:
    """A record or a dict as one JSON object, or else in plain words. Warnings go to standard error."""
    for warning in getattr(result, "warnings", ()):
        print(f"jfenv: warning: {warning}", file=sys.stderr)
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
