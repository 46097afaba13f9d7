"""A campaign: one run for each scenario, driver and seed, spread over processes or a cluster."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from jfenv.errors import InputError
from jfenv.formats.counterexample import Task
from jfenv.formats.files import Record
from jfenv.formats.result import RESULT, Result
from jfenv.formats.run_folder import RunFolder
from jfenv.formats.text import columns, counted, with_warnings
from jfenv.study.conduct import carry_out, code_of, prepare, require_the_same
from jfenv.study.inner import loaded
from jfenv.study.session import Progress
from jfenv.study.settings import Settings
from jfenv.study.tasks import is_black_box, setting_for
from jfenv.study.workers import Parcel, Workers, cores

CAMPAIGN = "campaign.json"
MOST_RUNS = 100_000

Plan = tuple[Settings, list[tuple[Any, Task]]]


class Entry(Record):
    """One run of a campaign."""

    folder: str  # within the campaign's
    scenario: str
    driver: str | None
    seed: int
    distinct_failures: int
    modes: int
    cost: float
    first_failure: float | None  # the cost at which it was confirmed
    inconclusive: str | None = None


class Campaign(Record):
    """`results` holds each run's whole result, in the order of `runs`."""

    format: Literal[1] = 1
    runs: list[Entry]
    distinct_failures: int  # summed over the runs
    cost: float
    warnings: list[str]
    results: list[Result] = Field(default_factory=list, exclude=True, repr=False)

    @property
    def inconclusive(self) -> str | None:
        return next((f"{run.folder}: {run.inconclusive}" for run in self.runs if run.inconclusive), None)

    def __str__(self) -> str:
        rows = [["scenario", "driver", "seed", "distinct failures", "modes", "cost"]]
        rows += [
            [
                run.scenario,
                run.driver or "",
                *map(str, (run.seed, run.distinct_failures, run.modes)),
                f"{run.cost:,.0f}",
            ]
            for run in self.runs
        ]
        failing = sum(run.distinct_failures > 0 for run in self.runs)
        return with_warnings(
            [
                f"{failing} of {counted(len(self.runs), 'run')} found a failure.",
                "",
                *columns(rows, right=(2, 3, 4, 5)),
            ],
            self.warnings,
        )


def _one(plans: list[Plan], command: str, index: int, seed: int) -> Result:
    settings, built = plans[index]
    return carry_out(command, replace(settings, seed=seed), built)


def _plans(command: str, settings: Settings) -> list[Plan]:
    """For each driver and scenario. Every file is read here, since workers may not share this disk."""
    if settings.adversary or settings.tensorboard:
        raise InputError("a campaign takes no adversary and no tensorboard")
    plans = []
    for driver in settings.driver:
        alone = replace(settings, driver=(driver,), jobs=1, scheduler=None, out=None, resume=False, seeds=1)
        shared, built = prepare(command, replace(alone, falsifier=loaded(settings.falsifier)))
        names = [simulator.name for simulator, _ in built]
        for source, (simulator, task) in zip(settings.scenario, built, strict=True):
            fidelity = tuple(setting_for(simulator, each, names) for each in settings.fidelity)
            plans.append((replace(shared, scenario=(source,), fidelity=fidelity), [(simulator, task)]))
    return plans


def campaign(settings: Settings, progress: Progress | None = None) -> Campaign:
    """Each run is `falsify`, or the joint loop if `rounds` is set, and has the whole of `budget`."""
    command = "run" if settings.rounds else "falsify"
    if len(settings.scenario) * len(settings.driver) * settings.seeds > MOST_RUNS:
        raise InputError(f"a campaign is limited to {MOST_RUNS:,} runs")
    plans = _plans(command, settings)
    labels = _labels(plans)
    runs = list(itertools.product(range(len(plans)), range(settings.seed, settings.seed + settings.seeds)))
    names = {(index, seed): f"{labels[index]}-seed{seed}" for index, seed in runs}
    out, results = settings.out, {}
    if out is not None:
        for (index, seed), name in names.items():
            if (out / name / RESULT).exists() or (out / RESULT).exists():
                if not settings.resume or (out / RESULT).exists():
                    raise InputError(f"{out} already holds runs: choose another --out, or add --resume")
                earlier = Result.load(out / name)
                require_the_same(
                    out / name, earlier, command, replace(plans[index][0], seed=seed), plans[index][1]
                )
                if earlier.state == "finished":
                    results[index, seed] = earlier
    code = [code_of(plan[0]) if out else None for plan in plans]
    waiting = [run for run in runs if run not in results]
    stays = settings.scheduler or (is_black_box(plans[0][1][0][0]) and settings.jobs is None)
    processes = 0 if stays else min(cores(settings.jobs), len(waiting))
    with Workers(processes if processes > 1 else 0, settings.scheduler) as workers:
        finished = workers.map(_one, Parcel(plans), [(command, *run) for run in waiting])
        for run in waiting:
            if progress is not None:
                found = sum(result.distinct_failures for result in results.values())
                progress(f"Run {len(results) + 1} of {len(runs)}", len(results) / len(runs), found)
            result = next(finished).model_copy(update={"code": code[run[0]]})
            results[run] = result if out is None else _saved(result, out / names[run])
    whole = Campaign(
        runs=[_entry(names[run], results[run]) for run in runs],
        distinct_failures=sum(result.distinct_failures for result in results.values()),
        cost=round(sum(results[run].cost for run in runs), 6),
        warnings=[f"{names[run]}: {warning}" for run in runs for warning in results[run].warnings],
        results=[results[run] for run in runs],
    )
    if out is not None:
        whole.save(out / CAMPAIGN)
    return whole


def _labels(plans: list[Plan]) -> list[str]:
    """Names for folders. Drivers that share a name are numbered."""
    labels: list[str] = []
    for _, [(simulator, task)] in plans:
        label = re.sub(
            r"[^\w-]+", "_", "-".join([simulator.name, *([task.driver.name] if task.driver else [])])
        )
        labels.append(label if label not in labels else f"{label}-{len(labels) + 1}")
    return labels


def _saved(result: Result, path: Path) -> Result:
    moved = [case.model_copy(update={"run_folder": str(path.resolve())}) for case in result.counterexamples]
    result = result.model_copy(update={"counterexamples": moved, "folder": path})
    with RunFolder(path, resume=True) as folder:
        folder.begin(result.model_copy(update={"state": "running"}))
        for case in moved:
            folder.add_counterexample(case)
        folder.save(result)
    return result


def _entry(name: str, result: Result) -> Entry:
    return Entry(
        folder=name,
        scenario=next(iter(result.scenarios)),
        driver=result.driver.name if result.driver else None,
        seed=result.settings["seed"],
        distinct_failures=result.distinct_failures,
        modes=len(result.modes),
        cost=result.cost,
        first_failure=min((failure.found_at for failure in result.failures), default=None),
        inconclusive=result.inconclusive,
    )
