"""The code in the README and in docs/ runs as written, and so do the notebooks and a clean install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jfenv.core.preset import Preset
from jfenv.core.settings import Settings
from jfenv.formats.result import Result
from jfenv.formats.task import Task

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *(ROOT / "agents").glob("*.md")]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"```.*?```", re.DOTALL)
OWN_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run(*command, folder, **variables):
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.manual
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_code_runs_in_order(page, tmp_path):
    shutil.copytree(ROOT / "agents", tmp_path / "agents")
    shell = "import subprocess; subprocess.run(['bash', '-ec', {!r}], check=True)"
    blocks = [
        code if kind == "python" else shell.format(code) for kind, code in BLOCK.findall(page.read_text())
    ]
    (tmp_path / "page.py").write_text("\n".join(blocks))
    run(sys.executable, "page.py", folder=tmp_path, **OWN_PATH)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """(file, anchor) pairs."""
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [
        (file.name, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)
    ] == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


@pytest.mark.parametrize(
    ("page", "model"),
    [("commands.md", Settings), ("formats.md", Result), ("formats.md", Task), ("formats.md", Preset)],
)
def test_every_option_and_saved_key_is_described(page, model):
    text = (ROOT / "docs" / page).read_text()
    keys = [key for key, field in model.model_fields.items() if not field.exclude and key != "format"]
    assert [key for key in keys if f"`{key}`" not in text] == []


@pytest.mark.notebook
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_was_saved_with_its_outputs_and_runs(path, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells)
    shutil.copytree(ROOT / "agents", tmp_path / "agents")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setenv("PATH", OWN_PATH["PATH"])
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()


@pytest.mark.manual
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_once_installed_in_an_empty_venv(source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, folder=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", folder=tmp_path)
    run("venv/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", package, folder=tmp_path)
    run("venv/bin/jfenv", "run", "--out", "run", folder=tmp_path)
    assert (tmp_path / "run" / "report.html").stat().st_size > 10_000
    assert list((tmp_path / "run" / "counterexamples").glob("*.json"))
    make = "import gymnasium; print(gymnasium.make('jfenv:jfenv/CutIn-v0').reset(seed=0)[0].shape)"
    assert run("venv/bin/python", "-c", make, folder=tmp_path).strip() == "(31,)"
    shutil.rmtree(tmp_path / "venv")
