"""Results in a few plain lines."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any

from jfenv.formats.episode_table import fidelity_label
from jfenv.formats.rate import Rate
from jfenv.formats.result import PRESET, REPORT, Result
from jfenv.formats.text import columns, counted
from jfenv.sim.fidelity import parse_fidelity
from jfenv.tuning.analysis.results import Analysis
from jfenv.tuning.choice import recalls
from jfenv.tuning.results import Comparison, Tuning

MOST_ROWS, MOST_COLUMNS = 12, 4


def headline(result: Result) -> str:
    who = result.driver.name if result.driver else "The black box"
    if not result.distinct_failures:
        if result.inconclusive:
            return f"{who}: no verdict, as {result.inconclusive}."
        return f"{who}: no failure found {_effort(result)}."
    kind = "violation" if result.settings.get("count") == "all" else "failure"
    found = counted(result.distinct_failures, f"distinct {kind}")
    if not result.driver:
        return f"{who} violates its spec: {found} {_effort(result)}."
    ways = counted(len({mode.mode for mode in result.modes}), "way")
    return f"{who} fails in {ways}: {found}, confirmed at the reference fidelity."


def _effort(result: Result) -> str:
    return f"in {counted(result.simulations, 'simulation')}" if result.state == "finished" else "so far"


def summarize(result: Result) -> list[str]:
    """What was found, how far to trust it, what it cost, and what to look at next."""
    lines = [] if result.state == "finished" else [f"This run is not finished ({result.state}). So far:"]
    if result.command == "tune":
        lines += _trials(result)
    else:
        lines += [headline(result), *_modes(result)]
    facts = [*_search(result), *_fidelity(result)]
    spent = f"{result.cost:,.0f} of {result.budget:,.0f} reference simulations"
    spent = f"at least {spent}" if result.state == "running" else spent
    facts.append(["Cost", f"{spent}, for {counted(result.simulations, 'episode')} in {result.seconds:.0f} s"])
    return [*lines, "", *columns([*facts, *_next(result)], indent="")]


def _modes(result: Result) -> list[str]:
    if not result.driver:
        return _violations(result)
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for mode in result.modes:
        found[mode.mode][mode.scenario] = mode.distinct_failures
    files = {case.mode: Path(case.file).name for case in reversed(result.counterexamples)}
    names = list(result.scenarios) if len(result.scenarios) <= MOST_COLUMNS else ["all scenarios"]
    rows = [["the driver...", *names, "example"]]
    for words, counts in sorted(found.items(), key=lambda item: -sum(item[1].values()))[:MOST_ROWS]:
        counts = counts | {"all scenarios": sum(counts.values())}
        rows.append([words, *(f"{counts[n]:,}" if n in counts else "-" for n in names), files.get(words, "")])
    more = [f"  and {counted(len(found) - MOST_ROWS, 'rarer way')}"] if len(found) > MOST_ROWS else []
    return ["", *columns(rows, right=range(1, len(names) + 1)), *more] if found else []


def _violations(result: Result) -> list[str]:
    rows = [["example", "robustness", "parameters"]]
    for case in result.counterexamples[:MOST_ROWS]:
        params = ", ".join(f"{name}={value:.4g}" for name, value in case.params.items())
        rows.append([Path(case.file).name, f"{case.robustness:.4g}", shorten(params, 80, placeholder=" ...")])
    return ["", *columns(rows, right=(1,))] if result.counterexamples else []


def _named(result: Result, fidelity: Mapping[str, Any]) -> str:
    """A fidelity in words."""
    rounded = {knob: float(f"{v:.3g}") if isinstance(v, float) else v for knob, v in fidelity.items()}
    return str(parse_fidelity(rounded)) if result.driver else fidelity_label(rounded)


def _trials(result: Result) -> list[str]:
    if result.tuning is None:
        return []
    tuning = result.tuning
    rows = [["the best for their cost", "cost", "loss", "searched failures shown", "its own confirmed"]]
    for trial in (tuning["trials"][index] for index in tuning["pareto"]):
        rates = [f"{trial[name]['hits']} of {trial[name]['total']}" for name in ("recall", "precision")]
        rows.append(
            [_named(result, trial["fidelity"]), f"{trial['cost']:.3f}", f"{trial['loss']:.3g}", *rates]
        )
    return [tuning["recommendation"]["reason"], "", *columns(rows, right=(1, 2, 3, 4))]


def _search(result: Result) -> list[list[str]]:
    rate = result.uniform
    lines = [f"{_share(rate)} random episodes fail{_interval(rate)}"] * bool(rate.total) + rate.left_out
    facts = [["" if index else "Without search", line] for index, line in enumerate(lines)]
    clean = [name for name, scenario in result.scenarios.items() if not scenario.distinct_failures]
    if result.command != "tune":
        for name in clean if len(result.scenarios) > 1 or not result.distinct_failures else ():
            scenario = result.scenarios[name]
            nearest = scenario.lowest_robustness
            margin = "" if nearest is None else f"; lowest robustness {nearest:.3g}"
            facts.append(["None found", f"{name}, in {counted(scenario.simulations, 'simulation')}{margin}"])
        for index, (reason, number) in enumerate(result.rejected.items()):
            facts.append(["" if index else "Not counted", f"{counted(number, 'violation')}: {reason}"])
    return facts


def _fidelity(result: Result) -> list[list[str]]:
    if not result.fidelity:
        return []
    price = (
        "the reference"
        if result.fidelity_cost == 1
        else f"{result.fidelity_cost:.0%} of the reference's cost"
    )
    facts = [
        ["Tuned fidelity" if result.tuning else "Fidelity", f"{_named(result, result.fidelity)} ({price})"]
    ]
    facts += [["", f"for {name}: {_named(result, own)}"] for name, own in result.fidelities.items()]
    checks = Tuning.model_validate(result.tuning).validation if result.tuning else []
    for unseen in (False, True):
        for fidelity, names, recall in recalls(
            [check for check in checks if check.unseen_scenario == unseen]
        ):
            if recall.total:
                where = ", ".join(names) + ", which tuning did not see" * unseen
                shows = f"shows {_share(recall)} reference failures{_interval(recall)}"
                facts.append(["Recall", f"{_named(result, fidelity)} {shows}"])
                facts.append(["", f"in random episodes of {where}"])
    return facts


def _next(result: Result) -> list[list[str]]:
    if result.folder is None:
        return []
    if result.state != "finished":
        return [["Go on", f"repeat the command with --out {shlex.quote(str(result.folder))} --resume"]]
    facts = [["Report", str(result.folder / REPORT)]]
    if result.command == "tune":
        facts.append(["Use it", f"jfenv falsify --fidelity {shlex.quote(str(result.folder / PRESET))}"])
    for case in result.counterexamples[:1]:
        facts.append(["Replay", shlex.join(case.replay_command(result.folder))])
    return facts


def summarize_comparison(comparison: Comparison) -> list[str]:
    def share(rate: Rate) -> str:
        return "-" if rate.value is None else f"{rate.value:.0%} ({rate.low:.0%}-{rate.high:.0%})"

    rows = [["fidelity", "cost", "median error, m²", "recall", "precision", "searched failures shown"]]
    rows += [
        [
            r.name,
            f"{r.cost:.3f}",
            f"{r.median_mse:.3g}",
            share(r.recall),
            share(r.precision),
            _share(r.searched),
        ]
        for r in comparison.rows
    ]
    return [
        *columns(rows, right=(1, 2, 3, 4, 5)),
        "",
        f"Random episodes gave {counted(comparison.rows[0].recall.total, 'failure')} at the reference. "
        "Recall is the share that a fidelity shows.",
        "Precision is the share of its own that the reference confirms. Brackets give 95% intervals.",
        f"Under fresh sensor noise, the reference's own recall is {share(comparison.reference_recall)}.",
        "The error and the last column are on failures and near misses that a search found.",
    ]


def summarize_analysis(analysis: Analysis) -> list[str]:
    def row(title: str, values: Iterable[float | None]) -> list[str]:
        return [title, *("-" if value is None else f"{value:.3g}" for value in values)]

    names, constants, inner = (
        list(analysis.lipschitz),
        analysis.lipschitz.values(),
        analysis.convergence.inner,
    )
    table = [
        ["", *names],
        row("1  Lipschitz constant of robustness, at least", (c.robustness.constant for c in constants)),
        row("   and of the loss, at least", (c.loss.constant for c in constants)),
        ["2  The search converged", *("yes" if n in inner and inner[n].converged else "no" for n in names)],
        row("3  The constant C, at least", (c.constant for c in analysis.fidelity_constant.values())),
    ]
    for place, knobs in enumerate(zip(*analysis.sensitivity.values(), strict=True)):
        title = f"{' ' if place else 4}  Sensitivity to {knobs[0].knob}, per {knobs[0].unit}"
        table.append(row(title, (knob.slope for knob in knobs)))
    size, regret = analysis.sample_size, analysis.regret
    lines = [
        f"The paper's theorems, measured at {fidelity_label(analysis.fidelity) or 'the only fidelity'}:",
        "",
        *columns(table, right=range(1, len(names) + 1), indent=""),
        f"5  For epsilon {size.epsilon:g} and delta {size.delta:g}, n = {size.n:,} and "
        f"N = n·K1·K2 = {size.total:,} episodes; the search ran {size.spent:,}.",
    ]
    if regret is None:
        lines.append("6  There is no regret to measure: this run did not tune.")
    else:
        growth = f", growing as T^{regret.exponent:.2f}" if regret.exponent is not None else ""
        rounds = counted(len(regret.cumulative), "round")
        lines.append(f"6  Regret after {rounds} is {regret.cumulative[-1]:.3g}{growth}.")
    return [*lines, "", *_stability(analysis)]


def _stability(analysis: Analysis) -> list[str]:
    facts: list[list[str]] = []
    for name, found in analysis.stability.distinct_failures.items() if analysis.stability else ():
        counts = ", ".join(map(str, found))
        facts.append(
            ["" if facts else "Other seeds", f"short searches of {name} find {counts} distinct failures"]
        )
    for title, name in (("Fresh noise", "fresh_noise"), ("Small changes", "small_changes")):
        rates = [getattr(survival, name) for survival in analysis.survival]
        if (pooled := Rate.of(sum(r.hits for r in rates), sum(r.total for r in rates))).total:
            facts.append(
                [title, f"{_share(pooled)} replays of counterexamples still fail{_interval(pooled)}"]
            )
    return columns(facts, indent="")


def _share(rate: Rate) -> str:
    return f"{rate.hits:,} of {rate.total:,}"


def _interval(rate: Rate) -> str:
    return f" (95% interval {rate.low:.1%} to {rate.high:.1%})"
