"""`compare`: fidelities side by side, or two drivers on the same cases."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from jfenv.errors import InputError
from jfenv.formats.counterexample import DriverRecord, batches
from jfenv.formats.episode_table import fidelity_label, tally
from jfenv.formats.files import Record
from jfenv.formats.rate import FailureRate
from jfenv.formats.text import columns, with_warnings
from jfenv.scenarios.manoeuvres import TICK
from jfenv.sim.episodes import Episodes
from jfenv.study import inner
from jfenv.study.conduct import prepare, working
from jfenv.study.hunt import Hunt
from jfenv.study.ledger import Batch, affordable
from jfenv.study.probing import drawn, metered, probe
from jfenv.study.session import CHEAP_PRESETS, Progress, Session, default_budget
from jfenv.study.settings import Settings
from jfenv.study.tasks import is_black_box, setting_for
from jfenv.tuning.compare import compare
from jfenv.tuning.results import Comparison
from jfenv.tuning.samples import blamed
from jfenv.verdicts.verdict import Status

FINDING, DRAWING = 0.25, 0.6  # of the budget: for episodes near failure, and for uniform ones
RANDOM, SEARCHING = 0.4, 0.35  # of each driver's budget; the rest replays the other's failures
MOST_RANDOM = 5000  # episodes a scenario, since their paths are held
SIGNIFICANT = 0.05


def compare_fidelities(settings: Settings, progress: Progress | None = None) -> Comparison:
    """Each fidelity against the reference, on failures and near misses found at the reference."""
    wanted = settings.fidelity
    settings, built = prepare("compare", replace(settings, fidelity=()))
    first = built[0][0]
    if is_black_box(first) and not wanted:
        raise InputError("give the fidelities of the black box to compare, each as --fidelity knob=value")
    fidelities, names = {}, [simulator.name for simulator, _ in built]
    for fidelity in wanted or (*CHEAP_PRESETS, "reference"):
        own = {simulator.name: setting_for(simulator, fidelity, names) for simulator, _ in built}
        fidelities[str(fidelity) if isinstance(fidelity, str | Path) else fidelity_label(own[first.name])] = (
            own
        )
    with working(settings, built) as workers:
        session = Session("compare", settings, built, workers, progress=progress)
        session.start("Looking for episodes near failure")
        share = FINDING * session.ledger.budget / len(built)
        samples = [
            s for hunt in session.hunts for s in probe(session, hunt, "search", share, math.ceil(share))
        ]
        session.start("Trying random episodes")
        replays = {
            hunt: sum(
                hunt.simulator.cost(own[hunt.simulator.name])
                for own in fidelities.values()
                if own[hunt.simulator.name] != hunt.reference
            )
            for hunt in session.hunts
        }
        uniform = list(drawn(session, replays, DRAWING * session.ledger.budget, 1))
        session.start("Comparing")
        comparison = compare(
            metered(session, samples, "tuning"),
            uniform,
            fidelities,
            session.ledger.left,
            loss=settings.loss,
            seed=settings.seed,
        )
    return comparison.model_copy(update={"cost": session.ledger.total})


class Paired(Record):
    """Two drivers on the same cases."""

    cases: int  # that were judged for both
    fixed: int  # the first driver fails, and the second does not
    new: int  # the other way round
    persisting: int  # both fail
    p_value: float  # McNemar's exact test that fixed and new failures are equally likely

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "Paired":
        from scipy.special import bdtr

        judged = ~np.isnan(first + second)
        first, second = first[judged] > 0, second[judged] > 0
        fixed, new = int((first & ~second).sum()), int((~first & second).sum())
        p_value = min(2 * float(bdtr(min(fixed, new), fixed + new, 0.5)), 1.0) if fixed + new else 1.0
        return cls(
            cases=len(first), fixed=fixed, new=new, persisting=int((first & second).sum()), p_value=p_value
        )


class Contender(Record):
    """One driver on the random cases."""

    driver: DriverRecord
    failure_rate: FailureRate
    mean_speed: float  # m/s


class DriverComparison(Paired):
    """The totals over all cases: the random ones, and the failures that a search found for either driver."""

    format: Literal[1] = 1
    drivers: tuple[Contender, Contender]
    random: Paired
    scenarios: dict[str, Paired]
    cost: float
    warnings: list[str] = Field(default_factory=list)

    def __str__(self) -> str:
        first, second = (contender.driver.name for contender in self.drivers)
        if self.p_value >= SIGNIFICANT:
            verdict = f"No clear difference between {first} and {second}"
        else:
            verdict = f"{second} fails {'less' if self.fixed > self.new else 'more'} often than {first}"
        groups = {**self.scenarios, "all": self, "the random ones": self.random}
        rows = [["", "cases", "fixed", "new", "persisting", "p"]]
        rows += [
            [name, *map(str, (p.cases, p.fixed, p.new, p.persisting)), f"{p.p_value:.2g}"]
            for name, p in groups.items()
        ]
        each = [["on the random cases", "mean speed", "failures"]]
        each += [[c.driver.name, f"{c.mean_speed:.1f} m/s", str(c.failure_rate)] for c in self.drivers]
        heading = f"{verdict}: {self.fixed} fixed, {self.new} new and {self.persisting} persisting failures."
        return with_warnings(
            [heading, "", *columns(rows, right=range(1, 6)), "", *columns(each)], self.warnings
        )


def compare_drivers(settings: Settings, progress: Progress | None = None) -> DriverComparison:
    """Both drivers on the same random cases, and each on the failures that a search finds for the other."""
    if len(settings.driver) != 2:
        raise InputError(f"compare takes one driver or two, not {len(settings.driver)}")
    if len(settings.fidelity) > 1:
        raise InputError("compare takes two drivers or several fidelities, not both")
    prepared = [prepare("compare", replace(settings, driver=(driver,))) for driver in settings.driver]
    for _, built in prepared:  # a policy's start can fix a parameter, and both drivers need the same cases
        if any(simulator.scenario.accepts for simulator, _ in built):
            same = replace(
                settings, parameters={simulator.name: dict(simulator.bounds) for simulator, _ in built}
            )
            prepared = [prepare("compare", replace(same, driver=(driver,))) for driver in settings.driver]
    budget = settings.budget / 2 if settings.budget else min(default_budget(built) for _, built in prepared)
    scenarios = len(prepared[0][1])
    count = min(settings.uniform or affordable(RANDOM * budget / scenarios, 1), MOST_RANDOM)
    if not 1 <= count * scenarios <= budget:
        raise InputError(
            f"a budget of {2 * budget:g} does not cover {max(count, 1)} random cases a scenario, twice"
        )
    with working(prepared[0][0], [*prepared[0][1], *prepared[1][1]]) as workers:
        sessions = [
            Session("compare", replace(own, budget=budget), built, workers, progress=progress)
            for own, built in prepared
        ]
        random = [_on_random_cases(session, count) for session in sessions]
        for session in sessions:
            for hunt in session.hunts:
                hunt.held = max(session.ledger.left - SEARCHING * budget, 0)
            inner.search(session, [inner.Searchers(session, hunt) for hunt in session.hunts])
        fails = [{name: [_fails(batch)] for name, batch in own.items()} for own in random]
        for own, other in ((0, 1), (1, 0)):
            sessions[other].start("Trying the other driver's failures")
            hunts = {hunt.simulator.name: hunt for hunt in sessions[other].hunts}
            for name, episodes in batches(
                sessions[own].findings.failures[: affordable(sessions[other].ledger.left, 1)]
            ):
                fails[own][name].append(np.ones(len(episodes)))
                fails[other][name].append(_fails(_at_the_reference(hunts[name], episodes)))

    def paired(names: Any, part: slice = slice(None)) -> Paired:
        return Paired.of(*(np.concatenate([f for name in names for f in own[name][part]]) for own in fails))

    first, second = (
        _contender(session, list(own.values())) for session, own in zip(sessions, random, strict=True)
    )
    slower, faster = sorted((first, second), key=lambda contender: contender.mean_speed)
    gap = 1 - slower.mean_speed / (faster.mean_speed or 1)
    return DriverComparison(
        **dict(paired(fails[0])),
        drivers=(first, second),
        random=paired(fails[0], slice(1)),
        scenarios={name: paired([name]) for name in fails[0]},
        cost=round(sum(session.ledger.spent for session in sessions), 6),
        warnings=[f"{slower.driver.name} drives {gap:.0%} slower, which by itself can avoid failures"]
        if gap > 0.05
        else [],
    )


def _fails(batch: Batch) -> np.ndarray:
    """1 for a violation that is the driver's own, NaN for an episode that was not judged, else 0."""
    return np.where(batch.outcomes.judged, blamed(batch.outcomes), np.nan)


