"""A run folder under Ctrl-C, kills and a full disk."""

import errno
import os
import random
import signal
import time

import pytest

import jfenv
from jfenv.cli import invoke
from jfenv.core.reading import settings_from
from jfenv.lab.lab import Lab
from jfenv.simulators.load import load
from jfenv.studies.falsify import falsify as study
from tests.studies import boxes
from tests.studies.boxes import SPEC, Counting, box, coast, outcome

STUDY = {"spec": SPEC, "budget": 40, "falsifier": "cmaes"}


def falsify(scenario, **options):
    """Without the report, which takes most of the time."""
    return study(Lab(*load(settings_from({"scenario": scenario, **STUDY, **options}))))


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.glob("counterexamples/[0-9]*.json")}


def test_ctrl_c_leaves_a_readable_run_that_resumes_without_simulating_twice(tmp_path):
    whole, before, after = Counting(), Counting(stop_at=150), Counting()
    unbroken = falsify(box(whole, knobs=True))
    with pytest.raises(KeyboardInterrupt) as stop:
        falsify(box(before, knobs=True), out=tmp_path)
    partial = jfenv.load(tmp_path)
    assert partial.state == stop.value.result.state == "interrupted"
    assert partial.counterexamples and 100 < len(partial.episodes) <= 150
    assert outcome(falsify(box(after, knobs=True), out=tmp_path, resume=True)) == outcome(unbroken)
    assert before.calls + after.calls[1:] == whole.calls  # the first sees that the last failure still fails
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "counterexamples",
        "episodes.csv",
        "failures.jsonl",
        "result.json",
    ]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_run_killed_at_twenty_random_moments_ends_as_an_unbroken_one(tmp_path):
    def slow(*arguments):
        time.sleep(0.002 * (os.getpid() != parent))
        return coast(*arguments)

    parent = os.getpid()
    options = {"budget": 150, "failures": 10}  # each failure is saved as soon as it is confirmed
    unbroken, moments, kept = falsify(box(slow, knobs=True), **options), random.Random(0), {}
    for _ in range(20):
        if not (child := os.fork()):
            try:
                falsify(box(slow, knobs=True), out=tmp_path, resume=True, **options)
            finally:
                os._exit(0)
        time.sleep(moments.uniform(0, 0.3))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
        assert saved(tmp_path).items() >= kept.items()
        kept = saved(tmp_path)
        if kept:
            assert len(jfenv.load(tmp_path).counterexamples) == len(kept)
    falsify(box(slow, knobs=True), out=tmp_path, resume=True, **options)
    assert kept and saved(tmp_path).items() >= kept.items()
    assert outcome(jfenv.load(tmp_path)) == outcome(unbroken)


@pytest.mark.parametrize("writes", [0, 3, 6])
def test_a_full_disk_gives_status_3_and_harms_nothing(tmp_path, monkeypatch, capsys, writes):
    synced, kept = os.fsync, {}

    def filling(descriptor):
        nonlocal writes
        if (writes := writes - 1) < 0:
            kept.update(saved(tmp_path / "run"))
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        synced(descriptor)

    command = ["falsify", "--scenario", f"{boxes.__file__}:plain", "--spec", SPEC, "--falsifier", "cmaes"]
    command += ["--budget", "40", "--out", str(tmp_path / "run"), "--resume"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        assert invoke(command) == 3
    assert capsys.readouterr().err.endswith("No space left on device\n")
    assert saved(tmp_path / "run") == kept and not list(tmp_path.rglob("*.part"))
    resumed = falsify(f"{boxes.__file__}:plain", out=tmp_path / "run", resume=True)
    assert outcome(resumed)[2] == outcome(falsify(boxes.plain))[2]


def test_a_run_is_neither_overwritten_nor_resumed_as_another(tmp_path):
    first = falsify(box(Counting()), out=tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(jfenv.InputError, match="already holds a run"):
        falsify(box(), out=tmp_path)
    with pytest.raises(jfenv.InputError, match=r"another seed \(0, not 1\)"):
        falsify(box(), out=tmp_path, resume=True, seed=1)
    with pytest.raises(jfenv.InputError, match="give scenario again"):
        jfenv.falsify(out=tmp_path, resume=True)
    assert outcome(falsify(box(Counting(stop_at=0)), out=tmp_path, resume=True)) == outcome(first)
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_two_runs_cannot_share_a_folder(tmp_path):
    def intruding(*arguments):
        with pytest.raises(jfenv.InputError, match="another run is writing"):
            falsify(box(), out=tmp_path, resume=True)
        return coast(*arguments)

    assert falsify(box(intruding), out=tmp_path, budget=2).error_count == 0


def test_bad_input_that_shows_at_the_first_call_leaves_no_run_behind(tmp_path):
    with pytest.raises(jfenv.InputError, match="did you mean 'gap'"):
        falsify(box(), out=tmp_path / "run", spec="always(gaps > 0)")
    assert not list(tmp_path.iterdir())
