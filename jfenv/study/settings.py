"""Every study option, declared once for the command line, the study file and Python.

Nothing heavy is imported here, so that `--help` is quick. `jfenv.study.reading` checks values.
"""

# ruff: noqa: RUF009 (`_option` is `dataclasses.field`)
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from jfenv.simulators.limits import MAX_CONTROL_POINTS

BUILT_IN_SCENARIOS = ("cut-in", "cut-out", "lead-brake")
BUILT_IN_DRIVER = "idm"

# Far above real use, and refused at once.
MAX_BUDGET = 10**9
MAX_JOBS = 1024
MAX_ROUNDS = 1000
MAX_SEED = 2**32 - 1

# The commands that an option means something to. A study file may hold any key, whatever reads it.
SEARCHING = ("run", "falsify", "campaign")
TRAINING = ("run", "falsify")
TUNING = ("run", "tune", "campaign")
EVERY = ("run", "falsify", "tune", "compare", "campaign")


@dataclass(frozen=True, kw_only=True)
class Option:
    """How a setting is explained, typed on the command line, and bounded."""

    help: str
    metavar: str | None = None
    typed: type = str  # what the command line parses it as
    repeatable: bool = False
    commands: tuple[str, ...] = EVERY
    limits: dict[str, float] = field(default_factory=dict)  # as pydantic's Field names them


