"""Saved counterexamples run again: one by itself, or a run's against another driver."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.formats.counterexample import Counterexample, Failure, Task
from jfenv.formats.replayed import Checked, Replayed
from jfenv.formats.result import Result
from jfenv.scenarios.user import is_file_reference
from jfenv.study.hunt import with_escape
from jfenv.study.reading import settings_from
from jfenv.study.tasks import build, is_black_box, recordings, setting_for, subject_of
from jfenv.tuning.samples import blamed
from jfenv.verdicts.verdict import REJECTIONS, Status

_VERDICTS: dict[Status, Any] = {
    Status.SATISFIED: "satisfied",
    Status.UNDECIDED: "undecided",
    Status.ERROR: "error",
}


def reload(
    name: str, task: Task, given: Mapping[str, Any], moved: tuple[str | None, Path | None] = (None, None)
) -> tuple[Any, Task]:
    """The simulator of a saved task, with the options that the user gave in place of its own.

    Code is run only if `given` names it. `moved` is where the run was written and where it is now.
    """
    options: dict[str, Any] = {"spec": task.spec, "parameters": task.parameters}
    given = {option: value for option, value in given.items() if value is not None}
    offered = given.pop("scenario", ())
    offered = list(offered) if isinstance(offered, list | tuple) else [offered]
    if task.driver is not None:
        options |= dict(zip(("position_error", "speed_error"), task.sensor or (), strict=False))
        options["constraints"] = task.constraints
        if "trained_on" not in given:
            options |= {"trained_on": task.driver.trained_on, "env_config": task.driver.env_config}
        if "driver" not in given:
            options["driver"] = _found(_inert("driver", task.driver.source, task.driver.name), *moved)
        if "normalization" not in given and _same_file(given.get("driver"), task.driver.source):
            options["normalization"] = task.driver.normalization and _found(task.driver.normalization, *moved)
    options["scenario"] = [_scenario(name, task, offered)]
    [(simulator, loaded)] = build(settings_from(options | given), task)
    return simulator, loaded


def _scenario(name: str, task: Task, offered: list[Any]) -> Any:
    for subject in map(subject_of, offered):
        if subject.name == name:
            return subject
    if offered and task.source != name:
        raise InputError(f"this counterexample is of {name!r}, which is not among the scenarios given")
    return _inert("scenario", task.source, name)


def _inert(option: str, source: str | None, name: str) -> str:
    if source is None:
        raise InputError(
            f"the {option} {name!r} was an object in Python: name it again with --{option} file.py:name"
        )
    if is_file_reference(source):
        raise InputError(f"a saved file never runs code by itself: if you trust it, add --{option} {source}")
    return source


def _same_file(given: Any, source: str | None) -> bool:
    return given is None or (isinstance(given, str | Path) and str(Path(given).resolve()) == source)


def _found(source: str, then: str | None, now: Path | None) -> str:
    """A file where it was, or else where it would be had it moved along with the run."""
    if not Path(source).is_absolute() or Path(source).exists():
        return source
    if then and now and (beside := now.resolve() / os.path.relpath(source, then)).resolve().exists():
        return str(beside.resolve())
    raise InputError(f"{source} is no longer there: name it with --driver")


def _run(simulator: Any, case: Failure, fidelity: Mapping[str, Any]) -> Replayed:
    episode = case.episode
    if episode.params.keys() != simulator.bounds.keys():
        raise InputError(f"the parameters of this counterexample are not those of {simulator.name}")
    for name, value in case.params.items():
        low, high = simulator.bounds[name]
        if not low <= value <= high:
            raise InputError(
                f"this counterexample's {name} is {value:g}, outside its range of {low:g} to {high:g}"
            )
    if not is_black_box(simulator):
        episode = simulator.space.episodes(episode.params, episode.actions, episode.seeds)
    outcome = simulator.simulate(episode, fidelity)
    if outcome.status[0] == Status.SUSPECT:
        outcome.verdicts[0] = with_escape(outcome.verdicts[0], case.verdict)
        outcome = simulator.judge(episode, outcome, fidelity, math.inf)
    status, violated = Status(outcome.status[0]), bool(outcome.violated[0])
    verdict = outcome.verdicts[0] if violated else None
    return Replayed(
        file=getattr(case, "file", ""),
        scenario=case.scenario,
        verdict=_VERDICTS.get(status, "violated"),
        robustness=outcome.robustness[0],
        counts=status == Status.COUNTS,
        fails=bool(blamed(outcome)[0]) or (violated and case.status != "counts"),
        reason=outcome.verdicts[0] if status == Status.ERROR else REJECTIONS.get(status),
        details=verdict,
        reproduced=verdict is not None
        and verdict.mode == case.mode
        and np.isclose(outcome.robustness[0], case.robustness, atol=1e-4),
        saved_robustness=case.robustness,
        saved_mode=case.mode,
        fidelity=dict(fidelity),
    )


def replay(
    case: Counterexample, folder: Path | None, fidelity: Any = None, *, trace: bool = True, **given: Any
) -> Replayed:
    """One counterexample again, by default on highway-env at the reference."""
    if case.task.driver is not None:
        given["engine"] = given.get("engine") or "highway-env"
    simulator, task = reload(case.scenario, case.task, given, (case.run_folder, folder))
    setting = dict(simulator.reference) if fidelity is None else setting_for(simulator, fidelity)
    replayed = _run(simulator, case, setting)
    more: dict[str, Any] = {"task": task, "warnings": changes(case.task, task)}
    if trace and not is_black_box(simulator):
        more |= recordings(simulator, case.episode, setting, getattr(replayed.details, "escape", None))
    return replayed.model_copy(update=more)


def changes(saved: Task, loaded: Task) -> list[str]:
    """What a user must know before trusting that a replay is of the same thing."""
    before, now = saved.driver, loaded.driver
    if before is None or now is None or before.digest == now.digest:
        return []
    return [
        f"the driver's hash differs: this is {now.name} ({now.digest[:12]}), "
        f"and the failure was found with {before.name} ({before.digest[:12]})"
    ]


def check(run: Result, *, every: bool = False, **given: Any) -> Checked:
    """A run's counterexamples against a driver. With `every`, its other distinct failures too."""
    cases: list[Failure] = list(run.counterexamples)
    if every:
        reported = {(case.scenario, case.seed) for case in cases}
        cases += [failure for failure in run.failures if (failure.scenario, failure.seed) not in reported]
    moved = next((case.run_folder for case in run.counterexamples), None), run.folder
    tasks = {name: part.task for name, part in run.scenarios.items()} | {
        c.scenario: c.task for c in run.counterexamples
    }
    loaded = {name: reload(name, task, given, moved) for name, task in tasks.items()}
    if strays := {case.scenario for case in cases} - loaded.keys():
        raise InputError(f"the run's failures name a scenario that it did not search: {strays.pop()!r}")
    replays = [_run(simulator := loaded[case.scenario][0], case, simulator.reference) for case in cases]
    driver = next((task.driver for _, task in loaded.values()), None)
    warnings = [] if cases else ["the run has no counterexample, so nothing was checked"]
    if run.state != "finished":
        warnings.append(f"the run is not finished ({run.state})")
    return Checked(driver=driver, cases=replays, warnings=warnings)
