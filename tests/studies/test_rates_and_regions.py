from dataclasses import replace

import numpy as np
import pytest

import jfenv
from jfenv.formats.mode import modes_of


@pytest.mark.parametrize("count", ["avoidable", "own", "all"])
def test_three_rates_come_from_the_same_scripted_episodes(count):
    result = jfenv.falsify(scenario="cut-in", uniform=600, budget=800, count=count, counterexamples=0)
    rows = result.episodes.query("phase == 'uniform'")
    params = {name: rows[f"params.{name}"].to_numpy() for name in jfenv.get_scenario("cut-in").parameters}
    crashes = jfenv.simulate("cut-in", params, seed=rows.seed.to_numpy()).contact
    own, avoidable = rows.status.isin(["counts", "no-escape"]), rows.status == "counts"
    rates = result.uniform_all, result.uniform_own, result.uniform_avoidable
    assert [(rate.hits, rate.total) for rate in rates] == [
        (hits.sum(), 600) for hits in (crashes, own, avoidable)
    ]
    assert rates[0].hits > rates[1].hits > rates[2].hits > 0
    assert result.uniform == getattr(result, f"uniform_{count}")
    assert sum(mode.rate.hits for mode in result.modes) == result.uniform.hits
    statuses = {failure.status for failure in result.failures}
    assert ("no-escape" in statuses, "side-swiped" in statuses) == (count != "avoidable", count == "all")


def test_modes_come_worst_first():
    result = jfenv.falsify(budget=400, driver="aeb", counterexamples=0)
    worst = [
        max(f.verdict.closing_speed for f in result.failures if (f.scenario, f.mode) == (m.scenario, m.mode))
        for m in result.modes
    ]
    assert [mode.worst_speed for mode in result.modes] == worst == sorted(worst, reverse=True)


def run(margin):
    box = jfenv.BlackBox(lambda p, f, s: {"margin": margin(**p)}, {"x": (0, 10), "y": (0, 1), "z": (0, 1)})
    [mode] = jfenv.falsify(
        box, spec="margin > 0", budget=2100, uniform=2000, falsifier="random", counterexamples=0
    ).modes
    return mode


def test_a_corner_is_stated_in_a_sentence():
    region = run(lambda x, y, z: max(7 - x, y - 0.3)).region
    assert {(bound.quantity, bound.above) for bound in region.conditions} == {("x", True), ("y", False)}
    assert sorted(bound.threshold for bound in region.conditions) == pytest.approx([0.3, 7], rel=0.1)
    assert "x is above" in region.sentence and "y is under" in region.sentence
    assert (
        region.held.value > 0.9
        and region.inside.value > 0.7
        and region.overall.low < 0.09 < region.overall.high
    )


@pytest.mark.parametrize(
    ("margin", "why"),
    [(lambda x, y, z: np.sin(40 * x) + 0.9, "no simple region"), (lambda x, y, z: x - 0.05, "too few")],
)
def test_it_says_when_there_is_no_region(margin, why):
    mode = run(margin)
    assert mode.region is None and why in mode.where


def test_a_stated_region_holds_on_other_episodes_at_the_reference():
    found = jfenv.falsify(scenario="lead-brake", driver="aeb", counterexamples=0)
    other = jfenv.falsify(
        scenario="lead-brake", driver="aeb", uniform=2500, budget=3500, seed=1, counterexamples=0
    )
    rows, [mode, *_] = other.episodes.query("phase == 'uniform'"), [m for m in found.modes if m.region]
    inside, failed = np.ones(len(rows), bool), (rows.status == "counts").to_numpy()
    for bound in mode.region.conditions:
        values = rows.get(f"measured.{bound.quantity}", rows.get(f"params.{bound.quantity}")).to_numpy()
        inside &= values > bound.threshold if bound.above else values < bound.threshold
    assert inside[failed & (rows["mode"] == mode.mode)].mean() >= 0.8
    assert failed[inside].mean() >= 2 * failed.mean()
    assert not {"start", "braking", "duration"} & found.scenarios["lead-brake"].task.quantities.keys()


def test_the_examples_have_room_to_escape_and_include_the_hardest_such_crash():
    result = jfenv.falsify(scenario="cut-in", budget=800, counterexamples=3, jobs=1)
    roomy = [failure for failure in result.failures if failure.verdict.room >= 0.5]
    assert len(roomy) < len(result.failures) and all(c.verdict.room >= 0.5 for c in result.counterexamples)
    assert max(roomy, key=lambda f: f.verdict.closing_speed).key in [c.key for c in result.counterexamples]


def test_no_example_is_worse_than_its_modes_worst():
    result = jfenv.falsify(scenario="lead-brake", driver="aeb", budget=300, counterexamples=1, jobs=1)
    [case] = result.counterexamples
    harder = case.model_copy(update={"verdict": replace(case.verdict, closing_speed=99.0)})
    assert modes_of(result.failures, [harder])[0].worst_speed == 99
    assert result.modes[0].worst_speed == max(f.verdict.closing_speed for f in (case, *result.failures))
