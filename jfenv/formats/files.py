"""Whole files or none: atomic writes, and JSON records that are checked when read."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from jfenv.errors import InputError, RunError

MAX_BYTES = 256 * 2**20  # of a file that is read whole
UNFINISHED = ".part"  # ends the name of a file that is still being written


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk, or any other refusal to write, as a job that could not finish."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """A text file that takes the place of `path` once it is complete and on the disk."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{UNFINISHED}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a file atomically."""
    with replacing(path) as file:
        file.write(text)


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without any byte-order mark."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def first_problem(error: ValidationError) -> str:
    """One line that names the first field at fault."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    where = ".".join(str(step) for step in problem["loc"])
    return f"{where}: {message[0].lower()}{message[1:]}" if where else message


class Record(BaseModel):
    """Frozen data that is saved as JSON, where a number that is not finite is null."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return json.loads(self.model_dump_json())

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(read_text(Path(path)), path)

    @classmethod
    def parse(cls, text: str, origin: object) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            kind = cls.__name__.lower()
            raise InputError(f"{origin} is not a jfenv {kind} file: {first_problem(error)}") from None
