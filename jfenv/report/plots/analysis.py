"""A plot for each of the paper's theorems, as measured on a run."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jfenv.core.files import replacing
from jfenv.report import colours
from jfenv.report.plots.fidelity import choices, rates
from jfenv.report.plots.panels import (
    Panel,
    Plot,
    figure,
    legend,
    legend_above,
    logarithmic,
    nothing,
    series,
    shorten,
)
from jfenv.tuning.analysis.results import Analysis, Curve, Regret, SampleSize, Slopes, Stability


def plot_analysis(analysis: Analysis) -> dict[str, Plot]:
    """A figure for each measurement that was made, by name."""
    lipschitz, convergence = analysis.lipschitz, analysis.convergence
    robustness = {name: estimate.robustness for name, estimate in lipschitz.items()}
    loss = {name: estimate.loss for name, estimate in lipschitz.items()}
    knobs = dict.fromkeys(sweep.knob for sweeps in analysis.sensitivity.values() for sweep in sweeps)
    inner = partial(
        _curves, convergence.inner, "cost so far (reference simulations)", "lowest score (under 0 fails)"
    )
    groups = {
        "lipschitz": [
            Panel("Theorem 1: robustness", partial(_slopes, robustness, "L", "episodes", "robustness")),
            Panel("Theorem 1: loss", partial(_slopes, loss, "L", "trajectories", "loss")),
        ],
        "convergence": [Panel("Theorem 2: the inner loop", inner)],
        "fidelity_constant": [
            Panel(
                "Theorem 3: the constant C",
                partial(_slopes, analysis.fidelity_constant, "C", "fidelities", "robustness"),
            )
        ],
        "sensitivity": [Panel(f"Theorem 4: {knob}", partial(_sensitivity, analysis, knob)) for knob in knobs],
        "sample_size": [
            Panel("Theorem 5: episodes for an accuracy", partial(_sample_size, analysis.sample_size))
        ],
    }
    if convergence.outer is not None:
        outer = partial(_curves, {"all scenarios": convergence.outer}, "round", "lowest loss")
        groups["convergence"].append(Panel("Theorem 2: the outer loop", outer))
    if analysis.regret is not None:
        groups["regret"] = [
            Panel("Theorem 6: regret in each round", partial(_regret, analysis.regret)),
            Panel("Theorem 6: cumulative regret", partial(_cumulative_regret, analysis.regret)),
        ]
    if analysis.stability is not None:
        groups["stability"] = _stability_panels(analysis.stability)
    if analysis.survival:
        groups["survival"] = [Panel("Section 5.3: does it still fail?", partial(_survival, analysis))]
    return {
        name: figure(panels, columns=3 if len(panels) != 4 else 2, size=(5, 3.5))
        for name, panels in groups.items()
        if panels
    }


def save_analysis(analysis: Analysis, folder: str | Path) -> list[Path]:
    """Write each figure of `plot_analysis` as a PNG file."""
    plots = {Path(folder) / f"{name}.png": plot for name, plot in plot_analysis(analysis).items()}
    for path, plot in plots.items():
        with replacing(path) as file:
            plot.savefig(file, format="png", dpi=120)
    return list(plots)


def _slopes(scenarios: Mapping[str, Slopes], symbol: str, between: str, of: str, axes: Axes) -> None:
    """No pair lies above its scenario's line, whose slope is the least that the constant can be."""
    changed = False
    for name, colour in series(scenarios).items():
        pairs = scenarios[name]
        if pairs.constant is None:
            continue
        distance, change = np.array([pairs.distance, pairs.change])
        ends = np.array([distance.min() / 1.2, distance.max() * 1.2])
        shown = change > 1e-6 * change.max()  # the rest are rounding, which a log scale would dwell on
        axes.plot(distance[shown], change[shown], "o", color=colour, ms=2.5, mew=0, alpha=0.5)
        line: Any = (ends, pairs.constant * ends) if pairs.constant else ([], [])
        axes.plot(*line, color=colour, lw=1, label=f"{shorten(name)}: {symbol} ≥ {pairs.constant:.3g}")
        changed |= pairs.constant > 0
    if not changed:
        return nothing(axes, f"no change in {of} was measured")
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    axes.set(xlabel=f"distance between two {between}", ylabel=f"change in {of}")
    return legend_above(axes, 2)


