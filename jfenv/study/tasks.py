"""From settings to simulators, and from a saved task back to one."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jfenv import stl
from jfenv.errors import InputError, unknown
from jfenv.formats.counterexample import DriverRecord, Task
from jfenv.formats.recording import Recording, lanes_of
from jfenv.scenarios import Scenario, get_scenario
from jfenv.scenarios.scenario import Placement
from jfenv.scenarios.user import is_file_reference, load_object
from jfenv.sim.episodes import Episodes
from jfenv.sim.fidelity import Sensor, is_preset_file, read_preset
from jfenv.simulators.blackbox import BlackBox, BlackBoxSimulator
from jfenv.simulators.protocol import Setting
from jfenv.study.reading import described
from jfenv.study.settings import OPTIONS, Settings
from jfenv.verdicts.verdict import Escape

SHOWN_SIGNALS = ("clearance", "speed", "acceleration", "ttc")
SHOWN_RATE = 10  # Hz
_DRIVING_ONLY = ("driver", "trained_on", "env_config", "normalization", "constraints", "engine", "adversary")


def is_black_box(simulator: Any) -> bool:
    return isinstance(getattr(simulator, "original", simulator), BlackBoxSimulator)


def build(settings: Settings, saved: Task | None = None) -> list[tuple[Any, Task]]:
    """A simulator for each scenario, against the first driver, with the record of what it is.

    With `saved`, a driver from that task's env is placed as it was then.
    """
    subjects = [subject_of(source) for source in settings.scenario]
    names = [subject.name for subject in subjects]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"scenario {name!r} is given twice")
    boxes = [isinstance(subject, BlackBox) for subject in subjects]
    if any(boxes):
        if not all(boxes):
            raise InputError("a study takes scenarios or black boxes, not both")
        for name in _DRIVING_ONLY:
            if getattr(settings, name) != getattr(Settings, name):
                raise InputError(f"{name} does not apply to a black box")
    ranges = _ranges(settings.parameters or {}, subjects)
    constraints = _constraints(settings.constraints, subjects)

    simulators: list[Any]
    if all(boxes):
        if settings.spec is None:
            raise InputError("a black box needs a spec, such as spec='always(gap > 0)'")
        simulators = [
            BlackBoxSimulator(replace(box, parameters={**box.parameters, **ranges[box.name]}), settings.spec)
            for box in subjects
        ]
        tasks = [Task(spec=s.spec, parameters=s.bounds, reference=s.reference) for s in simulators]
    else:
        scenarios = [
            s.with_parameters(ranges[s.name]).constrained(constraints.get(s.name, ())) for s in subjects
        ]
        simulators, tasks = _driving(settings, scenarios, saved)
    sources = [{"source": _source(source)} for source in settings.scenario]
    return [
        (s, task.model_copy(update=more)) for s, task, more in zip(simulators, tasks, sources, strict=True)
    ]


def _driving(
    settings: Settings, scenarios: list[Scenario], saved: Task | None
) -> tuple[list[Any], list[Task]]:
    from jfenv.drivers.load import load_driver
    from jfenv.sim.unused import note_unused
    from jfenv.simulators.driving import DrivingSimulator

    source = settings.driver[0]
    driver = load_driver(source, settings.trained_on, settings.env_config, settings.normalization)
    record = DriverRecord(
        name=driver.name,
        digest=driver.digest,
        source=source if isinstance(source, str) and driver.policy is None else _source(source, True),
        trained_on=settings.trained_on,
        env_config=described(settings.env_config),
        normalization=_source(settings.normalization),
    )
    sensor = Sensor(position=settings.position_error, speed=settings.speed_error)
    options: dict[str, Any] = {
        "engine": settings.engine,
        "control_points": settings.control_points,
        "sensor": sensor,
    }
    if saved is not None:
        scenarios = [_as_saved(scenario, saved, driver, record) for scenario in scenarios]
    simulators = [DrivingSimulator(scenario, driver, settings.spec, **options) for scenario in scenarios]
    setups = [simulator.setup("reference") for simulator in simulators]
    for setup in setups:
        setup.check_ranges()
    record = record.model_copy(update={"unused": note_unused(setups)})
    tasks = [
        Task(
            spec=simulator.spec,
            parameters=dict(simulator.bounds),
            constraints=list(scenario.constraints),
            reference=dict(simulator.reference),
            units={name: parameter.unit for name, parameter in scenario.parameters.items()},
            meanings={name: parameter.meaning for name, parameter in scenario.parameters.items()},
            summary=scenario.summary,
            engine=simulator.engine,
            driver=record,
            sensor=(settings.position_error, settings.speed_error),
            placement=simulator.scenario.placement,
        )
        for simulator, scenario in zip(simulators, scenarios, strict=True)
    ]
    return simulators, tasks


def _as_saved(scenario: Scenario, task: Task, driver: Any, record: DriverRecord) -> Scenario:
    """Saved episodes run as they did then, even beyond the limits. Another env is placed afresh."""
    from jfenv.drivers.driver import BUILT_IN
    from jfenv.sim.training import placed

    scenario, then = replace(scenario, strict=False), task.driver
    if not then or (then.trained_on, then.env_config or {}) != (record.trained_on, record.env_config or {}):
        return scenario
    placement = task.placement or Placement()
    if driver.policy and then.source in BUILT_IN:
        placement = task.placement_for(record.trained_on, driver.fitted(scenario).placement)
    return placed(scenario, placement)


def subject_of(source: Any) -> Any:
    """The Scenario or BlackBox that a `scenario` option stands for."""
    found = load_object(source) if is_file_reference(source) else source
    if isinstance(found, BlackBox | Scenario):
        return found
    if found is not source or not isinstance(source, str):
        raise InputError(
            f"{source!r:.60} is of type {type(found).__name__}, not a name, a Scenario or a BlackBox"
        )
    return get_scenario(source)


def _source(given: Any, is_path: bool = False) -> str | None:
    """How to find something again: a built-in's name, or an absolute path. None for an object."""
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(given).expanduser()
    return str(path.resolve()) if is_path or is_file_reference(given) or path.suffix else str(given)


