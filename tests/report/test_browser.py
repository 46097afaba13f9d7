"""The report as a reader meets it, in each browser."""

import base64
import io
import re
import shlex
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from jfenv.report.html import counterexample_html, result_html, write_report
from tests.report.browsers import BROWSERS, installed, launched
from tests.report.staged import CONTACT, counterexample, result_of

MARKUP = """</script><img src=x onerror="document.title='ran'">'{{ 7*7 }}$\\frac$; rm"""


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launched(request.param) as page:
        yield page


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards checks that it logged nothing and loaded nothing else."""
    browser.complaints.clear()
    yield browser.open
    assert browser.complaints == []
    loaded = browser.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert [name for name in loaded if not name.startswith("data:")] == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """With a second example, which is folded away."""
    folder, case = tmp_path_factory.mktemp("staged"), counterexample()
    second = case.model_copy(update={"file": "counterexamples/0002.json", "seed": 4242})
    write_report(result_of(case, folder=folder, counterexamples=[case, second]), folder / "report.html")
    return folder / "report.html"


def driver_positions(page):
    moves = [body.get_attribute("transform") for body in page.all('[data-vehicle="0"]')[:2]]
    return [float(re.match(r"translate\((\S+)", move)[1]) for move in moves]


def brightness(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("L"))


def printed(page, folder):
    (folder / "report.pdf").write_bytes(base64.b64decode(page.driver.print_page()))
    return folder / "report.pdf"


def test_the_slider_moves_the_failure_and_its_escape(visit, report):
    page = visit(report)
    assert page.texts(".status")[0] == f"driver at 25.0 m/s, contact at {CONTACT:.2f} s"
    page.slide(3)
    assert driver_positions(page) == pytest.approx([175, 172])
    assert page.texts(".status")[:2] == [
        "driver at 25.0 m/s, hazard at 1.25 s",
        "driver at 19.0 m/s, took over at 2.00 s",
    ]
    page.slide(0.5)
    assert (
        page.texts(".status")[0] == "driver at 25.0 m/s" and not page.one('[data-vehicle="2"]').is_displayed()
    )
    page.press("Play")
    WebDriverWait(page.driver, 20).until(lambda _: driver_positions(page)[0] > 120)


def test_buttons_and_keys_step_and_jump(visit, report):
    page, times = visit(report), []
    for label in ("Hazard", "+0.1", "+0.1", "\N{MINUS SIGN}0.1", "Takeover", "Contact"):
        page.press(label)
        times.append(page.one("output").text)
    assert times == ["1.25 s", "1.30 s", "1.40 s", "1.30 s", "2.00 s", "4.00 s"]
    page.one("input").send_keys(Keys.LEFT, Keys.LEFT)
    assert page.one("output").text == "3.80 s" and driver_positions(page)[0] == pytest.approx(195)


def test_the_car_that_is_hit_is_marked_in_both_takes(visit, report):
    page = visit(report)
    marked = [mark.find_element("xpath", "..") for mark in page.all("svg .hit") if mark.is_displayed()]
    assert [body.get_attribute("data-vehicle") for body in marked] == ["1", "1"]
    assert "the car that is hit" in page.texts(".legend")[0]


def test_a_copied_command_can_be_pasted(visit, report):
    page = visit(report)
    page.press("Copy")
    WebDriverWait(page.driver, 20).until(lambda _: page.one(".copy button").text == "Copied")
    field = page.run("return document.body.appendChild(document.createElement('textarea'))")
    field.send_keys(Keys.CONTROL, "v")
    assert shlex.split(field.get_property("value")) == [
        *("jfenv", "replay"),
        str(report.parent / "counterexamples/0001.json"),
    ]


def test_the_first_screen_explains_itself(visit, report):
    page = visit(report)
    assert page.texts(".terms dt") == ["The driver", "To fail", "Start with"]
    assert page.run("return document.querySelector('.answers').getBoundingClientRect().bottom") < 800
    assert page.run("return [...document.images].every(image => image.naturalWidth > 0)")
    page.all(".terms a")[-1].click()
    assert page.one(":target h3").text == "The driver rear-ends a car that cut in"


def test_the_player_fits_a_phone_with_its_cars_large_enough_to_see(visit, report):
    page = visit(report, 360, 640)
    assert page.run("return document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    assert page.one(".player").rect["height"] < 640 and page.one("input").rect["width"] > 200
    assert (
        min(button.rect["height"] for button in page.one(".player").find_elements("tag name", "button")) >= 44
    )
    inside = """const [car, view] = [...arguments].map(element => element.getBoundingClientRect());
        return car.width >= 25 && car.left > view.left && car.right < view.right"""
    for time in (1.25, 3, CONTACT):
        page.slide(time)
        for vehicle in (0, 1):
            assert page.run(inside, page.one(f'[data-vehicle="{vehicle}"] rect'), page.one("svg"))


def test_a_print_leaves_nothing_folded(visit, report, tmp_path):
    page = visit(report)
    assert "4242" not in page.one("body").text
    command = [installed("pdftotext"), printed(page, tmp_path), "-"]
    text = " ".join(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "with seed 4242" in text and "Example 2" in text and text.count("25 m") == 2
    assert "Copy" not in text and page.all("details[open]") == []


@pytest.mark.parametrize("name", BROWSERS)
def test_a_dark_screen_gets_dark_plots_and_still_prints_on_white(name, report, tmp_path):
    with launched(name, dark=True) as page:
        page.open(report)
        for part in ("header", ".plots img", ".take svg"):
            pixels = brightness(page.one(part).screenshot_as_png)
            assert np.median(pixels) < 80 and pixels.max() > 150
        command = [installed("pdftoppm"), "-png", "-r", "40", "-f", "2", "-l", "2", printed(page, tmp_path)]
    assert (brightness(subprocess.run(command, capture_output=True, check=True).stdout) < 80).mean() < 0.03


def test_users_text_stays_text(visit, tmp_path):
    texts = {"warnings": [MARKUP], "notes": [MARKUP], "settings": {"spec": MARKUP}}
    result = result_of(counterexample(MARKUP), folder=tmp_path, **texts)
    write_report(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.one(".warning").text == MARKUP and MARKUP in page.driver.title
    assert len(page.all("script")) == 1 and page.all('img[src="x"]') == []
    replay, again = map(shlex.split, page.texts(".command"))
    assert replay[-1] == f"{MARKUP}.py:act" and MARKUP in again
    for image in re.findall(r"svg\+xml;base64,([^\"]+)", page.driver.page_source):
        assert not ElementTree.fromstring(base64.b64decode(image)).findall(".//{*}img")
    assert "<img" not in result_html(result)


def test_a_counterexample_plays_in_a_notebook(visit, tmp_path):
    cell = '<!doctype html><meta charset="utf-8">' + counterexample_html(counterexample(MARKUP))
    (tmp_path / "cell.html").write_text(cell)
    page = visit(tmp_path / "cell.html")
    page.driver.switch_to.frame(page.one("iframe"))
    page.slide(1)
    assert driver_positions(page) == pytest.approx([125, 125])
