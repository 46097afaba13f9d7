"""A run from its settings to its result: the folder, the workers, and every way that it can stop."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from jfenv.errors import InputError, unknown
from jfenv.falsifiers.base import FALSIFIERS, LEARNED, make_falsifier
from jfenv.formats.adversary import load_adversary
from jfenv.formats.counterexample import Task
from jfenv.formats.result import RESULT, Result
from jfenv.formats.run_folder import RunFolder
from jfenv.scenarios.user import is_file_reference
from jfenv.sim import threads
from jfenv.study import inner, outer
from jfenv.study.fingerprint import fingerprint
from jfenv.study.reading import described, settings_from
from jfenv.study.session import Progress, Session, versions
from jfenv.study.settings import INCIDENTAL, Settings
from jfenv.study.tasks import build, is_black_box
from jfenv.study.workers import Parcel, Workers, cores

MOST_HELPERS = 4  # processes that make counterexamples while the compiled engine searches
_LOOPS = {"run": outer.joint, "falsify": inner.falsify, "tune": outer.tune}
# A resumed run compares these by what they load as, since the same file can be named in many ways.
_LOADED = ("scenario", "driver", "normalization", "adversary")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is what had been found, and is saved if the run has a folder."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


def resumed(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a run that is resumed: those that are left out are the ones it was started with."""
    settings = settings_from({name: given.get(name) for name in ("out", "resume")})
    if not settings.resume:
        return dict(given)
    if settings.out is None:
        raise InputError("resume needs the run's folder as out")
    if not (settings.out / RESULT).is_file():
        return dict(given)
    saved = {k: v for k, v in Result.load(settings.out).settings.items() if k not in (*INCIDENTAL, *given)}
    for name in saved.keys() & {*_LOADED, "falsifier"}:
        for value in saved[name] if isinstance(saved[name], list) else [saved[name]]:
            if is_file_reference(value) or str(value).startswith("<"):
                raise InputError(
                    f"give {name} again ({value}): code is never run because a run folder names it"
                )
    return {name: value for name, value in saved.items() if hasattr(Settings, name)} | dict(given)


def prepare(command: str, settings: Settings) -> tuple[Settings, list[tuple[Any, Task]]]:
    """Load all that the settings name, and choose the falsifier if they do not."""
    for name in ("driver", "fidelity"):
        if len(getattr(settings, name)) > 1:
            others = "compare or campaign" if name == "driver" else "compare"
            raise InputError(f"{command} takes one {name}; for more, use jfenv {others}")
    falsifier = settings.falsifier
    if isinstance(falsifier, str) and not is_file_reference(falsifier) and falsifier not in FALSIFIERS:
        raise unknown("falsifier", falsifier, FALSIFIERS)
    built = build(settings)
    black_box = is_black_box(built[0][0])
    if falsifier is None:
        learns = command == "run" or settings.adversary or settings.tensorboard
        falsifier = "ppo" if learns and not black_box else "search"
    if falsifier in LEARNED and black_box and command in ("run", "falsify"):
        raise InputError(f"{falsifier} plays a car in a scenario: use a search falsifier on a black box")
    if command in ("tune", "compare"):
        fidelity = () if command == "tune" else settings.fidelity
        settings, falsifier = replace(settings, fidelity=fidelity, failures=None, counterexamples=0), "search"
    elif falsifier not in LEARNED and (settings.adversary or settings.tensorboard):
        raise InputError("adversary and tensorboard apply to the falsifiers ppo and sac only")
    if falsifier not in FALSIFIERS:
        make_falsifier(
            inner.loaded(falsifier), built[0][0], seed=0, simulations=1
        )  # refuses what is no search
    if settings.adversary and falsifier in LEARNED:
        for simulator, _ in built:
            load_adversary(settings.adversary, simulator.name)
    return replace(settings, falsifier=falsifier), built


