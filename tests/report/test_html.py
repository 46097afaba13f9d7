import base64
import re
import shlex
import shutil
import tomllib
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import jfenv
from jfenv.core.rate import FailureRate, Rate
from jfenv.core.reading import settings_from
from jfenv.core.settings import described
from jfenv.formats.mode import Mode
from jfenv.formats.result import Result, ScenarioResult
from jfenv.report import words
from jfenv.report.html import counterexample_html, result_html, write_report
from jfenv.tuning.results import Tuning
from tests.report.staged import CONTACT, counterexample

MARKUP = """</script><img src=x onerror="document.title='ran'">'{{ 7*7 }}$\\frac$; rm"""


def result_of(case, **changes):
    fields = {
        "command": "falsify",
        "fidelity": case.task.reference | {"hz": 10},
        "fidelity_cost": 0.12,
        "budget": 100,
        "cost": 90,
        "simulations": 600,
        "distinct_failures": 1,
        "modes": [Mode(scenario=case.scenario, mode=case.mode, distinct_failures=1)],
        "counterexamples": [case],
        "failures": [case],
        "rejected": {"no escape found": 17},
        "uniform": FailureRate.of(2, 50),
        "driver": case.task.driver,
        "scenarios": {case.scenario: ScenarioResult(task=case.task, distinct_failures=1)},
    }
    return Result(**fields | changes)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards checks that it logged nothing and asked for nothing else."""
    page, events = browser.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    opened = []

    def go(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert events == opened


def driver_positions(page):
    moves = page.locator('[data-vehicle="0"]').evaluate_all(
        "all => all.map(g => g.getAttribute('transform'))"
    )
    return [float(re.match(r"translate\((\S+)", move)[1]) for move in moves]


def test_the_slider_moves_the_failure_and_its_escape(visit, tmp_path):
    case = counterexample()
    write_report(result_of(case), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator(".status").first.inner_text() == f"25.0 m/s, contact at {CONTACT:.2f} s"
    page.locator("input[type=range]").fill("3")
    assert driver_positions(page) == pytest.approx([175, 172])
    assert page.locator(".status").all_inner_texts() == ["25.0 m/s", "19.0 m/s, took over at 2.00 s"]
    page.locator("input[type=range]").fill("0.5")
    assert page.locator('[data-vehicle="2"]').first.is_hidden()
    page.get_by_text("Play", exact=True).click()
    page.get_by_text(re.compile(r"^[1-7]\.\d s$")).wait_for()
    assert driver_positions(page)[0] > 120


def test_it_opens_with_the_answer_and_fits_a_phone(visit, tmp_path):
    write_report(result_of(counterexample()), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    answer = page.locator("header").inner_text()
    assert (
        "Rear-ends a car that cut in" in answer
        and "2 of 50" in answer
        and "12% of the reference's cost" in answer
    )
    assert page.locator(".command").inner_text() == "jfenv replay counterexamples/0001.json"
    assert "no escape found\t17" in page.locator("#rejected").inner_text()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_users_text_stays_text(visit, tmp_path):
    result = result_of(counterexample(MARKUP), warnings=[MARKUP], notes=[MARKUP], settings={"spec": MARKUP})
    write_report(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator(".warning").inner_text() == MARKUP and MARKUP in page.title()
    assert page.locator("script").count() == 1 and page.locator('img[src="x"]').count() == 0
    assert shlex.split(page.locator(".command").inner_text())[-1] == f"{MARKUP}.py:act"
    for image in re.findall(r"svg\+xml;base64,([^\"]+)", page.content()):
        assert not ElementTree.fromstring(base64.b64decode(image)).findall(".//{*}img")
    assert "<img" not in result_html(result)


def test_a_counterexample_plays_in_a_notebook(visit, tmp_path):
    (tmp_path / "cell.html").write_text(counterexample_html(counterexample(MARKUP)))
    frame = visit(tmp_path / "cell.html").frame_locator("iframe")
    frame.locator("input[type=range]").fill("1")
    assert driver_positions(frame) == pytest.approx([125, 125])


def test_a_run_that_found_nothing_does_not_say_safe(tmp_path):
    nothing = {
        "distinct_failures": 0,
        "modes": [],
        "counterexamples": [],
        "failures": [],
        "uniform": FailureRate.of(0, 50),
    }
    write_report(result_of(counterexample(), state="interrupted", **nothing), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "no failure found so far" in page and "Under 7.1%" in page and "not finished" in page
    assert not re.search(r"\bsafe\b", page)


def test_the_folder_alone_gives_the_same_report(visit, box_run, tmp_path):
    moved = shutil.copytree(box_run.folder, tmp_path / "moved")
    write_report(jfenv.load(moved), moved / "again.html")
    assert (moved / "again.html").read_text() == (box_run.folder / "report.html").read_text()
    titles = visit(moved / "again.html").locator("img").evaluate_all("all => all.map(image => image.alt)")
    assert {"Plot: Cost against disagreement", "Plot: The effect of hz", "Plot: Each parameter alone"} <= set(
        titles
    )


def test_the_study_file_gives_the_runs_settings():
    given = {
        "scenario": ["cut-in"],
        "spec": {'"é"': "always(ttc\n> 1)"},
        "parameters": {"gap": [10, 30], "cut-in.speed": 20},
        "fidelity": {"hz": 20, "model": "dynamic"},
        "budget": 1e5,
        "seed": 3,
    }
    settings = described(settings_from(given))
    study = tomllib.loads(words.study_file(result_of(counterexample(), settings=settings)))
    assert described(settings_from(study)) == settings


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.00042, "0.042%"), (0.1, "10%"), (0.997, "99.7%"), (1, "100%")]
)
def test_a_percentage_never_rounds_to_none_or_all(share, text):
    assert words.percent(share) == text


@pytest.mark.parametrize(("total", "answer"), [(2, "Too early to say"), (40, "It shows 100%")])
def test_trust_in_the_cheap_simulator_needs_enough_failures(box_run, tmp_path, total, answer):
    [check] = box_run.tuning["validation"]
    other = check | {"fidelity": {"hz": 1}, "recall": Rate.of(0, 50).as_dict()}
    tuning = box_run.tuning.as_dict() | {
        "validation": [check | {"recall": Rate.of(total, total).as_dict()}, other]
    }
    write_report(box_run.model_copy(update={"tuning": Tuning(**tuning)}), tmp_path / "report.html")
    assert answer in (tmp_path / "report.html").read_text()
