"""Where each mode's failures lie: one branch of a shallow tree, checked on fresh episodes."""

import itertools
import math
from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from jfenv.core import Status
from jfenv.core.rate import Rate
from jfenv.core.text import listed
from jfenv.core.verdict import COUNTED, UNJUDGED
from jfenv.falsifiers.asktell import uniform_episodes
from jfenv.formats.episode_table import Rows
from jfenv.formats.mode import Bound, Region
from jfenv.lab import shares
from jfenv.lab.lab import Lab, affordable
from jfenv.studies.inner import InnerLoop

DEPTH = 3
KEPT = 0.96  # of the failures, by each condition
WORTHWHILE = 0.85  # the most of the other episodes that a condition may keep
SLACK = 0.02  # of a quantity's spread, by which a threshold is moved outwards
# A region is stated if the fresh episodes leave this much DOUBT, at most, that it HOLDS that share of the
# mode's failures, and that it fails LIFT times as often as the scenario.
DOUBT, HOLDS, LIFT = 0.05, 0.8, 2.0
FEWEST = math.ceil(math.log(DOUBT, HOLDS))  # fresh failures that can show that
ENOUGH = 15  # fresh failures to fit to. With fewer, the search's are added.
FITTED = 2  # one fresh episode in this many goes to the fit
AT_ONCE = 250


def draw_fresh(lab: Lab, loops: list[InnerLoop], allowance: float) -> None:
    """Random episodes at the search's fidelity, for their rows in the Lab's table.

    Scenarios take turns, and one drops out once it is plain that too few of its episodes will fail.
    """
    limit, counted = lab.spent + allowance, COUNTED[lab.settings.count]
    turns = deque((loop, loop.rng("describing"), 0, 0) for loop in loops)
    while turns:
        loop, rng, drawn, failed = turns.popleft()
        simulator, fidelity = loop.simulator, loop.adaptive.fidelity
        if (count := min(affordable((limit - lab.spent) / 1.5, simulator.cost(fidelity)), AT_ONCE)) < FEWEST:
            continue
        batch = lab.simulate(simulator, "describing", uniform_episodes(simulator, count, rng), fidelity)
        suspects = np.flatnonzero(batch.outcomes.status == Status.SUSPECT)
        if len(suspects) and Status.SUSPECT not in counted:
            lab.judge(batch, suspects, limit - lab.spent)
        drawn, failed = drawn + count, failed + np.isin(batch.outcomes.status, counted).sum()
        most = min(drawn + (limit - lab.spent) / simulator.cost(fidelity), shares.MOST_DESCRIBED)
        if drawn < most and (failed + 1) / drawn * most >= FEWEST:
            turns.append((loop, rng, drawn, failed))


def regions(lab: Lab, scenario: str, modes: Iterable[str]) -> dict[str, Region | str]:
    """For each mode its region, or else why it has none."""
    quantities, counted = lab.tasks[scenario].quantities, COUNTED[lab.settings.count]
    batches = [batch for batch in lab.table.batches if batch.scenario == scenario]
    fresh = _rows(
        [b for b in batches if b.phase in ("uniform", "describing")], quantities, counted, passes=True
    )
    searched = _rows(
        [b for b in batches if b.phase == "search"], quantities, (*counted, Status.SUSPECT), passes=False
    )
    fitted = np.arange(len(fresh[1])) % FITTED == 0
    values, labels = fresh[0][~fitted], fresh[1][~fitted]
    found: dict[str, Region | str] = {}
    for mode in modes:
        if (failures := int((labels == mode).sum())) < FEWEST:
            found[mode] = (
                f"too few fresh episodes failed this way to check a region: {failures} of {len(labels):,}"
            )
            continue
        failing = fresh[0][fitted & (fresh[1] == mode)]
        if len(failing) < ENOUGH:
            failing = np.concatenate([failing, searched[0][searched[1] == mode]])
        bounds = _branch(failing, fresh[0][fitted & (fresh[1] == "")])
        inside = np.ones(len(labels), bool)
        for column, sign, threshold in bounds:
            inside &= sign * values[:, column] > sign * threshold
        held, failed = Rate.of((inside & (labels == mode)).sum(), failures), labels != ""
        least, least_of_any = _at_least(held), _at_least(Rate.of(failed[inside].sum(), failed.sum()))
        if least < HOLDS or min(least, least_of_any) < LIFT * inside.mean():
            found[mode] = "no simple region holds most of these failures and fails twice as often as the rest"
            continue
        conditions = [
            Bound(quantity=list(quantities)[c], above=sign > 0, threshold=t) for c, sign, t in bounds
        ]
        found[mode] = Region(
            conditions=conditions,
            sentence=listed([bound.in_words(*quantities[bound.quantity]) for bound in conditions]),
            held=held,
            inside=Rate.of(failed[inside].sum(), inside.sum()),
            overall=Rate.of(failed.sum(), len(failed)),
        )
    return found


def _at_least(rate: Rate) -> float:
    from scipy.special import betaincinv

    return betaincinv(rate.hits, rate.total - rate.hits + 1, DOUBT) if rate.hits else 0.0


def _rows(
    batches: list[Rows], names: Collection[str], counted: Any, passes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The quantities of the judged episodes, and the mode of each failure. A pass has "" for one."""
    values, labels = [np.empty((0, len(names)))], [np.empty(0, object)]
    for batch in batches:
        failed, columns = np.isin(batch.status, counted), batch.params | batch.measured
        keep = failed | (passes & ~np.isin(batch.status, [*UNJUDGED, Status.SUSPECT]))
        values.append(np.reshape([columns[name][keep] for name in names], (len(names), keep.sum())).T)
        labels.append(np.where(failed, batch.remarks, "")[keep])
    return np.concatenate(values), np.concatenate(labels)


def _branch(failing: np.ndarray, others: np.ndarray) -> list[tuple[int, int, float]]:
    """Greedy splits that keep nearly all the failures and the fewest others: (column, sign, threshold)."""
    bounds: list[tuple[int, int, float]] = []
    spreads = [np.ptp(known) if len(known := column[np.isfinite(column)]) else 0.0 for column in others.T]
    while len(bounds) < DEPTH and len(failing) and len(others):
        splits = []
        for column, sign in itertools.product(np.flatnonzero(spreads).tolist(), (1, -1)):
            lowest = np.quantile(
                np.nan_to_num(sign * failing[:, column], nan=-np.inf), 1 - KEPT, method="lower"
            )
            if abs(lowest) < 1e300 and all(bound[:2] != (column, sign) for bound in bounds):
                unit = 10.0 ** math.floor(math.log10(spreads[column] / 10))
                threshold = math.floor((lowest - SLACK * spreads[column]) / unit) * unit
                splits.append((np.mean(sign * others[:, column] > threshold), column, sign, threshold))
        if not splits or min(splits)[0] > WORTHWHILE:
            break
        _, column, sign, threshold = min(splits)
        bounds.append((column, sign, float(f"{sign * threshold + 0.0:.10g}")))
        failing, others = (rows[sign * rows[:, column] > threshold] for rows in (failing, others))
    return bounds
