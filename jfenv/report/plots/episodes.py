"""Plots of single episodes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from jfenv import stl
from jfenv.engines.signals import SIGNALS
from jfenv.errors import InputError
from jfenv.formats.counterexample import Counterexample
from jfenv.formats.recording import Recording
from jfenv.report import colours
from jfenv.report.plots.panels import Panel, Plot, above, figure, legend_above, series, with_unit
from jfenv.report.scene import AFTERMATH, ends_in_contact, other_party, road_within
from jfenv.scenarios.manoeuvres import MAX_ACCELERATION, MAX_BRAKING, MAX_SIDEWAYS_SPEED, TICK

_TITLES = {
    "clearance": "Gap to the nearest vehicle",
    "speed": "Speed",
    "acceleration": "The driver's acceleration",
}


def plot_counterexample(case: Counterexample) -> Plot:
    """The gap, the speeds, the driver's and the adversary's actions, and the spec's signals, against time."""
    if case.trace is None:
        raise InputError("a black box's counterexample has no trace to plot: call the box with its params")
    return figure(counterexample_panels(case), columns=2, size=(5, 2.7))


def counterexample_panels(case: Counterexample) -> list[Panel]:
    """They share one time axis, from 0 to the end of the animation."""
    assert case.trace is not None
    names = [
        name
        for name in dict.fromkeys([*_TITLES, *sorted(stl.parse(case.task.spec).signals)])
        if name in case.trace.signals
    ]
    panels = [
        Panel(_TITLES.get(name, f"{name}, in the spec"), partial(_signal, case, name), above(1))
        for name in names
    ]
    if case.actions is not None:
        panels.insert(3, Panel("The adversary's actions", partial(_actions, case), above(1)))
    return panels


def _signal(case: Counterexample, name: str, axes: Axes) -> None:
    trace, escape = case.trace, case.escape_trace
    assert trace is not None
    axes.plot(trace.time, trace.signals[name], color=colours.DRIVER, label="driver", zorder=3)
    if escape is not None and name in escape.signals:
        takeover = case.verdict.escape.takeover if case.verdict.escape else 0
        shown = (escape.time >= takeover - 0.1) & (escape.time <= _end(case) + 1e-6)
        axes.plot(escape.time[shown], escape.signals[name][shown], "--", color=colours.ESCAPE, label="escape")
    if name == "speed" and (other := other_party(trace, case.verdict)):
        label, colour = colours.kind_of(trace.roles[other])
        axes.plot(trace.time, trace.states[:, other, 3], color=colour, label=label)
    if name == "speed":
        axes.set_ylim(bottom=0)
    elif name == "clearance":  # an escape can leave everything far behind
        axes.set_ylim(0, max(1.2 * trace.signals[name].max(), 5))
    elif name in ("ttc", "headway"):  # their cap of 100 s would flatten the part that matters
        axes.set_ylim(0, max(2 * trace.signals[name].min(), 10))
    unit = SIGNALS[name][0] if name in SIGNALS else ""
    axes.set_ylabel(with_unit(name, unit))
    _time_axis(case, axes)


def _actions(case: Counterexample, axes: Axes) -> None:
    assert case.trace is not None
    actions = np.array(case.actions)[: max(int(np.ceil(case.trace.time[-1] / TICK - 1e-9)), 1)]
    # Of several adversaries, the one that matters most. They follow the driver in the order of vehicles.
    which = other_party(case.trace, case.verdict) - 1
    which = which if 0 <= which < actions.shape[1] // 2 else 0
    pedal, sideways = actions[:, 2 * which : 2 * which + 2].T
    edges = np.minimum(np.arange(len(actions) + 1) * TICK, case.trace.time[-1])
    acceleration = pedal * np.where(pedal < 0, MAX_BRAKING, MAX_ACCELERATION)
    style: dict[str, Any] = {"baseline": None, "linewidth": 1.6}
    axes.stairs(acceleration, edges, color=colours.ADVERSARY, label="acceleration", **style)
    axes.stairs(
        sideways * MAX_SIDEWAYS_SPEED,
        edges,
        color=colours.OBSTACLE,
        ls=":",
        label="speed to its right",
        **style,
    )
    axes.set(ylabel="m/s² or m/s", ylim=(-MAX_BRAKING - 0.5, MAX_ACCELERATION + 0.5))
    _time_axis(case, axes, labelled=False)