@contextmanager
def working(settings: Settings, built: list[tuple[Any, Task]]) -> Iterator[Workers]:
    """The workers that a study is worth, with the compiled engine held to its cores."""
    simulators, count = [simulator for simulator, _ in built], cores(settings.jobs)
    black_box = is_black_box(simulators[0])
    # The compiled engine has threads of its own, but they cannot speed up a user's Python.
    python = black_box or any(simulator.driver.is_users_code for simulator in simulators)
    on_the_side = all(simulator.batched for simulator in simulators) and not (python and settings.jobs)
    if settings.scheduler:
        processes, on_the_side = 0, False
    elif on_the_side:
        processes = max(min(count - 1, settings.counterexamples - 2, MOST_HELPERS), 0)
    else:
        processes = 0 if count == 1 or (black_box and settings.jobs is None) else count
    if processes or settings.scheduler:
        try:
            Parcel(simulators).pack()
        except InputError:
            if settings.jobs is not None or settings.scheduler:
                raise
            processes = 0  # a live driver that cannot leave this process
    with threads.limit(count), Workers(processes, settings.scheduler, on_the_side) as workers:
        yield workers


def conduct(command: str, settings: Settings, progress: Progress | None = None) -> Result:
    """`run`, `falsify` or `tune`."""
    return carry_out(command, *prepare(command, settings), progress)


def carry_out(
    command: str, settings: Settings, built: list[tuple[Any, Task]], progress: Progress | None = None
) -> Result:
    """`conduct`, for settings that are prepared."""
    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(settings.out, settings.resume)) if settings.out else None
        if folder is not None and folder.earlier is not None:
            require_the_same(folder.path, folder.earlier, command, settings, built)
            if folder.earlier.state == "finished":
                return folder.earlier
            _require_the_same_failures(folder.earlier, built)
        session = Session(
            command, settings, built, stack.enter_context(working(settings, built)), folder, progress
        )
        session.code = code_of(settings) if folder else None
        try:
            session.begin()
            session.check_driver()
            _LOOPS[command](session)
            session.ledger.require_a_result()
            if not any(hunt.batches or hunt.uniform for hunt in session.hunts):
                raise InputError(f"a budget of {session.ledger.budget:g} leaves nothing to search with")
            session.start("Simplifying and replaying counterexamples")
            session.findings.complete(session.tick)
            return session.save("finished")
        except KeyboardInterrupt:
            raise Interrupted(session.salvage("interrupted", "the run was interrupted")) from None
        except Exception as error:
            session.salvage("failed", f"the run stopped: {error}")
            raise


def require_the_same(
    path: Path, earlier: Result, command: str, settings: Settings, built: list[tuple[Any, Task]]
) -> None:
    """Refuse to resume a run with anything that would change its result."""

    def essentials(command: str, options: dict[str, Any], tasks: dict[str, Task]) -> dict[str, Any]:
        drivers = {task.driver and task.driver.digest for task in tasks.values()}
        ranges = {name: (task.parameters, task.reference) for name, task in tasks.items()}
        plain = {name: value for name, value in options.items() if name not in (*INCIDENTAL, *_LOADED)}
        return {
            "command": command,
            "scenario": list(tasks),
            "driver hash": drivers,
            **plain,
            "ranges": ranges,
        }

    before = essentials(earlier.command, earlier.settings, {n: s.task for n, s in earlier.scenarios.items()})
    now = essentials(command, described(settings), {simulator.name: task for simulator, task in built})
    for name, value in now.items():
        if before.get(name, value) != value:
            raise InputError(
                f"{path} was started with another {name} ({before.get(name)!r:.60}, not {value!r:.60}): "
                "resume it unchanged, or choose another --out"
            )
    if earlier.state != "finished" and (earlier.code is None or earlier.versions != versions()):
        raise InputError(
            f"{path} was started with another version of jfenv or its libraries: choose another --out"
        )
    code = code_of(settings)
    for name in sorted({*code, *earlier.code}) if earlier.code is not None else ():
        if code.get(name) != (earlier.code or {}).get(name):
            raise InputError(
                f"{name} has changed since {path} was started: restore it, or choose another --out"
            )


def code_of(settings: Settings) -> dict[str, str]:
    return fingerprint([*settings.scenario, *settings.driver, settings.falsifier, settings.normalization])


def _require_the_same_failures(earlier: Result, built: list[tuple[Any, Task]]) -> None:
    """Code may read data that no digest covers, so each scenario's latest failure must still happen."""
    latest = {failure.scenario: failure for failure in earlier.failures}
    for simulator, _ in built if earlier.code else ():
        failure = latest.get(simulator.name)
        if failure and not simulator.simulate(failure.episode, simulator.reference).violated[0]:
            raise InputError(
                f"the last failure saved in {earlier.folder} no longer happens, so {simulator.name} or "
                "what it reads has changed: restore it, or choose another --out"
            )