def _ranges(given: Mapping[str, Any], subjects: list[Any]) -> dict[str, dict[str, Any]]:
    """By scenario. A bare name applies to every scenario that has it, and a scenario's own table wins."""
    ranges = {s.name: {n: to for n, to in given.items() if n in s.parameters} for s in subjects}
    known = {subject.name: subject.parameters for subject in subjects}
    for name, value in given.items():
        if isinstance(value, Mapping):
            if name not in known:
                raise unknown("scenario in parameters", name, known)
            for parameter in value.keys() - known[name].keys():
                raise unknown(f"{name} parameter", parameter, known[name])
            ranges[name] |= value
        elif not any(name in parameters for parameters in known.values()):
            if name in OPTIONS:
                raise InputError(f"{name} is an option, not a parameter: move it above [parameters]")
            raise unknown("parameter", name, dict.fromkeys(n for names in known.values() for n in names))
    return ranges


def _constraints(given: Any, subjects: list[Any]) -> Mapping[str, Sequence[str]]:
    """By scenario. One that names no scenario applies to each that has all of its parameters."""
    known = {subject.name: subject.parameters for subject in subjects}
    if isinstance(given, Mapping):
        for name in given.keys() - known.keys():
            raise unknown("scenario in constraints", name, known)
        return given
    applied: dict[str, list[str]] = {name: [] for name in known}
    for text in given:
        fitting = [
            name for name, parameters in known.items() if set(stl.parse(text).signals) <= set(parameters)
        ]
        for name in fitting or known:  # where none fits, the scenario says what it lacks
            applied[name].append(text)
    return applied


def setting_for(simulator: Any, fidelity: Any, others: Iterable[str] = ()) -> dict[str, Any]:
    """A value for every knob, from a preset's name or file, `knob=value` text, a dict or a Fidelity."""
    if is_preset_file(fidelity):
        fidelity = read_preset(Path(fidelity), simulator.name, others)
    elif is_black_box(simulator) and isinstance(fidelity, str) and "=" in fidelity:
        pairs = (pair.partition("=") for pair in fidelity.split(","))
        fidelity = {knob.strip(): _knob_value(text.strip()) for knob, _, text in pairs}
    return simulator.setting(fidelity)


def _knob_value(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return {"none": None, "true": True, "false": False}.get(text.lower(), text)


def recording_cost(simulator: Any) -> float:
    """Of recording a counterexample and its escape."""
    return 0.0 if is_black_box(simulator) else 2.0


def recordings(
    simulator: Any, episode: Episodes, fidelity: Setting, escape: Escape | None
) -> dict[str, Recording]:
    """A counterexample's `trace` and `escape_trace`, where it has them. Each takes one simulation."""
    if is_black_box(simulator):
        return {}
    traces = {"trace": record(simulator, simulator.trace(episode, fidelity))}
    if escape is not None:
        traces["escape_trace"] = record(simulator, simulator.trace(episode, fidelity, escape=escape))
    return traces


def record(simulator: Any, traces: Any) -> Recording:
    """The first episode of some traces."""
    length = int(traces.length[0])
    stride = max(int(1 / (traces.time[1] * SHOWN_RATE) + 1e-9), 1)
    frames = np.union1d(np.arange(0, length, stride), [length - 1])
    names = dict.fromkeys([*SHOWN_SIGNALS, *stl.parse(simulator.spec).signals])
    return Recording(
        time=traces.time[frames],
        states=traces.states[0, frames],
        signals={name: traces.signal(name)[0, frames] for name in names},
        roles=list(traces.roles),
        sizes=traces.sizes,
        lanes=lanes_of(traces.network),
    )
