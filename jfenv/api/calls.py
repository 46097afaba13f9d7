"""The Python calls. Every command is one of these, and none writes a file unless it is told where."""

import inspect
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from jfenv.api.progress import shown
from jfenv.api.results import Analysis, Comparison, Result
from jfenv.errors import InputError, unknown
from jfenv.formats import result as saved
from jfenv.formats.counterexample import Counterexample
from jfenv.formats.replayed import Checked, Replayed
from jfenv.formats.run_folder import vacant
from jfenv.study.reading import gather, settings_from
from jfenv.study.settings import OPTIONS

if TYPE_CHECKING:
    from jfenv.formats.trace_verdict import Monitored
    from jfenv.study.campaign import Campaign
    from jfenv.study.comparing import DriverComparison

F = TypeVar("F", bound=Callable[..., Any])
PathLike = str | os.PathLike[str]

COMPARISON, ANALYSIS = "comparison.json", "analysis.json"
# What may be named again when a saved task is loaded.
_RELOADING = ("driver", "trained_on", "env_config", "normalization", "scenario", "engine", "spec")


def _study_options(call: F) -> F:
    """Show the study options, and not `**options`, to `help()` and to completion."""
    signature = inspect.signature(call)
    names = [name for name, option in OPTIONS.items() if call.__name__ in option.commands]
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    call.__signature__ = signature.replace(parameters=[*list(signature.parameters.values())[:-1], *keywords])  # type: ignore[attr-defined]
    lines = "".join(f"\n    {name}: {OPTIONS[name].help}" for name in names)
    call.__doc__ = (
        f"{call.__doc__}\n\n    `study` is a study file, a scenario or a BlackBox. "
        f"Keywords override the file, and `progress` shows a bar.\n{lines}"
    )
    return call


def _given(command: str, study: Any, options: dict[str, Any]) -> dict[str, Any]:
    from jfenv.scenarios.user import is_file_reference

    for name, value in options.items():
        if value is not None and name in OPTIONS and command not in OPTIONS[name].commands:
            logging.getLogger("jfenv").warning("jfenv: warning: %s has no effect on %s", name, command)
    is_file = isinstance(study, os.PathLike) or (
        isinstance(study, str) and not is_file_reference(study) and bool(Path(study).suffix)
    )
    if study is None or is_file:
        return gather(study, options)
    if options.get("scenario") is not None:
        raise InputError("the scenario is given twice: as the first argument, and as `scenario`")
    return gather(None, options | {"scenario": study})


def _conduct(command: str, study: Any, progress: bool, options: dict[str, Any]) -> Result:
    from jfenv.study.conduct import Interrupted, conduct, resumed

    settings = settings_from(resumed(_given(command, study, options)))
    with shown(progress) as bar:
        try:
            result = Result.of(conduct(command, settings, bar))
        except Interrupted as stop:
            stop.result = Result.of(stop.result)
            raise
        if result.folder is not None:
            if bar is not None:
                bar("Writing the report", 1.0, result.distinct_failures)
            report(result)
    return result


@_study_options
def run(study: Any = None, /, *, progress: bool = False, **options: Any) -> Result:
    """Find failures while tuning the fidelity: the joint loop."""
    return _conduct("run", study, progress, options)


@_study_options
def falsify(study: Any = None, /, *, progress: bool = False, **options: Any) -> Result:
    """Find failures: the inner loop alone."""
    return _conduct("falsify", study, progress, options)


@_study_options
def tune(study: Any = None, /, *, progress: bool = False, **options: Any) -> Result:
    """Find the cheapest fidelity that can be trusted: the outer loop alone."""
    return _conduct("tune", study, progress, options)


@_study_options
def compare(
    study: Any = None, /, *, progress: bool = False, **options: Any
) -> "Comparison | DriverComparison":
    """Fidelities side by side; with two drivers, both on the same cases."""
    from jfenv.study.comparing import compare_drivers, compare_fidelities

    settings = settings_from(_given("compare", study, options))
    path = settings.out and vacant(settings.out / COMPARISON)
    with shown(progress) as bar:
        comparison: Comparison | DriverComparison
        if len(settings.driver) > 1:
            comparison = compare_drivers(settings, bar)
        else:
            comparison = Comparison.around(compare_fidelities(settings, bar))
    if path is not None:
        comparison.save(path)
    return comparison


