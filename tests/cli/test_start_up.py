"""Status 1 means a violation, so no failure of the command itself may give it."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENTRY = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["jfenv"]
SCRIPT = ["-c", "import sys; from {} import {} as main; sys.exit(main())".format(*ENTRY.split(":"))]


@pytest.fixture
def start(tmp_path):
    """Runs the command as pip's script does. Modules in `tmp_path` hide the installed ones."""

    def run(*arguments, way=SCRIPT, **options):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([sys.executable, *way, *arguments], env=environment, text=True, **options)

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("module", "code", "message", "way"),
    [
        ("gymnasium", "import absent", "No module named 'absent'", SCRIPT),
        ("numpy", "raise SystemExit('wrong processor')", "wrong processor", SCRIPT),
        ("typer", "raise KeyboardInterrupt", "jfenv: interrupted", SCRIPT),
        ("typer", "import absent", "No module named 'absent'", ["-m", "jfenv"]),
    ],
)
def test_a_failed_import_gives_status_3_and_its_cause(start, tmp_path, module, code, message, way):
    (tmp_path / f"{module}.py").write_text(code)
    done = start("--help", way=way)
    assert (done.returncode, done.stdout) == (3, "") and message in done.stderr


@pytest.mark.parametrize("argument", ["--help", "--version"])
def test_a_reader_that_has_left_gives_status_3_quietly(start, closed_pipe, argument):
    done = start(argument, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (3, "")


def test_closed_output_gives_status_3(start):
    assert start("--help", preexec_fn=lambda: os.close(1)).returncode == 3


def test_bad_input_gives_status_2_and_never_1_if_that_cannot_be_said(start, closed_pipe):
    assert start("--nonsense").returncode == 2
    assert start("--nonsense", stderr=closed_pipe).returncode > 1
