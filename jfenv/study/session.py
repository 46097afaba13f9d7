"""One run while it is under way: its simulators, its books, and the result as it now stands."""

import logging
import math
import platform
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np

from jfenv.formats.counterexample import Task
from jfenv.formats.journal import Journal
from jfenv.formats.rate import FailureRate
from jfenv.formats.result import Result, ScenarioResult, modes_of, shown
from jfenv.formats.run_folder import RunFolder
from jfenv.study.dispatch import Dispatched
from jfenv.study.findings import Findings
from jfenv.study.hunt import REPEAT, UNCONFIRMED, Hunt
from jfenv.study.ledger import Ledger
from jfenv.study.reading import described
from jfenv.study.settings import Settings
from jfenv.study.tasks import is_black_box, setting_for
from jfenv.study.workers import Workers
from jfenv.tuning.adaptive import AdaptiveFidelity
from jfenv.tuning.results import Tuning
from jfenv.verdicts.verdict import Status

QUICK_BUDGET, FEWEST_SHARES = 1000.0, 3  # a scenario; a study of fewer still gets that many
DEAR_BUDGET = 300.0
TUNE_BUDGET = 10  # times the usual one, where episodes are quick: a recall needs many random failures
SAVE_EVERY = 5.0  # s
CHECKING = 0.05  # the most of the budget that goes on checking the driver
CHEAP_PRESETS = ("low", "medium", "high")
NOT_REPRODUCED = "highway-env did not reproduce it"
_PACKAGES = ("jfenv", "highway-env", "gymnasium", "stable-baselines3", "torch", "numpy", "numba", "botorch")
_log = logging.getLogger("jfenv")

# What is being done, the share of it that is done, and the number of distinct failures.
Progress = Callable[[str, float, int], None]


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}


def default_budget(built: list[tuple[Any, Task]]) -> float:
    quick = all(simulator.batched for simulator, _ in built)
    return QUICK_BUDGET * max(len(built), FEWEST_SHARES) if quick else DEAR_BUDGET


