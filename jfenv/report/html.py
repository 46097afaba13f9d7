"""report.html, and what a result shows in Jupyter. It is built from saved data alone."""

import base64
import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from jfenv.core import label
from jfenv.core.files import write_text
from jfenv.core.text import counted, with_warnings
from jfenv.formats.counterexample import Counterexample
from jfenv.formats.result import Result
from jfenv.report import colours, facts, words
from jfenv.report.plots import episodes, fidelity, search
from jfenv.report.plots.panels import MARGINS, Panel, svg
from jfenv.report.scene import Scene, Take, stage
from jfenv.report.summary import headline, summarize
from jfenv.simulators.kind import kind_named

MORE_ANIMATED = 9  # counterexamples of a mode, after its first; the rest are listed


@dataclass(frozen=True)
class _Mode:
    """One way to fail, over all scenarios."""

    mode: str
    scenarios: dict[str, int] = field(default_factory=dict)  # its distinct failures in each
    cases: list[Counterexample] = field(default_factory=list)

    @property
    def distinct_failures(self) -> int:
        return sum(self.scenarios.values())


def write_report(result: Result, path: str | Path) -> None:
    """Write a run's report as one file."""
    tuning = result.tuning
    page = _render(
        "report.html",
        result=result,
        tuning=tuning,
        kind=kind_named(result.kind),
        modes=_modes(result),
        parameter_panels=search.parameter_panels(result),
        progress_panel=search.progress_panel(result),
        front_panels=fidelity.front_panels(tuning) if tuning else [],
        knob_panels=fidelity.knob_panels(tuning) if tuning else [],
    )
    write_text(Path(path), page)


def result_html(result: Result) -> str:
    """The summary that the command prints."""
    return _render("result.html", lines=with_warnings(summarize(result), result.warnings).splitlines())


def counterexample_html(case: Counterexample) -> str:
    """Its animation and facts, in a frame that keeps its styles apart from the notebook's."""
    return _render("frame.html", page=_render("counterexample.html", case=case), case=case)


def _modes(result: Result) -> list[_Mode]:
    """The commonest first, among those that a careful driver would not share."""
    names = [found.mode for found in result.modes] + [case.mode for case in result.counterexamples]
    modes = {name: _Mode(name) for name in names}
    for found in result.modes:
        modes[found.mode].scenarios[found.scenario] = found.distinct_failures
    for case in result.counterexamples:
        modes[case.mode].cases.append(case)
        modes[case.mode].scenarios.setdefault(case.scenario, 1)  # a killed run saves more than it has counted

    def rank(mode: _Mode) -> tuple[bool, int]:
        return bool(mode.cases) and mode.cases[0].verdict.careful_satisfies is False, -mode.distinct_failures

    return sorted(modes.values(), key=rank)


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    loader = PackageLoader("jfenv.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    script = loader.get_source(environment, "player.js")[0]
    environment.globals.update(
        colours=colours,
        words=words,
        facts=facts,
        counted=counted,
        label=label,
        headline=headline,
        stage=stage,
        motion=_motion,
        case_panels=episodes.counterexample_panels,
        margins=MARGINS,
        more_animated=MORE_ANIMATED,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    environment.filters.update(image=_image, path=_path, number=words.number, percent=words.percent)
    return environment


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _image(panel: Panel) -> str:
    return f"data:image/svg+xml;base64,{_base64(svg(panel).encode())}"


def _path(shapes: list[np.ndarray]) -> str:
    return "".join("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in shape.tolist()) for shape in shapes)


def _motion(scene: Scene, take: Take) -> dict[str, Any]:
    """What the page's script needs of a take, with each vehicle only while it is near the view."""
    near = (np.abs(take.poses[..., :2] - take.camera[:, None]) < scene.view / 2 + 15).all(axis=-1)
    poses = (take.poses * (1, 1, 180 / np.pi)).round(2)
    return {
        "time": take.time.tolist(),
        "corner": np.nan_to_num(take.camera - scene.view / 2).round(2).tolist(),
        "speed": np.nan_to_num(take.speed).round(1)[:, None].tolist(),
        "takeover": take.takeover,
        "contact": take.contact,
        "poses": {
            int(vehicle): [
                pose if seen else None
                for pose, seen in zip(poses[:, vehicle].tolist(), near[:, vehicle], strict=True)
            ]
            for vehicle in np.flatnonzero(near.any(axis=0))
        },
    }