@_study_options
def campaign(study: Any = None, /, *, progress: bool = False, **options: Any) -> "Campaign":
    """A run for each scenario, driver and seed, on all cores or on a cluster."""
    from jfenv.study import campaign

    with shown(progress) as bar:
        whole = campaign.campaign(settings_from(_given("campaign", study, options)), bar)
    return whole.model_copy(update={"results": [Result.of(result) for result in whole.results]})


def load(run: PathLike | saved.Result) -> Result:
    """A run folder, read back. Nothing in it is unpickled or executed."""
    return Result.of(run if isinstance(run, saved.Result) else saved.Result.load(Path(run)))


def _case(case: PathLike | Counterexample) -> tuple[Counterexample, Path | None]:
    if isinstance(case, Counterexample):
        return case, None
    path = Path(case)
    if path.is_dir():
        raise InputError(f"{path} is a folder: name one of the files in its {saved.COUNTEREXAMPLES}/")
    return Counterexample.load(path), path.resolve().parent.parent


def _reloading(options: dict[str, Any]) -> dict[str, Any]:
    for name in options.keys() - set(_RELOADING):
        raise unknown("option", name, _RELOADING)
    return {name: value for name, value in options.items() if value is not None}


def replay(
    case: PathLike | Counterexample, *, fidelity: Any = None, gif: PathLike | None = None, **options: Any
) -> Replayed:
    """One counterexample again, by default on highway-env at the reference.

    `driver`, `trained_on`, `env_config`, `normalization`, `scenario`, `engine` and `spec` replace what was
    saved. A driver or a scenario that is Python code runs only if it is named here.
    """
    from jfenv.study import cases

    counterexample, folder = _case(case)
    if gif is not None and counterexample.task.driver is None:
        raise InputError("a black box has no road to animate")
    replayed = cases.replay(counterexample, folder, fidelity, trace=gif is not None, **_reloading(options))
    if gif is not None and replayed.trace is not None:
        from jfenv.report.animation import write_gif

        write_gif(replayed.trace, Path(gif), replayed.escape_trace, replayed.details)
    return replayed


def check(
    run: PathLike | saved.Result, *, every: bool = False, junit: PathLike | None = None, **options: Any
) -> Checked:
    """A run's counterexamples against another `driver`; with `every`, all its distinct failures.

    The other options are those of `replay`.
    """
    from jfenv.study import cases

    checked = cases.check(load(run), every=every, **_reloading(options))
    if junit is not None:
        checked.save_junit(Path(junit))
    return checked


def analyze(
    run: PathLike | saved.Result,
    *,
    budget: float | None = None,
    epsilon: float = 0.05,
    delta: float = 0.05,
    seed: int = 0,
    out: PathLike | None = None,
    **options: Any,
) -> Analysis:
    """The paper's six theorems, measured on a run, within `budget` (by default, the run's own).

    `out` is a folder for analysis.json and the plots. The other options are those of `replay`.
    """
    from jfenv.study.analysis import analyze

    checked = settings_from({"budget": budget, "seed": seed})
    measured, warnings = analyze(
        load(run),
        budget=checked.budget,
        epsilon=epsilon,
        delta=delta,
        seed=checked.seed,
        **_reloading(options),
    )
    analysis = Analysis.around(measured, warnings=tuple(warnings))
    if out is not None:
        from jfenv.report.plots import save_analysis

        analysis.save(Path(out) / ANALYSIS)
        save_analysis(analysis, Path(out))
    return analysis


def report(run: PathLike | saved.Result, out: PathLike | None = None) -> Path:
    """Write a run's HTML report: to the file `out`, or else into its folder."""
    from jfenv.report.html import write_report

    result = load(run)
    if out is None and result.folder is None:
        raise InputError("this run has no folder: give the report's path as out")
    path = Path(out) if out is not None else Path(result.folder or "") / saved.REPORT
    write_report(result, path)
    return path


def export(case: PathLike | Counterexample, out: PathLike) -> list[Path]:
    """A counterexample as OpenSCENARIO, with its OpenDRIVE road, in the folder `out`."""
    from jfenv.report.export import export

    return export(_case(case)[0], Path(out))


def monitor(
    trace: PathLike, spec: str | Sequence[str] | Mapping[str, str], *, time: str | None = None
) -> "Monitored":
    """The verdict and robustness of a trace recorded in a CSV file.

    `spec` is a formula, a list of them, or a mapping of names to formulas. `time` names the column that is
    the clock, if it is not `time`, `timestamp` or `t`.
    """
    from jfenv.formats.trace_verdict import monitor

    return monitor(Path(trace), spec, time=time)