class Session:
    """The state that the loops share."""

    def __init__(
        self,
        command: Any,
        settings: Settings,
        built: list[tuple[Any, Task]],
        workers: Workers,
        folder: RunFolder | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.command, self.settings, self.workers, self.folder = command, settings, workers, folder
        self.tasks = {simulator.name: task for simulator, task in built}
        self.basis = settings.budget or default_budget(built)  # the budget, less any extra for validation
        extra = command == "tune" and settings.budget is None and self.basis > DEAR_BUDGET
        self.ledger = Ledger(self.basis * (TUNE_BUDGET if extra else 1))
        self.journal: Journal | None = None
        self.tuning: Tuning | None = None
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.checkpoints: list[Callable[[], None]] = []  # each saves what the journal does not hold
        self._progress, self._doing = progress, ""
        self._began = self._saved = time.monotonic()
        self._versions = versions()
        self.code: dict[str, str] | None = None
        shared = {
            "run_folder": str(folder.path.resolve()) if folder else None,
            "run_seed": settings.seed,
            "versions": self._versions,
        }
        context = {name: {"task": task, **shared} for name, task in self.tasks.items()}
        self.findings = Findings(settings, self.ledger, context, folder)
        self.hunts = [self.hunt_on(simulator, self.findings) for simulator, _ in built]

    def begin(self) -> None:
        """Start writing to the run's folder, and let the workers load while the search gets going."""
        self.workers.warm(self.hunts[0].simulator.parcel)
        if self.folder is not None:
            self.journal = self.folder.begin(self.result("running"))
            for hunt in self.hunts:
                hunt.simulator.journal = self.journal

    def check_driver(self) -> None:
        """Say what was read and assumed of a user's policy, and whether it seems to have been misread."""
        first = self.hunts[0].simulator
        if is_black_box(first) or first.driver.policy is None:
            return
        from jfenv.simulators.precheck import precheck

        interface = first.driver.interface
        parts = interface.config["observation"]["type"], interface.config["action"]["type"]
        read = [
            *first.driver.policy.notes,
            f"as in {interface.env_id}, it has {' and '.join(parts)} at {interface.rate} Hz",
        ]
        self.notes += [f"{first.driver.name}: {note}" for note in read]
        for note in self.notes:
            _log.info("jfenv: %s", note)
        self.start("Checking the driver")
        for hunt in self.hunts:
            fidelity, allowance = hunt.adaptive.fidelity, CHECKING * self.ledger.budget / len(self.hunts)
            check = precheck(hunt.simulator.original, fidelity, allowance, self.settings.seed)
            for episodes, outcomes in check.batches:
                self.ledger.record(hunt.simulator, "checking", episodes, fidelity, outcomes)
            for warning in check.warnings:
                self.warnings.append(warning)
                _log.warning("jfenv: warning: %s", warning)

    def hunt_on(self, simulator: Any, findings: Findings) -> Hunt:
        settings, ladder = self.settings, None
        if settings.fidelity:
            ladder = [setting_for(simulator, settings.fidelity[0], self.tasks)]
        elif not is_black_box(simulator):
            presets = (simulator.setting(preset) for preset in CHEAP_PRESETS)
            ladder = [preset for preset in presets if simulator.cost(preset) <= settings.max_cost]
            # `low` misjudges blame and escapes so often that re-checking it costs more than it saves.
            ladder = ladder[1:] or ladder
        adaptive = AdaptiveFidelity(simulator, ladder, fixed=bool(settings.fidelity))
        dispatched = Dispatched(simulator, self.workers, self.journal)
        return Hunt(
            dispatched, self.ledger, findings, adaptive, count_all=settings.count == "all", tick=self.tick
        )

    def seed_for(self, purpose: str, hunt: Hunt) -> int:
        """Each purpose and scenario has a stream of its own."""
        name = f"{purpose} {hunt.simulator.name}".encode()
        return int(np.random.SeedSequence([self.settings.seed, *name]).generate_state(1)[0] >> 1)

    def start(self, doing: str) -> None:
        self._doing = doing
        self.tick()

    def tick(self) -> None:
        """Show progress, and now and then save it."""
        self.findings.collect()
        if self._progress is not None:
            done = max(
                self.ledger.spent / self.ledger.budget,
                len(self.findings) / (self.settings.failures or math.inf),
            )
            self._progress(self._doing, min(done, 1.0), len(self.findings))
        if self.folder is not None and time.monotonic() - self._saved > SAVE_EVERY:
            self.save("running")

    def save(self, state: str) -> Result:
        result = self.result(state)
        if self.folder is not None:
            for checkpoint in self.checkpoints:
                checkpoint()
            self.folder.save(result)
        self._saved = time.monotonic()
        return result

    def salvage(self, state: str, reason: str) -> Result:
        """Save what can be saved of a run that has stopped early."""
        self.warnings.append(reason)
        result = self.result(state)
        if self.folder is not None and not self.ledger.table.batches:
            self.folder.abandon()
        elif self.folder is not None:
            with suppress(Exception):  # what stopped the run matters more, and may be the cause of this too
                self.save(state)
        return result

    def result(self, state: Any) -> Result:
        ledger, hunts, failures = self.ledger, self.hunts, self.findings.failures
        fidelities = {hunt.simulator.name: hunt.adaptive.fidelity for hunt in hunts}
        ended = list(fidelities.values())
        fidelity = self.tuning.recommendation.fidelity if self.tuning else max(ended, key=ended.count)
        tally = sum(
            (hunt.tally for hunt in hunts), Counter({NOT_REPRODUCED: len(self.findings.not_reproduced)})
        )
        inconclusive = self._inconclusive(state)
        return Result(
            command=self.command,
            state=state,
            fidelity=fidelity,
            fidelities={name: own for name, own in fidelities.items() if own != fidelity},
            fidelity_cost=max(hunt.simulator.cost(fidelity) for hunt in hunts),
            budget=ledger.budget,
            cost=ledger.total,
            costs={purpose: round(cost, 6) for purpose, cost in ledger.costs.items()},
            simulations=sum(ledger.simulations.values()),
            seconds=round(time.monotonic() - self._began, 2),
            distinct_failures=len(failures),
            modes=modes_of(failures),
            counterexamples=shown(self.findings.counterexamples),
            rejected={reason: n for reason, n in tally.most_common() if reason not in (REPEAT, UNCONFIRMED)},
            unjudged={reason: tally[reason] for reason in (REPEAT, UNCONFIRMED) if tally[reason]},
            undecided=sum(hunt.undecided for hunt in hunts),
            uniform=FailureRate.among(sum((hunt.uniform for hunt in hunts), Counter())),
            not_reproduced=list(self.findings.not_reproduced.values()),
            error_count=ledger.error_count,
            errors=ledger.errors,
            inconclusive=inconclusive,
            warnings=[*self.warnings, *self._cautions(), *filter(None, [inconclusive])],
            notes=[
                *self.notes,
                *{t.driver.unused for t in self.tasks.values() if t.driver and t.driver.unused},
                *(f"{h.simulator.name}: {r.reason}" for h in hunts for r in h.adaptive.rises),
            ],
            driver=next(iter(self.tasks.values())).driver,
            scenarios={hunt.simulator.name: self._scenario(hunt) for hunt in hunts},
            tuning=self.tuning.model_dump(mode="json") if self.tuning else None,
            settings=described(self.settings),
            versions=self._versions,
            code=self.code,
            failures=failures,
            table=ledger.table,
            folder=self.folder.path if self.folder else None,
        )

    def _scenario(self, hunt: Hunt) -> ScenarioResult:
        name = hunt.simulator.name
        return ScenarioResult(
            task=self.tasks[name],
            simulations=self.ledger.simulations[name],
            distinct_failures=sum(failure.scenario == name for failure in self.findings.failures),
            uniform=FailureRate.among(hunt.uniform),
            lowest_robustness=hunt.lowest if math.isfinite(hunt.lowest) else None,
            convergence=hunt.convergence,
            batches=hunt.batches,
            adaptation=hunt.adaptive.summary().model_dump(mode="json"),
        )

    def _cautions(self) -> list[str]:
        cautions, ledger = [], self.ledger
        total = sum(ledger.simulations.values())
        if ledger.error_count:
            first = ledger.errors[0]
            cautions.append(
                f"{ledger.error_count} of {total} calls of the black box gave no result, which is "
                f"neither a pass nor a failure; the first, with params={first.params}: {first.message}"
            )
        if undecided := sum(hunt.undecided for hunt in self.hunts):
            cautions.append(
                f"the spec was undecided in {undecided:,} of {total:,} episodes, "
                "which ended inside one of its windows"
            )
        advice = self.tuning and self.tuning.recommendation
        # A run's search checks the fidelity as it goes, so only evidence against it is worth a warning.
        if advice and not advice.good_enough and (self.command == "tune" or not advice.unproven):
            cautions.append(advice.reason)
        if lost := len(self.findings.not_reproduced):
            cautions.append(f"highway-env did not reproduce {lost} of the failures, which were left out")
        if not len(self.findings) and any(hunt.tally[UNCONFIRMED] for hunt in self.hunts):
            cautions.append("some violations were seen but not confirmed: give a larger budget")
        return cautions

    def _inconclusive(self, state: str) -> str | None:
        """Why finding no failure would be no pass."""
        for hunt in self.hunts if state == "finished" else ():
            name, statuses = hunt.simulator.name, self.ledger.table.statuses(hunt.simulator.name)
            if self.settings.count == "all":
                statuses[Status.COUNTS] += statuses.pop(Status.BAD_START, 0)
            rate = FailureRate.among(statuses)
            if 2 * rate.total < statuses.total():
                reason, number = max(rate.unjudged.items(), key=lambda pair: pair[1])
                return f"{number:,} of {statuses.total():,} episodes of {name} were not judged: {reason}"
            if hunt.uniform[Status.SUSPECT] and not len(self.findings):
                return "the budget ran out before the escapes from some crashes were tried"
        return None
