"""Plots of a run's search."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from jfenv.errors import unknown
from jfenv.formats.episode_table import PARAMETER, EpisodeTable
from jfenv.formats.result import Result
from jfenv.formats.task import Task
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

_MOST_EPISODES = 100_000  # read from a run; a table of millions would take more memory than the search did
_MOST_POINTS = 1200  # of each kind
_MOST_STRIPS, _BINS = 12, 8
_FAILED, _PASSED = ("counts", "suspect"), ("satisfied", "undecided")
CONFIRMED = "confirmed failure"
_KINDS: dict[str, dict[str, Any]] = {
    "passed": {"color": colours.PASSED, "ms": 2.5},
    "does not count": {"color": colours.REJECTED, "ms": 2.5, "alpha": 0.6},
    "repeat or unconfirmed": {"color": colours.FAILURE, "ms": 2.5, "alpha": 0.25},
    CONFIRMED: {"color": colours.FAILURE, "ms": 4, "marker": "D", "mec": "white", "mew": 0.5},
}
Counts = tuple[np.ndarray, np.ndarray]  # failures and episodes, in each bin of a parameter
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
    episodes, panels = _thinned(result), {}
    for name, scenario in result.scenarios.items():
        task = scenario.task
        free = [p for p, (low, high) in task.parameters.items() if low < high and PARAMETER + p in episodes]
        if not free:
            continue
        rows = episodes[(episodes["scenario"] == name) & (episodes["status"] != "error")]
        passed, failed = (rows["status"].isin(statuses).to_numpy() for statuses in (_PASSED, _FAILED))
        columns = {p: rows[PARAMETER + p].to_numpy(float) for p in free} | {
            "": rows["robustness"].to_numpy(float)
        }
        points = {
            kind: {p: values[mask][:: mask.sum() // _MOST_POINTS + 1] for p, values in columns.items()}
            for kind, mask in zip(_KINDS, (passed, ~passed & ~failed, failed), strict=False)
        }
        failures = [f.params | {"": f.robustness} for f in result.failures if f.scenario == name]
        points[CONFIRMED] = {p: np.array([failure.get(p, np.nan) for failure in failures]) for p in columns}
        counts = {p: _binned(columns[p], failed, task.parameters[p]) for p in free}
        free.sort(key=lambda p: -_separation(*counts[p]))
        panels[name] = [Panel(f"{name}: the episodes", partial(_scatter, task, free, points), above(2))]
        if failed.any():
            strips = partial(_strips, task, {p: counts[p] for p in free[:_MOST_STRIPS]})
            panels[name].append(Panel("Each parameter alone", strips, {"left": 0.32}))
    return panels


def _thinned(result: Result) -> Any:
    """Every so many of a run's episodes, as a DataFrame."""
    step = result.simulations // _MOST_EPISODES + 1
    if result.table is None:
        return result.episodes.iloc[::step]
    batches, before = [], 0
    for batch in result.table.batches:
        rows = slice(-before % step, None, step)
        arrays: Any = {
            name: array[rows] for name, array in vars(batch).items() if isinstance(array, np.ndarray)
        }
        batches.append(
            replace(
                batch,
                params={p: values[rows] for p, values in batch.params.items()},
                measured={p: values[rows] for p, values in batch.measured.items()},
                **arrays,
            )
        )
        before += len(batch.seeds)
    return EpisodeTable(batches).to_pandas()


def _binned(values: np.ndarray, failed: np.ndarray, span: tuple[float, float]) -> Counts:
    return np.histogram(values[failed], _BINS, span)[0], np.histogram(values, _BINS, span)[0]


def _separation(failures: np.ndarray, episodes: np.ndarray) -> float:
    """How far the failures are from being spread like all episodes: the Kolmogorov-Smirnov distance."""
    return np.abs(np.cumsum(failures / max(failures.sum(), 1) - episodes / max(episodes.sum(), 1))).max()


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


def _strips(task: Task, counts: Mapping[str, Counts], axes: Axes) -> None:
    failures, episodes = np.array(list(counts.values())).transpose(1, 0, 2)
    shares = np.where(episodes > 0, failures / np.maximum(episodes, 1), np.nan)
    shades = LinearSegmentedColormap.from_list("failing", [colours.GRID, colours.FAILURE])
    spaced = np.insert(shares, np.arange(1, len(shares)), np.nan, axis=0)
    edges = (np.arange(len(shares))[:, None] + (-0.33, 0.33)).ravel()
    axes.pcolormesh(np.linspace(0, 1, _BINS + 1), edges, spaced, cmap=shades, edgecolor="white", lw=0.5)
    for row, name in enumerate(counts):
        for end, x, side in zip(task.parameters[name], (-0.02, 1.02), ("right", "left"), strict=True):
            axes.text(x, row, f"{end:.4g}", ha=side, va="center", size=8, color=colours.FAINT_INK)
    labels = [with_unit(shorten(name, 14), task.units.get(name)) for name in counts]
    axes.set_yticks(range(len(counts)), labels, size=8)
    axes.set(xlim=(-0.2, 1.2), ylim=(max(len(counts), 4) - 0.5, -0.5), xticks=[])
    least, most = (f"{100 * share:.3g}%" for share in (np.nanmin(shares), np.nanmax(shares)))
    axes.set_xlabel(f"the share of episodes that failed,\nfrom {least} (grey) to {most} (red)")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(False)
