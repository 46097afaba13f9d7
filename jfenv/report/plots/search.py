"""Plots of a run's search."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jfenv.errors import unknown
from jfenv.formats.counterexample import Task
from jfenv.formats.episode_table import PARAMETER
from jfenv.formats.result import Result
from jfenv.report import colours
from jfenv.report.plots.panels import (
    Panel,
    Plot,
    above,
    figure,
    legend,
    legend_above,
    nothing,
    series,
    shorten,
    with_unit,
    wrapped,
)

_MOST_POINTS = 1200  # of each kind
_MOST_STRIPS = 12
_FAILED, _PASSED = ("counts", "suspect"), ("satisfied", "undecided")
CONFIRMED = "confirmed failure"
_KINDS: dict[str, dict[str, Any]] = {
    "passed": {"color": colours.PASSED, "ms": 2.5},
    "does not count": {"color": colours.REJECTED, "ms": 2.5, "alpha": 0.6},
    "repeat or unconfirmed": {"color": colours.FAILURE, "ms": 2.5, "alpha": 0.25},
    CONFIRMED: {"color": colours.FAILURE, "ms": 4.5, "marker": "D", "mec": "white", "mew": 0.5},
}
Points = Mapping[str, Mapping[str, np.ndarray]]  # by kind of episode, each parameter and the robustness


def plot_result(result: Result) -> Plot:
    """How the search went, what did not count, and where the failures lie in each scenario."""
    panels = [panel for pair in parameter_panels(result).values() for panel in pair]
    return figure([progress_panel(result), rejected_panel(result), *panels], columns=2, size=(5, 3.2))


def plot_parameters(result: Result, scenario: str | None = None) -> Plot:
    """Where the failures lie among the parameters, for one scenario or for all."""
    if scenario is not None and scenario not in result.scenarios:
        raise unknown("scenario", scenario, result.scenarios)
    panels = [p for name, pair in parameter_panels(result).items() if scenario in (None, name) for p in pair]
    return figure(panels or [Panel("", partial(nothing, message="no parameter varies"))], 2, (5, 3.2))


def plot_progress(result: Result) -> Plot:
    """Distinct failures against the cost so far."""
    return figure([progress_panel(result)], size=(6, 3.2))


def plot_rejected(result: Result) -> Plot:
    """The violations that do not count, by reason."""
    return figure([rejected_panel(result)], size=(6, 3.2))


def progress_panel(result: Result) -> Panel:
    """With no failure to count, it shows how near the search came."""

    def draw(axes: Axes) -> None:
        for name, colour in series(result.scenarios).items():
            costs = sorted(failure.found_at for failure in result.failures if failure.scenario == name)
            found = [(float(cost), float(count)) for count, cost in enumerate([0, *costs])]
            if steps := found if result.failures else result.scenarios[name].convergence:
                x, y = zip(*steps, (result.cost, steps[-1][1]), strict=True)
                axes.step(x, y, where="post", color=colour, label=shorten(name))
        if result.failures:
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        else:
            axes.axhline(0, color=colours.FAILURE, lw=1)
        axes.set_ylabel("distinct failures" if result.failures else "lowest score (under 0 fails)")
        axes.set_xlabel("cost so far (reference simulations)")
        legend(axes, ncols=1 + len(result.scenarios) // 6)

    return Panel("Failures found" if result.failures else "How near the search came", draw)


def rejected_panel(result: Result) -> Panel:
    def draw(axes: Axes) -> None:
        if not result.rejected:
            return nothing(axes, "none")
        rows = range(len(result.rejected))
        bars = axes.barh(rows, list(result.rejected.values()), color=colours.REJECTED, height=0.6)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set_yticks(rows, [wrapped(reason, 24) for reason in result.rejected])
        axes.set(ylim=(max(len(rows), 3) - 0.5, -0.5), xlabel="episodes", xmargin=0.15)
        return axes.grid(False, axis="y")

    return Panel("Violations that do not count", draw)


def parameter_panels(result: Result) -> dict[str, list[Panel]]:
    """For each scenario in which a parameter varies: the two most telling ones, and then each alone."""
    episodes, panels = result.episodes, {}
    for name, scenario in result.scenarios.items():
        task = scenario.task
        free = [p for p, (low, high) in task.parameters.items() if low < high and PARAMETER + p in episodes]
        if not free:
            continue
        rows = episodes[episodes["scenario"] == name]
        status = rows["status"]
        masks = status.isin(_PASSED), ~status.isin([*_PASSED, *_FAILED, "error"]), status.isin(_FAILED)
        columns = {p: PARAMETER + p for p in free} | {"": "robustness"}
        points = {}
        for kind, mask in zip(_KINDS, masks, strict=False):
            picked = rows[mask].iloc[:: int(mask.sum()) // _MOST_POINTS + 1]
            points[kind] = {p: picked[column].to_numpy(float) for p, column in columns.items()}
        failures = [f.params | {"": f.robustness} for f in result.failures if f.scenario == name]
        points[CONFIRMED] = {p: np.array([failure.get(p, np.nan) for failure in failures]) for p in columns}
        free.sort(key=lambda p: -_bunching(points[CONFIRMED][p], *task.parameters[p]))
        panels[name] = [Panel(f"{name}: all episodes", partial(_scatter, task, free, points), above(2))]
        if failures and len(free) > 2:
            strips = partial(_strips, task, free[:_MOST_STRIPS], points[CONFIRMED])
            panels[name].append(Panel("Confirmed failures", strips, {"left": 0.36}))
    return panels


def _bunching(values: np.ndarray, low: float, high: float) -> float:
    """How far values are from being spread evenly over their range: the Kolmogorov-Smirnov distance."""
    even = (np.arange(len(values)) + 0.5) / max(len(values), 1)
    return float(np.abs((np.sort(values) - low) / (high - low) - even).max(initial=0))


def _scatter(task: Task, free: list[str], points: Points, axes: Axes) -> None:
    x, y = [*free, ""][:2]
    for kind, values in points.items():
        if len(values[x]):
            style: Any = {"marker": "o", "mew": 0, "ls": "", "rasterized": len(values[x]) > 200} | _KINDS[
                kind
            ]
            axes.plot(values[x], values[y], label=kind, **style)
    axes.update_datalim(np.transpose([task.parameters[x], task.parameters.get(y, (0, 0))]))
    axes.set(xlabel=with_unit(x, task.units.get(x)), ylabel=with_unit(y or "robustness", task.units.get(y)))
    legend_above(axes, 2)


def _strips(task: Task, free: list[str], failures: Mapping[str, np.ndarray], axes: Axes) -> None:
    for row, name in enumerate(free):
        low, high = task.parameters[name]
        axes.plot([0, 1], [row, row], color=colours.GRID, lw=8, solid_capstyle="butt")
        shares = (failures[name][:: len(failures[name]) // 200 + 1] - low) / (high - low)
        axes.plot(shares, np.full(len(shares), row), "|", color=colours.FAILURE, ms=8, mew=1.3, alpha=0.6)
        for end, x, side in ((low, -0.03, "right"), (high, 1.03, "left")):
            axes.text(x, row, f"{end:.4g}", ha=side, va="center", size=8, color=colours.FAINT_INK)
    axes.set_yticks(
        range(len(free)), [with_unit(shorten(name, 16), task.units.get(name)) for name in free], size=8
    )
    axes.set(xlim=(-0.2, 1.2), ylim=(len(free) - 0.4, -0.6), xticks=[], xlabel="the range that was searched")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
