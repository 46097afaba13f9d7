"""Each command. Its work is imported only when it runs, so that `--help` is quick."""

import inspect
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from jfenv.cli.output import VIOLATED, gate, job, show
from jfenv.study.settings import OPTIONS

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Case = Annotated[Path, typer.Argument(metavar="CASE.json", help="A file in a run's counterexamples/.")]
Study = Annotated[
    Path | None, typer.Argument(metavar="STUDY.toml", help="A study file, whose keys are these options.")
]
# What may replace the saved task of a run or a counterexample.
Driver = Annotated[
    str | None,
    typer.Option(help="In place of the saved driver. A file.py:name runs only if it is named here."),
]
Scenario = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE.py:NAME",
        help="A scenario or black box of your own, which runs only if it is named here.",
    ),
]
TrainedOn = Annotated[str | None, typer.Option(metavar="ENV_ID", help="Default: as saved.")]
EnvConfig = Annotated[Path | None, typer.Option(metavar="FILE.json", help="Default: as saved.")]
Normalization = Annotated[
    str | None, typer.Option(metavar="FILE", help="The driver's observation statistics.")
]

_STUDIES = {
    "run": "Find how a driver fails, while tuning the fidelity. With no arguments, a built-in study.",
    "falsify": "Find how a driver fails, without tuning.",
    "tune": "Find the cheapest fidelity that can be trusted.",
    "compare": "Compare fidelities, or two drivers on the same cases.",
    "campaign": "Make one run for each scenario, driver and seed.",
}


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"jfenv {version('jfenv')}")
        raise typer.Exit


@app.callback()
def jfenv(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find how a driving policy fails, on the cheapest simulator that can show it. Start with `jfenv run`.

    Exit status: 0 when the job is done, 1 when check, monitor or --fail-on-violation finds a violation,
    2 for bad input, 3 when the job could not finish.
    """


def _add_study(name: str, summary: str) -> None:
    def command(study: Path | None, json: bool, **options: Any) -> None:
        with job(json), ExitStack() as stack:
            from jfenv.api import calls
            from jfenv.formats.run_folder import default_folder
            from jfenv.study.reading import gather, settings_from

            options = {option: value for option, value in options.items() if value is not False}
            settings = settings_from(gather(study, options))
            out = settings.out
            if out is None and name != "compare":
                out = stack.enter_context(default_folder(name, latest=settings.resume))
            result = getattr(calls, name)(study, progress=True, **options | {"out": out})
        where = f"\nThe runs are in {out}; jfenv report RUN makes a report." if name == "campaign" else ""
        show(result, json, where)
        if settings.fail_on_violation and name not in ("tune", "compare"):
            gate(result.distinct_failures, result.inconclusive)

    def parameter(key: str, annotation: Any, default: Any = None) -> inspect.Parameter:
        return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    parameters = [parameter("study", Study)]
    for key, option in OPTIONS.items():
        idle = name not in option.commands  # accepted, with a warning
        flag = typer.Option(
            f"--{key.replace('_', '-')}", help=option.help, metavar=option.metavar, hidden=idle
        )
        kind = list[str] if option.repeatable else option.typed
        parameters.append(parameter(key, Annotated[kind | None, flag]))
    command.__signature__ = inspect.Signature([*parameters, parameter("json", Json, False)])  # type: ignore[attr-defined]
    command.__annotations__ = {}  # or Typer would prefer them to the signature
    app.command(name, help=summary)(command)


for _name, _summary in _STUDIES.items():
    _add_study(_name, _summary)


@app.command()
def replay(
    case: Case,
    engine: Annotated[str | None, typer.Option(help="highway-env (the default), compiled or auto.")] = None,
    fidelity: Annotated[str | None, typer.Option(help="Default: the reference.")] = None,
    driver: Driver = None,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Animate it beside its escape.")] = None,
    trained_on: TrainedOn = None,
    env_config: EnvConfig = None,
    normalization: Normalization = None,
    scenario: Scenario = None,
    json: Json = False,
) -> None:
    """Run one counterexample again. By default, on highway-env at the reference."""
    with job(json):
        from jfenv.api import calls

        policy = {
            "driver": driver,
            "trained_on": trained_on,
            "env_config": env_config,
            "normalization": normalization,
        }
        replayed = calls.replay(case, fidelity=fidelity, gif=gif, engine=engine, scenario=scenario, **policy)
    show(replayed, json, f"The animation is in {gif}" if gif else None)


@app.command()
def check(
    run: Run,
    driver: Driver = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML for CI.")] = None,
    every: Annotated[
        bool, typer.Option("--every", help="Check every distinct failure, reported or not.")
    ] = False,
    engine: Annotated[str | None, typer.Option(help="auto (the default), compiled or highway-env.")] = None,
    trained_on: TrainedOn = None,
    env_config: EnvConfig = None,
    normalization: Normalization = None,
    scenario: Scenario = None,
    json: Json = False,
) -> None:
    """Try a run's counterexamples on another driver. Status 1 if it fails any."""
    with job(json):
        from jfenv.api import calls

        policy = {
            "driver": driver,
            "trained_on": trained_on,
            "env_config": env_config,
            "normalization": normalization,
        }
        checked = calls.check(run, every=every, junit=junit, engine=engine, scenario=scenario, **policy)
    show(checked, json)
    gate(checked.failures, checked.inconclusive)


@app.command()
def analyze(
    run: Run,
    budget: Annotated[float | None, typer.Option(metavar="N", help="Default: the run's own.")] = None,
    epsilon: Annotated[float, typer.Option(help="The accuracy that Theorem 5 asks for.")] = 0.05,
    delta: Annotated[float, typer.Option(help="The chance of missing it.")] = 0.05,
    seed: int = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the plots. Default: RUN/analysis.")
    ] = None,
    driver: Driver = None,
    scenario: Scenario = None,
    json: Json = False,
) -> None:
    """Measure the paper's six theorems on a run."""
    with job(json):
        from jfenv.api import calls

        result = calls.load(run)
        out = out or (result.folder or run) / "analysis"
        analysis = calls.analyze(
            result,
            budget=budget,
            epsilon=epsilon,
            delta=delta,
            seed=seed,
            out=out,
            driver=driver,
            scenario=scenario,
        )
    show(analysis, json, f"\nThe plots are in {out}")


