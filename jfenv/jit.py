"""How jfenv compiles with Numba: cached on disk, free of the GIL, and announced."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Kernels are handed their arrays and allocate none, so reference counting is switched off. With it on,
# every call that passes an array pays for atomic increments, which cost more than the physics.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inner(function: F) -> F:
    """Compile a function that only other compiled functions call. It cannot allocate arrays."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def routine(function: F) -> F:
    """Like `inner`, for a function too long to be worth copying into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it. It cannot allocate or return arrays.

    Numba's cache misses a change in a callee's file, so the cache folder is named after the contents
    of the kernel's file and of every file of ours that it imports from, directly or not.
    """
    chosen = numba.config.CACHE_DIR
    root = Path(chosen) if chosen else user_cache_path("jfenv")
    numba.config.CACHE_DIR = os.fspath(root / _digest(Path(inspect.getfile(function))))
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = chosen


@cache
def _digest(source: Path) -> str:
    files, digest = [source], hashlib.sha256()
    for file in files:
        text = file.read_bytes()
        digest.update(text)
        for module in re.findall(rb"^from jfenv\.([\w.]+) import", text, re.MULTILINE):
            imported = Path(__file__).parent.joinpath(*module.decode().split(".")).with_suffix(".py")
            if imported.is_file() and imported not in files:
                files.append(imported)
    return digest.hexdigest()[:16]


class _Announcer(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("jfenv."):
            self.said = True
            print("jfenv: compiling kernels (once, under a minute; they are then cached)", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
