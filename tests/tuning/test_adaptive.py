import subprocess
import sys

import numpy as np
import pytest

from jfenv.tuning.adaptive import AdaptiveFidelity
from tests.tuning.toys import at, rated, toy

LADDER = [{"hz": 5}, {"hz": 20}]


def both(simulator, xs, fidelity):
    episodes = at(simulator, xs)
    return simulator.simulate(episodes, fidelity), simulator.simulate(episodes, simulator.reference)


def share(adaptive, batches=300):
    spent = {True: 0.0, False: 0.0}
    for _ in range(batches):
        fidelity = adaptive.next_fidelity()
        scouting = fidelity == adaptive.reference
        cost = int(adaptive.allowance()) if scouting else 3.3
        adaptive.charge(fidelity, cost)
        spent[scouting] += cost
    return spent[True] / sum(spent.values())


def test_the_ladder_comes_from_the_knobs_and_ends_at_the_reference():
    assert [rung["hz"] for rung in AdaptiveFidelity(rated(lambda hz: 0)).ladder] == [5, 10, 20, 50, 100]
    assert AdaptiveFidelity(toy(lambda *_: 1)).next_fidelity() == {}
    assert AdaptiveFidelity(toy(lambda *_: 1, knobs={"hz": [5, 100]})).next_fidelity() == {"hz": 100}


def test_the_reference_always_gets_a_share_and_more_while_cheap_search_is_barren():
    simulator = rated(lambda hz: 0)
    adaptive = AdaptiveFidelity(simulator, LADDER)
    assert share(adaptive) == pytest.approx(0.4, abs=0.01)
    adaptive.observe(*both(simulator, [0.1], {"hz": 5}))
    assert share(adaptive) == pytest.approx(0.1, abs=0.01)


def test_a_fixed_fidelity_only_rechecks_its_failures():
    simulator = rated(lambda hz: -0.3)
    adaptive = AdaptiveFidelity(simulator, [{"hz": 5}], fixed=True)
    assert share(adaptive) == 0
    cheap, reference = both(simulator, [0.6] * 30 + [0.81], {"hz": 5})
    assert adaptive.promote(cheap).tolist() == [0]
    adaptive.observe(cheap, reference)
    assert adaptive.fidelity == {"hz": 5}


def test_one_failure_of_each_new_kind_is_promoted_and_a_barren_kind_ever_more_rarely():
    simulator = rated(lambda hz: 0)
    adaptive = AdaptiveFidelity(simulator, LADDER)
    cheap, _ = both(simulator, [0.1, 0.11, 0.4, 0.9], {"hz": 5})
    assert adaptive.promote(cheap).tolist() == [0, 2]
    retries = [adaptive.promote(cheap, {cheap.verdicts[0].key}).tolist() for _ in range(15)]
    assert [batch for batch, rows in enumerate(retries, 2) if rows == [2]] == [2, 4, 8, 16]


def test_the_margin_is_the_gap_that_paired_replays_show():
    simulator = rated(lambda hz: 0.1)
    adaptive = AdaptiveFidelity(simulator, LADDER)
    assert adaptive.margin is None
    adaptive.observe(*both(simulator, np.linspace(0.41, 0.55, 12), {"hz": 5}))
    adaptive.charge({"hz": 5}, 1000)
    cheap, reference = both(simulator, [0.9, 0.48, 0.53, 0.42], {"hz": 5})
    rows = adaptive.promote(cheap)
    assert rows.tolist() == [3, 1]
    assert reference.failed[rows].all()


def test_fidelity_rises_when_cheap_failures_are_false_and_stays_when_they_hold():
    simulator = rated(lambda hz: -0.4 * (hz < 20))
    adaptive = AdaptiveFidelity(simulator, LADDER)
    for _ in range(3):
        xs = [0.1] * 10 + [0.7] * 40
        adaptive.observe(*both(simulator, xs, adaptive.fidelity), adaptive.fidelity)
    [rise] = adaptive.summary().rises
    assert (rise.before, adaptive.fidelity) == ({"hz": 5}, {"hz": 20})
    assert "confirmed 10 of its 50" in rise.reason
    adaptive.adopt({"hz": 5})
    assert adaptive.fidelity == {"hz": 20}


def test_fidelity_rises_to_the_reference_when_only_that_shows_the_failures():
    simulator = rated(lambda hz: 1)
    adaptive = AdaptiveFidelity(simulator, LADDER)
    for _ in range(2):
        cheap, reference = both(simulator, [0.1] * 20 + [0.9], adaptive.fidelity)
        rows = adaptive.audit(reference)
        adaptive.observe(cheap[rows], reference[rows], audit=True)
    assert adaptive.fidelity == adaptive.next_fidelity() == {"hz": 100}


def test_a_drought_raises_fidelity_but_never_to_the_reference_and_a_new_failure_ends_it():
    simulator = rated(lambda hz: 0)
    adaptive = AdaptiveFidelity(simulator, LADDER)
    for x in (0.1, 0.4):
        adaptive.charge({"hz": 5}, 2000 * 0.05)
        adaptive.observe(*both(simulator, [x], {"hz": 5}))
    adaptive.charge({"hz": 5}, 2000 * 0.05)
    assert adaptive.fidelity == {"hz": 5}
    for _ in range(20):
        adaptive.charge(adaptive.fidelity, 100)
    assert adaptive.fidelity == {"hz": 20}
    assert "2,000 episodes led to no new failure" in adaptive.rises[0].reason


def test_nothing_heavy_is_imported_up_front():
    code = "import sys, jfenv.tuning.adaptive, jfenv.studies.analyze; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
