"""Whole files or none: atomic writes, and reads within a limit."""

import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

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
def reading(path: str | Path) -> Iterator[None]:
    """Report a file that cannot be read as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{UNFINISHED}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a file atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without any byte-order mark."""
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


MAX_MODEL_BYTES = 512 * 2**20  # of a model file, packed or unpacked

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
# What a damaged zip raises, beyond a malformed structure inside it.
UNREADABLE = (*MALFORMED, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def check_size(size: int, name: str) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(f"{name} holds {size >> 20:,} MB; the limit is {MAX_MODEL_BYTES >> 20} MB")


def read_file(path: Path) -> bytes:
    """A model file's bytes, within the limit."""
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    check_size(path.stat().st_size, path.name)
    with reading(path):
        return path.read_bytes()


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """A zip that unpacks to no more than the limit. zipfile never reads past a member's declared size."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_size(sum(member.file_size for member in archive.infolist()), f"{name}, unpacked,")
    return archive


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npz file, within the limit. One that holds pickles raises ValueError."""
    content = read_file(path)
    open_zip(content, path.name)
    return dict(np.load(io.BytesIO(content), allow_pickle=False))