def _curves(curves: Mapping[str, Curve], xlabel: str, ylabel: str, axes: Axes) -> None:
    for name, colour in series(curves).items():
        curve = curves[name]
        label = f"{shorten(name)}: {'settled' if curve.converged else 'not settled'}"
        axes.step(curve.spent, curve.best, "o-", where="post", ms=3, color=colour, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    legend_above(axes, 2)


def _sensitivity(analysis: Analysis, knob: str, axes: Axes) -> None:
    for name, colour in series(analysis.sensitivity).items():
        for sweep in (sweep for sweep in analysis.sensitivity[name] if sweep.knob == knob):
            x = (
                sweep.values
                if sweep.unit == "unit" and None not in sweep.values
                else choices(axes, sweep.values)
            )
            slope = "not measured" if sweep.slope is None else f"{sweep.slope:.2g} per {sweep.unit}"
            values = np.array(sweep.robustness, dtype=float)
            axes.plot(x, values, "o-", ms=3, color=colour, label=f"{shorten(name)}: S = {slope}")
    axes.set(xlabel=shorten(knob), ylabel="robustness of the worst episodes")
    legend_above(axes, 2)


def _sample_size(size: SampleSize, axes: Axes) -> None:
    marks = [(size.n, size.epsilon, "o", colours.DRIVER, f"needed for ε = {size.epsilon:g}: {size.n:,}")]
    if size.achieved_epsilon is not None:
        label = f"used: {size.evaluation_set:,}, so ε = {size.achieved_epsilon:.2g}"
        marks.append((size.evaluation_set, size.achieved_epsilon, "s", colours.ADVERSARY, label))
    counts = [max(count, 1) for count, *_ in marks]
    n = np.geomspace(min(counts) / 3, 3 * max(counts))
    axes.plot(
        n, size.epsilon * np.sqrt(counts[0] / n), color=colours.TRAFFIC, label=f"eq. 15, δ = {size.delta:g}"
    )
    for count, epsilon, marker, colour, label in marks:
        axes.plot(count, epsilon, marker, color=colour, label=label)
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    axes.set_xlabel(f"episodes n\nin all, N = {size.total:,} against {size.spent:,} simulated")
    axes.set_ylabel("accuracy ε")
    legend(axes)


def _regret(regret: Regret, axes: Axes) -> None:
    rounds = np.arange(len(regret.instant)) + 1
    axes.bar(rounds, regret.instant, color=colours.PASSED, label="this round's setting")
    axes.step(rounds, regret.simple, where="mid", color=colours.DRIVER, label="the best so far")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="round", ylabel=f"loss above {regret.against}")
    legend_above(axes, 2)


def _cumulative_regret(regret: Regret, axes: Axes) -> None:
    rounds = np.arange(len(regret.cumulative)) + 1
    growth = "" if regret.exponent is None else f", growing as T^{regret.exponent:.2f}"
    axes.plot(rounds, regret.cumulative, "o-", ms=3, color=colours.DRIVER, label=f"measured{growth}")
    if len(rounds):
        root = regret.cumulative[-1] * np.sqrt(rounds / len(rounds))
        axes.plot(rounds, root, ":", color=colours.FAINT_INK, label="the shape of √T")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="round T", ylabel="regret so far", ylim=(0, None))
    legend_above(axes, 2)


def _stability_panels(stability: Stability) -> list[Panel]:
    def draw(values: Mapping[str, list[Any]], ylabel: str, axes: Axes) -> None:
        for name, colour in series(values).items():
            axes.plot(values[name], "o", color=colour, alpha=0.8, label=shorten(name))
        choices(axes, range(1, len(stability.seeds) + 1))
        axes.axhline(0, color=colours.TRAFFIC, lw=0.8)
        axes.set(xlabel="repeat, under a new seed", ylabel=ylabel)
        legend_above(axes, 3)

    shown: list[tuple[str, Mapping[str, list[Any]], str]] = [
        ("the search's best", stability.best_score, "lowest score (under 0 fails)"),
        ("failures found", stability.distinct_failures, "distinct failures"),
    ]
    if stability.losses:
        shown.append(("the tuned fidelity", {"all scenarios": stability.losses}, "loss"))
    return [Panel(f"Section 5.2: {title}", partial(draw, values, ylabel)) for title, values, ylabel in shown]


def _survival(analysis: Analysis, axes: Axes) -> None:
    cases = analysis.survival
    both = {
        "under fresh noise": [case.fresh_noise for case in cases],
        "after small changes": [case.small_changes for case in cases],
    }
    rates(axes, [f"{shorten(case.scenario, 10)} {case.index + 1}" for case in cases], both, 0.12)
    axes.set(xlabel="counterexample", ylabel="replays that fail")
    legend_above(axes, 2)
