"""No state of the compile cache changes an answer or stops a run."""

import errno
import os
import runpy
import shutil
import threading
from unittest.mock import Mock

import numba
import pytest

from jfenv import jit

SOURCE = """
from jfenv.jit import kernel

@kernel
def shift(x):
    return x + 123456789
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "_warned", threading.Event())
    return tmp_path / "cache"


@pytest.fixture
def fresh(tmp_path, folder):
    """Makes the kernel as a new process would, with nothing compiled."""
    source = tmp_path / "tiny.py"
    source.write_text(SOURCE)
    return lambda: runpy.run_path(str(source), run_name="__main__")["shift"]


def compiles(shift, x=1):
    """Checks the answer, and says whether it took a compilation."""
    assert shift(x) == x + 123456789
    return any(shift.stats.cache_misses.values())


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: b"\xff garbage" * 50,
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_compiled_once_and_healed(fresh, folder, pattern, damage):
    assert compiles(fresh())
    (file,) = folder.rglob(pattern)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert compiles(fresh())
    assert not compiles(fresh())


def test_damaged_machine_code_is_not_run(fresh, folder):
    assert compiles(fresh())
    (file,) = folder.rglob("*.nbc")
    constant = (123456789).to_bytes(4, "little")
    file.write_bytes(file.read_bytes().replace(constant, bytes(4)))
    assert compiles(fresh())
    assert not compiles(fresh())


def test_code_for_other_types_is_not_run(fresh, folder):
    assert compiles(fresh(), 1) and compiles(fresh(), 0.5)
    for_integers, for_floats = sorted(folder.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)  # as when two processes save at once
    assert compiles(fresh(), 0.5)
    assert not compiles(fresh(), 0.5) and not compiles(fresh(), 1)


@pytest.mark.parametrize("chosen", [True, False], ids=["NUMBA_CACHE_DIR", "home"])
def test_a_file_in_the_folders_place_costs_one_warning(fresh, folder, monkeypatch, caplog, chosen):
    folder.touch()
    if not chosen:
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.setattr(jit, "user_cache_path", lambda name: folder / name)
    assert compiles(fresh()) and compiles(fresh())
    assert caplog.text.count("set NUMBA_CACHE_DIR") == 1
    assert not list(folder.parent.rglob("*.nbi"))  # beside the source, it would outlive a callee's change


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_cache_that_takes_no_more_is_still_read(fresh, monkeypatch, code):
    assert compiles(fresh(), 1)
    step = "os.replace" if code == errno.ENOSPC else "tempfile.TemporaryFile"
    monkeypatch.setattr(step, Mock(side_effect=OSError(code, os.strerror(code))))
    assert not compiles(fresh(), 1)
    assert compiles(fresh(), 0.5) and compiles(fresh(), 0.5)


def test_a_cache_removed_during_a_run_is_made_again(fresh, folder):
    assert compiles(fresh())
    waiting = fresh()
    shutil.rmtree(folder)
    assert compiles(waiting)
    assert not compiles(fresh())


def test_a_user_with_no_home_folder_needs_no_cache(fresh, monkeypatch, caplog):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "user_cache_path", Mock(side_effect=RuntimeError("no home")))
    assert compiles(fresh())
    assert "no home" in caplog.text