def _end(case: Counterexample) -> float:
    assert case.trace is not None
    end = case.trace.time[-1]
    return end if case.escape_trace is None else max(end, min(case.escape_trace.time[-1], end + AFTERMATH))


def _time_axis(case: Counterexample, axes: Axes, labelled: bool = True) -> None:
    assert case.trace is not None
    if case.verdict.time is not None:
        label = "contact" if ends_in_contact(case.trace) else "violation"
        axes.axvline(
            case.verdict.time, color=colours.FAILURE, lw=1, label=label if labelled else None, clip_on=False
        )
    axes.set(xlabel="time (s)", xlim=(0, max(_end(case), 0.1)))
    legend_above(axes, 4)


def plot_trajectories(traces: Mapping[str, Any], episode: int = 0) -> Plot:
    """One episode at several fidelities: the paths from above, and the driver's gap and speed.

    Args:
        traces: By label, what `jfenv.simulate` returned or a counterexample's `trace`.
        episode: Which of the simulated episodes to show.
    """
    if not traces:
        raise InputError("there are no traces to plot")
    runs = {label: _one(source, episode) for label, source in traces.items()}
    palette = series(runs) | ({"reference": colours.INK} if "reference" in runs else {})
    # Each line is thinner than the one before, so that where they agree all can be seen.
    widths = dict(zip(runs, np.linspace(1.2 + 0.8 * (len(runs) - 1), 1.2, len(runs)), strict=True))
    first = next(iter(traces.values()))
    followed = [i for i, role in enumerate(first.roles) if role in ("driver", "adversary")]

    def paths(axes: Axes) -> None:
        for label, (_, states, clearance) in runs.items():
            for vehicle in followed:
                style: Any = {"label": label, "lw": widths[label]} if vehicle == 0 else {"ls": "--", "lw": 1}
                axes.plot(*states[:, vehicle, :2].T, color=palette[label], **style)
            if clearance[-1] < 0:
                axes.plot(*states[-1, 0, :2], "X", color=palette[label], ms=9, mec="white")
        axes.plot([], [], "--", lw=1, color=colours.FAINT_INK, label="adversary")
        axes.plot([], [], "X", color=colours.FAINT_INK, ms=9, mec="white", label="contact")
        low, high = axes.dataLim.get_points() + np.array([[-3], [3]])
        road = road_within(first.network, low, high)
        axes.add_collection(PolyCollection(road.surfaces, facecolor=colours.GRID, zorder=0))
        axes.add_collection(LineCollection(road.lines, color=colours.MARKING, zorder=1))
        axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), xlabel="x (m)", ylabel="y (m)")
        if high[0] - low[0] < 3 * (high[1] - low[1]):  # a long straight road is stretched sideways instead
            axes.set_aspect("equal")
        axes.grid(False)
        legend_above(axes, 3)

    def against_time(name: str, axes: Axes) -> None:
        for label, (time, states, clearance) in runs.items():
            axes.plot(
                time,
                clearance if name == "clearance" else states[:, 0, 3],
                color=palette[label],
                lw=widths[label],
            )
        axes.set(xlabel="time (s)", ylabel=with_unit(name, SIGNALS[name][0]))

    signals = [Panel(_TITLES[name], partial(against_time, name)) for name in ("clearance", "speed")]
    return figure([Panel("Paths, from above", paths), *signals], size=(4, 3.3))


def _one(source: Any, episode: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An episode's times, states and clearance."""
    if isinstance(source, Recording):
        return source.time, source.states, source.signals["clearance"]
    if not 0 <= episode < len(source.length):
        raise InputError(f"episode must be from 0 to {len(source.length) - 1}, not {episode}")
    end = source.length[episode]
    return source.time[:end], source.states[episode, :end], source.signal("clearance")[episode, :end]
