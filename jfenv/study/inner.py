"""The inner loop (eq. 1) over all scenarios, and the failure rate with no search."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jfenv.falsifiers.base import LEARNED, Falsifier, make_falsifier
from jfenv.formats.adversary import adversary_path
from jfenv.scenarios.user import is_file_reference, load_object
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting
from jfenv.study.hunt import Hunt
from jfenv.study.ledger import affordable
from jfenv.study.session import Session
from jfenv.study.tasks import is_black_box
from jfenv.tuning.samples import Sample

UNIFORM_SHARE = 0.05
MOST_UNIFORM = 2000  # episodes a scenario
FEWEST_QUICK = 30  # where episodes take no time and the budget allows
UNIFORM_PRICE = 1.5  # what is kept back for a uniform episode and its escapes


def loaded(falsifier: Any) -> Any:
    """A falsifier's name or class, given that or `file.py:Class`."""
    return load_object(falsifier) if is_file_reference(falsifier) else falsifier


class Trainee:
    """A learned falsifier whose batches are journalled, so that a resumed run does not train twice.

    Journalled batches are handed back as they were. The adversary then goes on from its last checkpoint.
    """

    def __init__(self, session: Session, hunt: Hunt, simulations: int) -> None:
        self._session, self._hunt, self._simulations = session, hunt, simulations
        self._path = adversary_path(session.folder.path, hunt.simulator.name) if session.folder else None
        self._calls, self._replayed, self._trained = 0, False, False
        session.checkpoints.append(self._save)

    @cached_property
    def _adversary(self) -> Any:
        settings, saved = self._session.settings, self._path is not None and self._path.is_file()
        return make_falsifier(
            settings.falsifier,
            self._hunt.simulator,
            seed=self._session.seed_for(f"train {self._calls}", self._hunt),
            simulations=self._simulations,
            adversary=self._path if saved else settings.adversary,
            tensorboard=settings.tensorboard,
        )

    def explore(self, fidelity: Setting, most: int) -> tuple[Episodes, Outcomes]:
        journal, self._calls = self._session.journal, self._calls + 1
        if journal is None:
            return self._adversary.explore(fidelity, most)
        key = journal.key(self._hunt.simulator.name, "explore", self._calls, fidelity, most)
        batch = journal.get(key)
        self._replayed = batch is not None
        if batch is None:
            batch = self._adversary.explore(fidelity, most)
            journal.put(key, batch)
        return batch[0], batch[1]

    def learn(self, outcomes: Outcomes) -> None:
        if not self._replayed:
            self._adversary.learn(outcomes)
            self._trained = True

    def _save(self) -> None:
        if self._trained and isinstance(self._path, Path):
            self._adversary.save(self._path)


class Searchers:
    """A scenario's falsifier, and the scout that searches at the reference while it works cheaply."""

    def __init__(self, session: Session, hunt: Hunt) -> None:
        self.hunt, self._session = hunt, session
        self._kind = loaded(session.settings.falsifier)
        self._share = session.ledger.left / len(session.hunts)

    @cached_property
    def main(self) -> Falsifier:
        simulations = max(affordable(self._share, self.hunt.simulator.cost(self.hunt.adaptive.fidelity)), 1)
        if self._kind in LEARNED:
            return Trainee(self._session, self.hunt, simulations)
        return self._search(self._kind, "search", simulations)

    @cached_property
    def scout(self) -> Falsifier:
        return self._search(
            "search" if self._kind in LEARNED else self._kind, "scout", math.ceil(self._share / 4)
        )

    def _search(self, kind: Any, purpose: str, simulations: int) -> Falsifier:
        seed, failures = self._session.seed_for(purpose, self.hunt), self._session.settings.failures
        return make_falsifier(
            kind, self.hunt.simulator, seed=seed, simulations=simulations, failures=failures
        )

    def advance(self) -> bool:
        """Search one batch wherever adaptive fidelity says. False when nothing more can be afforded."""
        hunt, adaptive = self.hunt, self.hunt.adaptive
        fidelity = adaptive.next_fidelity()
        if not adaptive.fixed and hunt.free < 1 + hunt.simulator.cost(fidelity):
            fidelity = hunt.reference  # a cheap failure could no longer be confirmed
        scouting = fidelity != adaptive.fidelity
        falsifier, allowance = (self.scout, adaptive.allowance()) if scouting else (self.main, math.inf)
        cost, _ = hunt.step(falsifier, fidelity, allowance)
        adaptive.charge(fidelity, cost)
        return cost > 0


def search(session: Session, searchers: list[Searchers]) -> None:
    """Spend what is left, evenly over the scenarios, or stop at the number of failures that is wanted.

    If the user gave neither a budget nor such a number, a scenario also stops once it has converged.
    """
    session.start("Searching")
    may_stop = session.settings.budget is None and session.settings.failures is None
    active = list(searchers)
    while active and session.findings.wanted > 0:
        poorest = min(active, key=lambda searcher: searcher.hunt.spent)
        if not poorest.advance():
            active.remove(poorest)
        elif may_stop and poorest.hunt.converged:
            session.notes.append(
                f"{poorest.hunt.simulator.name}: the search stopped when it found nothing new"
            )
            active.remove(poorest)


def uniform_count(session: Session, basis: float) -> int:
    """Episodes a scenario for the failure rate, out of `basis` reference simulations."""
    if session.settings.uniform is not None:
        return session.settings.uniform
    scenarios = len(session.hunts)
    count = min(int(UNIFORM_SHARE * basis / scenarios), MOST_UNIFORM)
    if session.hunts[0].simulator.batched:
        count = max(count, min(FEWEST_QUICK, int(2 * UNIFORM_SHARE * session.ledger.budget / scenarios)))
    return count


def measure_rate(session: Session, count: int, keep: int = 0) -> list[Sample]:
    session.start("Trying random episodes")
    samples = []
    for hunt in session.hunts:
        samples += hunt.sample_uniformly(
            count, np.random.default_rng(session.seed_for("uniform", hunt)), keep=keep
        )
    return samples


def falsify(session: Session) -> None:
    """The inner loop alone."""
    count = uniform_count(session, session.ledger.budget)
    black_box = is_black_box(session.hunts[0].simulator)
    # Where the first failure is what matters, nothing comes before the search.
    search_first = black_box or session.settings.failures is not None
    if not search_first:
        measure_rate(session, count)
    for hunt in session.hunts:
        hunt.held = search_first * count * len(session.hunts) * (1 if black_box else UNIFORM_PRICE)
    search(session, [Searchers(session, hunt) for hunt in session.hunts])
    for hunt in session.hunts:
        hunt.held = 0.0
    if search_first:
        searched = sum(hunt.spent for hunt in session.hunts)
        measure_rate(session, count if session.findings.wanted > 0 else uniform_count(session, searched))