def _on_random_cases(session: Session, count: int) -> dict[str, Batch]:
    session.start("Trying random episodes")
    cases = {}
    for hunt in session.hunts:
        episodes = hunt.uniform_episodes(count, np.random.default_rng(session.seed_for("uniform", hunt)))
        cases[hunt.simulator.name] = _at_the_reference(hunt, episodes, paths=True)
        session.tick()
    return cases


def _at_the_reference(hunt: Hunt, episodes: Episodes, paths: bool = False) -> Batch:
    return hunt.ledger.simulate(hunt.simulator, "comparing", episodes, hunt.reference, paths=paths)


def _contender(session: Session, random: list[Batch]) -> Contender:
    paths = [batch.outcomes.paths[:, :, 0] for batch in random if batch.outcomes.paths is not None]
    steps = np.concatenate([np.linalg.norm(np.diff(path, axis=1), axis=2).ravel() for path in paths])
    statuses = tally(np.concatenate([batch.outcomes.status for batch in random]))
    rate = FailureRate.among(statuses, (Status.SUSPECT, Status.COUNTS, Status.NO_ESCAPE))
    driver: Any = next(iter(session.tasks.values())).driver
    return Contender(driver=driver, failure_rate=rate, mean_speed=np.nanmean(steps) / TICK)
