"""The recipes in docs/architecture.md, taken from the page: each is one new file and one new row."""

import json
import re
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import pytest

import jfenv
from jfenv.api.calls import study_call
from jfenv.cli import invoke
from jfenv.simulators.kind import kind_named
from tests.engines import test_extending as engines

PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text()
RANGES = {"gap": (40, 90), "speed": (10, 27)}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Adds the file and the row under a heading to the package, for one test, and returns the new module."""
    monkeypatch.chdir(tmp_path)
    added = []

    def recipe(heading):
        section = PAGE.split(f"### {heading}\n")[1].split("\n##")[0]
        ((path, code),) = re.findall(r"```python\n# (\S+)\.py\n(.*?)```", section, re.DOTALL)
        ((home, table, row),) = re.findall(r"```diff\n # (\S+)\.py\n (\w+) = \{\n\+(.*)\n```", section)
        package, _, name = path.replace("/", ".").rpartition(".")
        (folder := tmp_path / package).mkdir()
        (folder / f"{name}.py").write_text(code)
        monkeypatch.setattr(import_module(package), "__path__", [*sys.modules[package].__path__, str(folder)])
        invalidate_caches()
        names = vars(import_module(home.removesuffix("/__init__").replace("/", ".")))
        ((key, value),) = eval(f"{{{row}}}", names).items()
        monkeypatch.setitem(names[table], key, value)
        added.append((package, name))
        return import_module(f"{package}.{name}")

    yield recipe
    for package, name in added:
        del sys.modules[f"{package}.{name}"]
        delattr(sys.modules[package], name)
    kind_named.cache_clear()
    study_call.cache_clear()


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        ended = invoke(line.split())
        out, err = capsys.readouterr()
        assert ended == status, err
        return out or err

    return run


@pytest.fixture
def wall(follow):
    module = follow("Add a simulator")
    Path("mine.py").write_text(f"from {module.__name__} import Wall\n\nwall = Wall({RANGES})\n")
    return module.Wall(RANGES)


def test_a_new_simulator_is_searched_saved_and_replayed_from_python(wall):
    result = jfenv.falsify(wall, budget=200, counterexamples=2, jobs=1, out="run")
    assert result.distinct_failures > 0
    assert result.cost <= 200
    assert "The braking car violates its spec" in str(result)
    for failure in result.failures:
        stopping = failure.params["speed"] ** 2 / (2 * 7)
        assert failure.robustness == pytest.approx(failure.params["gap"] - stopping, abs=0.15)
        assert failure.robustness < 0

    saved = jfenv.load("run")
    assert (saved.kind, saved.failures) == ("wall", result.failures)
    assert "always(gap &gt; 0)" in Path("run/report.html").read_text()
    assert jfenv.replay(saved.counterexamples[0], scenario=wall).reproduced
    assert jfenv.check(saved, scenario=wall).failures == len(saved.counterexamples)


def test_a_new_simulator_is_tuned_searched_reported_and_replayed_by_the_command(wall, command):
    mine = "--scenario mine.py:wall"
    tuned = json.loads(command(f"tune {mine} --budget 2000 --jobs 1 --out tuned --json"))
    assert tuned["fidelity"]["hz"] < 100
    assert tuned["tuning"]["validation"][0]["recall"]["value"] > 0.9

    search = (
        f"falsify {mine} --fidelity tuned/preset.json --parameters speed=27 --budget 100 --jobs 1 --out run"
    )
    command(f"{search} --fail-on-violation", status=1)
    assert {failure.params["speed"] for failure in jfenv.load("run").failures} == {27}
    command(f"{search} --resume")
    Path("run/report.html").unlink()
    command("report run")
    assert "The braking car violates its spec" in Path("run/report.html").read_text()
    assert command(f"replay run/counterexamples/0001.json {mine}").startswith("Reproduced")
    assert command(f"replay run/counterexamples/0001.json {mine} --fidelity hz=5").startswith("Not as saved")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--driver aeb", "driver does not apply to a braking car"),
        ("--spec always(gpa>0)", "did you mean 'gap'"),
        ("--spec gap>0", "`always` is missing"),
        ("--fidelity hz=7", "one of [5, 20, 100]"),
        ("--fidelity low", "knob=value"),
        ("--parameters gap=50:40", "above its high end"),
    ],
)
def test_a_new_simulator_refuses_bad_input(wall, command, options, message):
    assert message in command(f"falsify --scenario mine.py:wall --budget 20 --jobs 1 {options}", status=2)


def test_a_new_study_is_a_python_call_and_a_command(follow, command):
    module = follow("Add a study")
    record = jfenv.survey(scenario="cut-in", driver="aeb", budget=200, jobs=1)
    assert record.rates["cut-in"].total == 100
    assert record.rates["cut-in"].hits > 0
    assert 100 < record.cost <= 200  # escapes are charged too

    line = "survey --scenario cut-in --driver aeb --budget 200 --jobs 1"
    assert command(f"{line} --out run").strip() == str(record)
    assert module.Survey.load("run/survey.json") == record
    assert json.loads(command(f"{line} --json")) == record.as_dict()
    assert "Measure how often" in command("--help")
    assert "one driver" in command(f"{line} --driver idm", status=2)


def test_a_new_study_runs_on_a_new_simulator(follow, wall):
    follow("Add a study")
    rate = jfenv.survey(wall, budget=8000, jobs=1).rates["wall"]
    # The part of the ranges where gap < speed² / 14, which begins at a speed of √560.
    area = (27**3 - 560**1.5) / 42 - 40 * (27 - 560**0.5)
    assert rate.low < area / (50 * 17) < rate.high


@pytest.mark.parametrize(
    ("code", "row"),
    [(engines.SIGHT, engines.SIGHT_ROW), (engines.DRAG, engines.DRAG_ROW)],
    ids=["knob", "model"],
)
def test_the_page_shows_the_knob_and_the_model_that_the_engines_tests_run(code, row):
    assert code.strip() in PAGE
    assert "\n".join(f"+{line}" for line in row.strip("\n").splitlines()) in PAGE
