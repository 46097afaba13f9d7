"""A run is resumed only on the code that it began with, and a killed one shows all that it found."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import jfenv
from tests.studies.boxes import SPEC, box, coast

BOX = """
import json, pathlib, jfenv

def simulate(params, fidelity, seed):
    from physics import LIMIT
    here = pathlib.Path(__file__).parent
    if (here / "stop").exists() and (here / "run" / "counterexamples").exists():
        raise KeyboardInterrupt
    return {"gap": LIMIT + json.loads((here / "data.json").read_text()) - params["x"]}

box = jfenv.BlackBox(simulate, {"x": (0, 1)})
"""
SCENARIO = """
import dataclasses, jfenv
scenario = dataclasses.replace(jfenv.get_scenario("cut-in"), name="mine", horizon=8)
"""


@pytest.fixture
def stopped(tmp_path):
    for name, text in {"box.py": BOX, "physics.py": "LIMIT = 0.5", "data.json": "0", "stop": ""}.items():
        (tmp_path / name).write_text(text)
    study = {"scenario": f"{tmp_path}/box.py:box", "spec": SPEC, "budget": 30, "falsifier": "random"}
    with pytest.raises(KeyboardInterrupt):
        jfenv.falsify(**study, out=tmp_path / "run")
    (tmp_path / "stop").unlink()
    yield {**study, "out": tmp_path / "run", "resume": True}
    sys.modules.pop("physics", None)
    sys.path.remove(str(tmp_path))


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("box.py", BOX.replace("- params", "+ params"), "box.py has changed"),
        ("physics.py", "LIMIT = 2", "physics.py has changed"),
        ("data.json", "5", "no longer happens"),
    ],
    ids=["box", "neighbour", "data"],
)
def test_an_edited_black_box_is_refused_until_it_is_restored(stopped, tmp_path, file, text, cause):
    original = (tmp_path / file).read_text()
    (tmp_path / file).write_text(text)
    with pytest.raises(jfenv.InputError, match=cause):
        jfenv.falsify(**stopped)
    (tmp_path / file).write_text(original)
    (tmp_path / "unrelated.py").write_text("")
    assert jfenv.falsify(**stopped).state == "finished"


@pytest.mark.parametrize("edited", ["mine.py", "gains.py"])
def test_an_edited_scenario_or_a_module_beside_the_driver_is_refused(tmp_path, edited):
    (tmp_path / "mine.py").write_text(SCENARIO)
    (tmp_path / "gains.py").write_text("ACTION = 1\n")
    (tmp_path / "driver.py").write_text("from gains import ACTION\ndef drive(seen):\n    return ACTION\n")
    study = {"scenario": f"{tmp_path}/mine.py:scenario", "driver": f"{tmp_path}/driver.py:drive"}
    study |= {"trained_on": "highway-fast-v0", "budget": 12, "counterexamples": 0, "out": tmp_path / "run"}
    jfenv.falsify(**study)
    with (tmp_path / edited).open("a") as file:
        file.write("ACTION = 4\n")
    with pytest.raises(jfenv.InputError, match=f"{edited} has changed"):
        jfenv.falsify(**study, resume=True)


def test_another_function_is_refused(tmp_path):
    study = {"spec": SPEC, "budget": 5, "out": tmp_path}
    jfenv.falsify(box(), **study)
    with pytest.raises(jfenv.InputError, match="has changed"):
        jfenv.falsify(box(lambda *arguments: coast(*arguments) | {"gap": 1}), **study, resume=True)


def test_a_killed_run_reports_the_failures_that_it_had_listed(tmp_path):
    def killed(*arguments):
        listed = tmp_path / "run" / "failures.jsonl"
        if listed.exists() and listed.read_text().count("\n") >= 2 and not (tmp_path / "copy").exists():
            shutil.copytree(tmp_path / "run", tmp_path / "copy")
        return coast(*arguments)

    jfenv.falsify(box(killed), spec=SPEC, budget=200, falsifier="random", out=tmp_path / "run")
    assert json.loads((tmp_path / "copy" / "result.json").read_text())["distinct_failures"] == 0
    result, listed = jfenv.load(tmp_path / "copy"), (tmp_path / "copy" / "failures.jsonl").read_text()
    assert result.distinct_failures == result.modes[0].distinct_failures == listed.count("\n")
    for text in str(result), jfenv.api.calls.report(result).read_text():
        assert f"{listed.count(chr(10))} distinct failures so far" in text


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="open files are listed through /proc")
@pytest.mark.parametrize("spec", [SPEC, "always(gaps > 0)"], ids=["finished", "abandoned"])
def test_no_file_is_deleted_while_it_is_open(tmp_path, monkeypatch, spec):
    unlink, deleted = os.unlink, {}

    def watched(path, **options):
        held = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
        if sys._getframe(2).f_globals["__name__"].startswith("jfenv"):
            deleted[Path(path).name] = os.path.realpath(path) in held
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", watched)
    try:
        jfenv.falsify(box(), spec=spec, budget=5, out=tmp_path / "run")
    except jfenv.InputError:
        assert not (tmp_path / "run").exists()
    assert ".journal" in deleted and not any(deleted.values())