def _option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(help=help, metavar=metavar, **details)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A study. None stands for a default that depends on the rest."""

    # What is tested
    scenario: tuple[Any, ...] = _option(
        BUILT_IN_SCENARIOS,
        "A name from `jfenv list`, or file.py:name. Repeatable. Default: the one on the road of "
        "--trained-on; on a highway, cut-in, cut-out and lead-brake.",
        "NAME",
        repeatable=True,
    )
    driver: tuple[Any, ...] = _option(
        (BUILT_IN_DRIVER,),
        "idm (the default), aeb, careful, an SB3 model.zip, model.onnx, or file.py:name.",
        "DRIVER",
        repeatable=True,
    )
    trained_on: str | None = _option(
        None, "The highway-env id that fixes a model's observation, actions and decision rate.", "ENV_ID"
    )
    env_config: dict[str, Any] | Path | None = _option(
        None, "The config that was passed to that env in training.", "FILE.json"
    )
    normalization: Any = _option(None, "Observation statistics, if it trained under VecNormalize.", "FILE")
    spec: str | tuple[str, ...] | dict[str, str] | None = _option(
        None, "What must hold, in STL. Repeatable. Default: each scenario's own.", "FORMULA", repeatable=True
    )
    parameters: dict[str, Any] | None = _option(
        None,
        "Search a parameter over another range (gap=10:30) or fix it (gap=20); cut-in.gap=20 for one "
        "scenario. Repeatable.",
        "NAME=RANGE",
        repeatable=True,
    )
    constraints: tuple[str, ...] | dict[str, tuple[str, ...]] = _option(
        (), "A condition on the parameters, such as 'gap > 2*speed'. Repeatable.", "TEXT", repeatable=True
    )
    position_error: float = _option(
        0.3,
        "The sensor's error at noise=1, in m. Default: 0.3.",
        "M",
        typed=float,
        limits={"ge": 0, "le": 100},
    )
    speed_error: float = _option(
        0.3, "The same for speeds, in m/s. Default: 0.3.", "M/S", typed=float, limits={"ge": 0, "le": 100}
    )

    # The inner loop
    falsifier: Any = _option(
        None,
        "ppo, sac, search, cmaes, cem, sobol, random, or file.py:Class. Default: ppo for run, else search.",
        "NAME",
        commands=SEARCHING,
    )
    budget: float | None = _option(
        None,
        "The most to spend, in reference simulations. Default: on the compiled engine, 3,000 or 1,000 a "
        "scenario, whichever is more; else 300.",
        "N",
        typed=float,
        limits={"ge": 1, "le": MAX_BUDGET},
    )
    failures: int | None = _option(
        None, "Stop at this many distinct failures.", "N", typed=int, commands=SEARCHING, limits={"ge": 1}
    )
    count: Literal["avoidable", "all"] = _option(
        "avoidable",
        "avoidable (the default): failures that are the driver's own and have an escape. "
        "all: every confirmed violation.",
        "WHICH",
        commands=SEARCHING,
    )
    counterexamples: int = _option(
        10,
        "How many failures to simplify, replay on highway-env and report. Default: 10.",
        "N",
        typed=int,
        commands=SEARCHING,
        limits={"ge": 0, "le": 9999},
    )
    uniform: int | None = _option(
        None,
        "Episodes a scenario for the failure rate with no search. Default: about 5% of the budget.",
        "N",
        typed=int,
        limits={"ge": 0, "le": 10**6},
    )
    control_points: int = _option(
        3,
        "Points in time at which a search sets the adversary's actions; 0 plays the script. Default: 3.",
        "N",
        typed=int,
        limits={"ge": 0, "le": MAX_CONTROL_POINTS},
    )
    adversary: Path | None = _option(
        None,
        "A saved ppo or sac adversary to go on training, or a run that saved some.",
        "PATH",
        commands=TRAINING,
    )
    tensorboard: Path | None = _option(None, "Log the adversary's training here.", "DIR", commands=TRAINING)

    # The outer loop
    fidelity: tuple[Any, ...] = _option(
        (),
        "Fix the fidelity: low, medium, high, reference, hz=20,model=dynamic, or a run's preset.json. "
        "Default: it adapts. Repeat it for compare.",
        "FIDELITY",
        repeatable=True,
        commands=(*SEARCHING, "compare"),
    )
    max_cost: float = _option(
        0.25,
        "The dearest fidelity to choose, as a fraction of the reference's cost. Default: 0.25.",
        "FRACTION",
        typed=float,
        commands=(*TUNING, "falsify"),
        limits={"gt": 0, "le": 1},
    )
    rounds: int | None = _option(
        None,
        "Fidelities to try. Default: until the choice settles.",
        "N",
        typed=int,
        commands=TUNING,
        limits={"ge": 1, "le": MAX_ROUNDS},
    )
    loss: Literal["default", "mse"] = _option(
        "default", "default weighs verdicts too; mse is the trajectory error alone.", "LOSS", commands=TUNING
    )

    # How it is run
    engine: Literal["auto", "compiled", "highway-env"] = _option(
        "auto", "auto (the default), compiled or highway-env.", "ENGINE"
    )
    seed: int = _option(
        0, "One seed gives one result. Default: 0.", "N", typed=int, limits={"ge": 0, "le": MAX_SEED}
    )
    seeds: int = _option(
        1,
        "How many seeds to run, from --seed on. Default: 1.",
        "N",
        typed=int,
        commands=("campaign",),
        limits={"ge": 1, "le": 10_000},
    )
    jobs: int | None = _option(
        None,
        "Cores to use. Default: all; a black box stays in this process.",
        "N",
        typed=int,
        limits={"ge": -1, "le": MAX_JOBS},
    )
    scheduler: str | None = _option(None, "Send the simulations to this Dask scheduler.", "ADDRESS")
    out: Path | None = _option(None, "The run folder. Default: a new one under runs/.", "DIR")
    resume: bool = _option(False, "Go on with the run in --out.", typed=bool, commands=(*SEARCHING, "tune"))
    fail_on_violation: bool = _option(
        False, "Exit with status 1 if a failure is found.", typed=bool, commands=SEARCHING
    )


OPTIONS: dict[str, Option] = {setting.name: setting.metadata["option"] for setting in fields(Settings)}
# These do not change a run's result, so a resumed run may change them.
INCIDENTAL = ("jobs", "scheduler", "out", "resume", "fail_on_violation", "tensorboard")
