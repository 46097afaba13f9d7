"""What the page says."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import jfenv
from jfenv import stl
from jfenv.core.rate import FailureRate, Rate
from jfenv.drivers.driver import BUILT_IN
from jfenv.formats.mode import Mode, Region
from jfenv.formats.result import ScenarioResult
from jfenv.report import words
from jfenv.report.html import write_report
from jfenv.tuning.results import Tuning
from tests.report.staged import counterexample, result_of

RELEASED = Path(__file__).parents[1] / "formats/released/1"
NOTHING = {"distinct_failures": 0, "counterexamples": [], "failures": [], "uniform": FailureRate.of(0, 50)}


@pytest.fixture
def page_of(tmp_path):
    def write(result):
        write_report(result, tmp_path / "page.html")
        return (tmp_path / "page.html").read_text()

    return write


def texts(page, tag):
    """Of each element with a tag."""
    inners = re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", page, re.DOTALL)
    spaced = (re.sub(r"</(t[dh]|dt)>", " ", inner) for inner in inners)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", "", inner)).split()) for inner in spaced]


def variant(mode, closing_speed):
    case = counterexample()
    verdict = replace(case.verdict, mode=mode, closing_speed=closing_speed)
    return case.model_copy(update={"verdict": verdict, "trace": None, "escape_trace": None})


def test_the_top_gives_the_driver_the_severity_and_three_rates(page_of):
    [top] = texts(page_of(result_of(counterexample())), "header")
    assert f"idm is built in: {BUILT_IN['idm'][1]}." in top and "12% of the reference's cost" in top
    assert "Rear-ends a car that cut in, closing at up to 10.0 m/s" in top
    assert "Any crash or violation 20 of 150 8% to 20% The driver's own 7 of 150 1% to 10%" in top
    assert "avoidable 1 of 150 0% to 4%" in top and not re.search(r"\d\.\d+%", top)


@pytest.mark.parametrize(
    ("count", "meaning"),
    [("avoidable", "a careful driver"), ("own", "avoidable or not"), ("all", "whoever is to blame")],
)
def test_to_fail_means_what_the_run_counted(page_of, count, meaning):
    page = page_of(result_of(variant("crashes", 1), settings={"count": count}))
    assert meaning in texts(page, "dd")[1] and "did not give way" in texts(page, "ol")[0]


def test_the_worst_come_first(page_of):
    cases = [variant("is gentle", 3), variant("is harsh", 5), variant("is harsh", 9), variant("is gentle", 4)]
    unsaved = variant("has no example", 7)
    page = page_of(result_of(cases[0], counterexamples=cases, failures=[*cases, unsaved]))
    assert texts(page, "h3")[:3] == [
        "The driver is harsh",
        "The driver has no example",
        "The driver is gentle",
    ]
    assert re.findall(r"closing at (\d)\.0 m/s", page) == ["9", "5", "4", "3"]
    assert "is harsh cut-in 9.0 m/s 7.0 m/s 2" in texts(page, "tr")


def test_a_mode_says_where_it_lies_and_whether_the_policy_had_a_way_out(page_of):
    case = variant("crashes", 1)
    rates = {"held": Rate.of(19, 20), "inside": Rate.of(25, 50), "overall": Rate.of(30, 400)}
    region = Region(conditions=[], sentence="the speed is above 27 m/s", **rates)
    modes = [
        Mode(scenario="cut-in", mode="crashes", distinct_failures=9, region=region, rate=Rate.of(2, 50)),
        Mode(
            scenario="merge",
            mode="crashes",
            distinct_failures=7,
            no_region="too few",
            could_avoid=4,
            action_space=1,
        ),
    ]
    page = page_of(result_of(case, modes=modes))
    assert f"In cut-in. It happens where {modes[0].where}." in texts(page, "p")
    assert (
        "In merge. Too few. Of 5 failures examined, its own actions could have avoided 4. For 1,"
        in texts(page, "article")[0]
    )
    assert "crashes cut-in 2 of 50 9" in texts(page, "tr")


def test_with_no_failure_the_top_shows_the_crashes_that_did_not_count(page_of):
    result = jfenv.falsify("lead-brake", driver="careful", budget=60, jobs=1)
    episodes, page = result.episodes, page_of(result)
    passed = episodes[episodes.status == "satisfied"]
    assert not result.distinct_failures and len(passed) < len(episodes)
    assert f"{sum(result.rejected.values())} of the {len(episodes)} simulations" in texts(page, "header")[0]
    assert f"{(episodes.status == 'no-escape').sum()}: no escape found" in texts(page, "li")
    least = passed.robustness[passed.fidelity.str.contains("hz=100")].min()
    assert f"among the other episodes at the reference was {least:.4g}." in texts(page, "main")[0]
    assert not any("fails" in title or "failures lie" in title for title in texts(page, "h2"))


def test_a_run_that_found_nothing_does_not_say_safe(page_of):
    page = page_of(result_of(counterexample(), state="interrupted", **NOTHING))
    assert "no failure found so far" in page and "0 of 50" in page and "not finished" in page
    assert not re.search(r"\bsafe\b", page)


def test_a_black_box_that_never_fails_has_no_empty_section(box, page_of):
    page = page_of(jfenv.falsify(box, spec="always(gap > -1000)", fidelity="reference", budget=30))
    assert re.findall(r'<section id="(\w+)"', page) == ["where", "reproduce"]
    assert set(re.findall(r'href="#(\w+)"', page)) == {"where", "reproduce"}


def test_a_tie_has_no_margin(page_of):
    case = counterexample()
    scenarios = {case.scenario: ScenarioResult(task=case.task, lowest_robustness=stl.TIE)}
    assert "was 0, with no margin." in page_of(result_of(case, scenarios=scenarios, **NOTHING))
    box = jfenv.BlackBox(lambda params, fidelity, seed: {"time": [0, 1], "gap": [1, 0]}, {"x": (0, 1)})
    page = page_of(jfenv.falsify(box, spec="always(gap > 0)", budget=10))
    assert "robustness 0, with no margin" in texts(page, "header")[0] and "e-30" not in texts(page, "body")[0]


@pytest.mark.parametrize("name", ["adversary", "black-box", "breach", "policy", "preset"])
def test_a_run_saved_by_the_release_gives_a_whole_page(page_of, name):
    result = jfenv.load(RELEASED / name)
    page = page_of(result)
    assert set(re.findall(r'href="#([\w-]+)"', page)) <= set(re.findall(r' id="([\w-]+)"', page))
    assert f"Failed {result.uniform.hits} of {result.uniform.total}" in texts(page, "header")[0]
    assert page.count('<div class="case">') == len(result.counterexamples)
    assert "" not in texts(page, "dd") + texts(page, "p")


def test_the_folder_alone_gives_the_same_report(box_run, page_of, tmp_path):
    moved = shutil.copytree(box_run.folder, tmp_path / "moved")
    page = page_of(jfenv.load(moved))
    assert page.replace(str(moved), str(box_run.folder)) == (box_run.folder / "report.html").read_text()
    titles = {"Cost against disagreement", "The effect of hz", "Each quantity alone"}
    assert titles <= set(re.findall(r'alt="Plot: (.*?)"', page))


@pytest.mark.parametrize(
    ("hits", "total", "share", "interval"),
    [
        (1, 150, "1 of 150", "0% to 4%"),
        (0, 50, "0 of 50", "0% to 8%"),
        (20, 150, "13%", "8% to 20%"),
        (25, 1000, "2.5%", "1.6% to 3.7%"),
        (997, 1000, "99.7%", "99.1% to 100%"),
    ],
)
def test_a_rate_has_only_the_digits_that_it_supports(hits, total, share, interval):
    assert (words.share(Rate.of(hits, total)), Rate.of(hits, total).interval()) == (share, interval)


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
