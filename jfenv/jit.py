"""How jfenv compiles with Numba: cached on disk, free of the GIL, and announced."""

import hashlib
import inspect
import os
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
    of every compiled file in the kernel's folder and in `sim/kernels`, if its file imports from there.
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
    folders = {source.parent}
    if b"jfenv.sim.kernels" in source.read_bytes():
        folders.add(Path(__file__).parent / "sim" / "kernels")
    texts = [file.read_bytes() for folder in sorted(folders) for file in sorted(folder.glob("*.py"))]
    compiled = [text for text in texts if b"jfenv.jit" in text or b"np.dtype(" in text]
    return hashlib.sha256(b"".join([Path(__file__).read_bytes(), *compiled])).hexdigest()[:16]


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
