"""The distinct failures of a run, and the few that are made into counterexamples."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jfenv.formats.counterexample import Counterexample, Failure
from jfenv.formats.result import COUNTEREXAMPLES
from jfenv.formats.run_folder import RunFolder
from jfenv.sim.episodes import Episodes
from jfenv.simulators.blackbox import MODE
from jfenv.simulators.protocol import Outcomes
from jfenv.study.dispatch import Dispatched
from jfenv.study.ledger import Batch, Ledger
from jfenv.study.settings import Settings
from jfenv.study.tasks import recording_cost, recordings

SIMPLIFYING_SHARE = 0.085  # of the budget
MOST_SIMPLIFYING = 30.0  # reference simulations a counterexample


@dataclass(frozen=True)
class _Found:
    failure: Failure
    simulator: Dispatched
    episode: Episodes
    outcome: Outcomes


@dataclass(frozen=True)
class _Job:
    found: _Found
    allowance: float
    key: bytes  # in the journal
    future: Future[Any] | None


Answer = tuple[
    dict[str, Any], float, bool
]  # a counterexample's own fields, their cost, and whether it replayed


def _finish(simulator: Any, episode: Episodes, outcome: Outcomes, allowance: float) -> Answer:
    done = simulator.finish(episode, outcome, allowance - recording_cost(simulator))
    failure = Failure.of(simulator.name, done.episode, done.outcome)
    if not done.reproduced:
        return failure.as_dict(), done.cost, False
    traces = recordings(simulator, done.episode, simulator.reference, failure.verdict.escape)
    fields = failure.as_dict() | {name: trace.as_dict() for name, trace in traces.items()}
    return fields, done.cost + len(traces), True


class Findings:
    """A counterexample is started as soon as a new mode appears, and the rest are chosen at the end.

    Each is charged its whole allowance when it starts and refunded at the end, so what the search may
    spend does not depend on how soon a worker is done.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        context: Mapping[str, dict[str, Any]],
        folder: RunFolder | None,
    ) -> None:
        self._settings, self._ledger, self._folder = settings, ledger, folder
        self._context = context  # by scenario: the fields that all of its counterexamples share
        self._found: dict[Any, _Found] = {}
        self._chosen: dict[Any, Failure] = {}
        self._jobs: deque[_Job] = deque()
        self._refund = 0.0
        self.keys: dict[str, set[Any]] = defaultdict(set)  # by scenario
        self.not_reproduced: dict[Any, Failure] = {}
        self.counterexamples = list(folder.earlier.counterexamples) if folder and folder.earlier else []

    def __len__(self) -> int:
        return len(self._found)

    @property
    def failures(self) -> list[Failure]:
        return [found.failure for found in self._found.values()]

    @property
    def wanted(self) -> float:
        """How many more distinct failures would end the run."""
        return math.inf if self._settings.failures is None else self._settings.failures - len(self)

    def reserve(self, simulator: Dispatched) -> float:
        """What must be kept back to report the failures in hand, and the next one."""
        slots = self._settings.counterexamples - len(self._chosen)
        return self._allowance(simulator) * min(slots, len(self._found) - len(self._chosen) + 1)

    def add(self, simulator: Dispatched, batch: Batch, rows: np.ndarray) -> list[int]:
        """Keep those of some confirmed rows that are of a new kind, and say which they were."""
        kept, fresh = [], []
        for row in rows:
            key = batch.outcomes.verdicts[row].key
            if key not in self.keys[simulator.name] and self.wanted > 0:
                self.keys[simulator.name].add(key)
                episode, outcome = batch.episodes[row], replace(batch.outcomes[row], paths=None)
                failure = Failure.of(simulator.name, episode, outcome, found_at=round(self._ledger.spent, 6))
                self._found[failure.key] = _Found(failure, simulator, episode, outcome)
                kept.append(row)
                fresh.append(failure)
        if self._folder is not None:
            self._folder.add_failures(fresh)
        for failure in fresh:
            if self._deserves_a_place(failure):
                self._start(self._found[failure.key])
        self.collect()
        return kept

    def collect(self) -> None:
        """Save the counterexamples that are ready, in the order in which they were started."""
        while self._jobs and (self._jobs[0].future is None or self._jobs[0].future.done()):
            self._keep(self._jobs.popleft())

    def complete(self, tick: Callable[[], None]) -> None:
        """Fill the places that are left, spread over the modes, and wait for them all."""
        while True:
            while len(self._chosen) < self._settings.counterexamples and (found := self._next()):
                if not self._start(found):
                    break
            if not self._jobs and not self._refund and not self._lost():
                return
            while self._jobs:
                self._help()
                self.collect()
                tick()
            self._ledger.charge("reporting", -self._refund)
            self._refund = 0.0
            for key in self._lost():
                del self._found[key], self._chosen[key]

    def _lost(self) -> list[Any]:
        return [key for key in self.not_reproduced if key in self._found]

    def _help(self) -> None:
        """Do the last job that no worker has begun, or else wait for the first."""
        for place in reversed(range(len(self._jobs))):
            job = self._jobs[place]
            if job.future is not None and not job.future.done() and job.future.cancel():
                self._jobs[place] = replace(job, future=_ready(_run_here(job)))
                return
        self._keep(self._jobs.popleft())

    def _deserves_a_place(self, failure: Failure) -> bool:
        limit, target = self._settings.counterexamples, self._settings.failures
        if target is not None and target <= limit:
            return True  # each will be reported
        chosen = self._chosen.values()
        # A black box has one mode, so there is nothing to wait for.
        new_mode = failure.mode.startswith(MODE) or all(other.mode != failure.mode for other in chosen)
        new_scenario = all(other.scenario != failure.scenario for other in chosen)
        unserved = len(self._context.keys() - {other.scenario for other in chosen})
        room = limit - len(chosen) > (0 if new_scenario else unserved)
        return room and new_mode and _telling(failure)

    def _next(self) -> _Found | None:
        """The failure that is least like those chosen."""
        chosen = self._chosen.values()
        modes, kinds = Counter(f.mode for f in chosen), Counter((f.scenario, f.mode) for f in chosen)
        scenarios = Counter(f.scenario for f in chosen)

        def rank(found: _Found) -> tuple[Any, ...]:
            f = found.failure
            unshown = modes[f.mode] > 0, scenarios[f.scenario] > 0
            severity = -(f.verdict.closing_speed or 0), f.robustness
            return not _telling(f), *unshown, modes[f.mode], kinds[f.scenario, f.mode], *severity

        return min(
            (found for key, found in self._found.items() if key not in self._chosen), key=rank, default=None
        )

    def _allowance(self, simulator: Dispatched) -> float:
        least = simulator.finish_cost + recording_cost(simulator.original)
        extra = SIMPLIFYING_SHARE * self._ledger.budget / max(self._settings.counterexamples, 1)
        return least + min(extra, MOST_SIMPLIFYING) if least else 0.0

    def _start(self, found: _Found) -> bool:
        simulator = found.simulator
        allowance = min(self._allowance(simulator), self._ledger.left)
        if allowance < simulator.finish_cost + recording_cost(simulator.original):
            return False
        self._ledger.charge("reporting", allowance)
        self._chosen[found.failure.key] = found.failure
        arguments = found.episode, found.outcome, allowance
        journal, key, future = simulator.journal, b"", None
        if journal is not None:
            key = journal.key(simulator.name, "finish", *arguments)
            if (answer := journal.get(key)) is not None:
                future = _ready(answer)
        # The first is made here and now, so that a run stopped at any time has one to show.
        if future is None and allowance and len(self._chosen) > 1:
            future = simulator.workers.later(_finish, simulator.parcel, *arguments)
        self._jobs.append(_Job(found, allowance, key, future))
        return True

    def _keep(self, job: _Job) -> None:
        fields, cost, reproduced = answer = _run_here(job) if job.future is None else job.future.result()
        failure, journal = job.found.failure, job.found.simulator.journal
        if journal is not None and journal.get(job.key) is None:
            journal.put(job.key, answer)
        self._refund += job.allowance - cost
        if not reproduced:
            self.not_reproduced[failure.key] = Failure.model_validate(fields)
            return
        if any((c.scenario, c.seed) == (failure.scenario, failure.seed) for c in self.counterexamples):
            return  # saved before the run was resumed
        taken = {case.file for case in self.counterexamples}
        files = (f"{COUNTEREXAMPLES}/{number:04}.json" for number in range(1, len(taken) + 2))
        place = {"file": next(file for file in files if file not in taken), "found_at": failure.found_at}
        counterexample = Counterexample.model_validate(fields | self._context[failure.scenario] | place)
        if self._folder is not None:
            self._folder.add_counterexample(counterexample)
        self.counterexamples.append(counterexample)


def _telling(failure: Failure) -> bool:
    """Whether it counts, and is not one that a careful driver would share."""
    return failure.status == "counts" and failure.verdict.careful_satisfies is not False


def _run_here(job: _Job) -> Answer:
    return _finish(job.found.simulator.original, job.found.episode, job.found.outcome, job.allowance)


def _ready(answer: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(answer)
    return future