@app.command()
def monitor(
    trace: Annotated[Path, typer.Argument(metavar="TRACE.csv", help="A recording with a time column.")],
    spec: Annotated[
        list[str],
        typer.Option(metavar="FORMULA", help="What must hold, in STL over the columns. Repeatable."),
    ],
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The clock. Default: time, timestamp or t.")
    ] = None,
    json: Json = False,
) -> None:
    """Judge a recorded trace against a spec. Status 1 if it is violated, 3 if it is undecided."""
    with job(json):
        from jfenv.errors import RunError
        from jfenv.formats import trace_verdict

        monitored = trace_verdict.monitor(trace, spec, time=time)
    show(monitored, json)
    if monitored.verdict == "violated":
        raise typer.Exit(VIOLATED)
    if monitored.verdict == "undecided":
        raise RunError(f"the trace does not decide the spec: {monitored.cause}")


@app.command()
def report(
    run: Run,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: RUN/report.html.")] = None,
    json: Json = False,
) -> None:
    """Write a run's HTML report again."""
    with job(json):
        from jfenv.api import calls

        path = str(calls.report(run, out))
    show({"report": path}, json, path)


@app.command()
def export(
    case: Case,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    json: Json = False,
) -> None:
    """Write a counterexample as OpenSCENARIO, with its OpenDRIVE road."""
    with job(json):
        from jfenv.api import calls

        paths = [str(path) for path in calls.export(case, out)]
    show({"files": paths}, json, "\n".join(paths))


@app.command("list")
def list_(json: Json = False) -> None:
    """List scenarios, parameters, drivers, presets and signals."""
    with job(json):
        from jfenv.cli.catalogue import catalogue, describe

        listed = catalogue()
    show(listed, json, describe(listed))
