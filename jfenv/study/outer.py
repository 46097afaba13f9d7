"""The outer loop (eq. 2): by itself, and joined to the inner one."""

import sys
from dataclasses import replace
from typing import Any

from jfenv.errors import InputError
from jfenv.formats.preset import save_preset
from jfenv.formats.result import PRESET
from jfenv.scenarios import list_scenarios
from jfenv.study.findings import Findings
from jfenv.study.hunt import Hunt
from jfenv.study.inner import Searchers, falsify, measure_rate, search, uniform_count
from jfenv.study.probing import drawn, metered, neighbours, probe
from jfenv.study.session import Session
from jfenv.study.tasks import build, is_black_box
from jfenv.tuning.tuner import Tuner

JOINT_ROUNDS, TUNE_ROUNDS = 8, 20  # at most, unless the user says how many
# Shares of the joint loop's budget, each with the most that a scenario needs however large the budget is.
SCORING, MOST_EVALUATED = 0.2, 120  # the evaluation set, at the reference and at each fidelity tried
ROUND_SEARCH = 0.25
TOPPING_UP, ENOUGH_FAILURES = 0.06, 60
VALIDATING, MOST_VALIDATING = 0.1, 150
# Shares of the outer loop's budget, when it runs alone.
FINDING, TUNING = 0.2, 0.25
STRANGER = 0.1  # of validation, for a scenario that was not tuned on


def _tuner(session: Session) -> Tuner:
    settings = session.settings
    simulators: list[Any] = [hunt.simulator for hunt in session.hunts]
    return Tuner(simulators, max_cost=settings.max_cost, loss=settings.loss, seed=settings.seed)


def _free(session: Session) -> float:
    return max(session.hunts[0].free, 0.0)


def _validate(session: Session, tuner: Tuner, hunts: list[Hunt], allowance: float) -> None:
    advice = tuner.recommend()
    replays = {hunt: hunt.simulator.cost(advice.fidelity_of(hunt.simulator.name)) for hunt in hunts}
    tuner.validate(drawn(session, replays, allowance, sys.maxsize), lambda: _free(session))


def _conclude(session: Session, tuner: Tuner) -> None:
    """Adopt the tuner's choice, and save it as a preset."""
    session.tuning = tuning = tuner.result()
    advice = tuning.recommendation
    for hunt in session.hunts:
        hunt.adaptive.adopt(advice.fidelity_of(hunt.simulator.name))
    if session.folder is not None:
        evidence = {
            "reason": advice.reason,
            "validation": [v.model_dump(mode="json") for v in tuning.validation],
        }
        save_preset(
            session.folder.path / PRESET, advice.fidelity, advice.fidelities, evidence, [*session.tasks]
        )


def _warn_of_rounds(session: Session, tuner: Tuner) -> None:
    wanted, done = session.settings.rounds, len(tuner.trials)
    if wanted is not None and done < wanted and tuner.suggest() is not None:
        session.warnings.append(f"tuning stopped after {done} of {wanted} rounds, for lack of budget")


def _top_up(session: Session, tuner: Tuner) -> None:
    """Where failures are rare, the rounds turn up too few to tell fidelities apart."""
    missing = ENOUGH_FAILURES - sum(int(sample.reference.failed.sum()) for sample in tuner.samples)
    price = 1 + sum(trial.cost for trial in tuner.trials)
    count = int(min(2 * missing, TOPPING_UP * session.ledger.budget / price) / len(session.hunts))
    for hunt in session.hunts:
        for sample in metered(session, neighbours(session, hunt, "tuning", [], count), "tuning"):
            tuner.add(sample, _free(session) / 2)


def joint(session: Session) -> None:
    """Each round, search at the fidelity that GP-UCB picks, and score it on what the search has turned up."""
    settings, hunts, budget = session.settings, session.hunts, session.ledger.budget
    nothing_cheaper = is_black_box(hunts[0].simulator) and hunts[0].adaptive.fidelity == hunts[0].reference
    if settings.fidelity or not hunts[0].simulator.knobs or (nothing_cheaper and settings.max_cost < 1):
        return falsify(session)
    tuner, rounds = _tuner(session), settings.rounds or JOINT_ROUNDS
    evaluated = min(SCORING * budget / len(hunts) / (1 + rounds * settings.max_cost * 0.6), MOST_EVALUATED)
    keep = max(round(evaluated / (rounds + 1)), 1)
    for sample in metered(session, measure_rate(session, uniform_count(session, budget), keep), "tuning"):
        tuner.add(sample)
    searchers = [Searchers(session, hunt) for hunt in hunts]

    for number in range(1, rounds + 1):
        session.start(f"Searching and tuning, round {number}")
        if session.findings.wanted <= 0 or (fidelity := tuner.suggest()) is None:
            break
        share = min(ROUND_SEARCH * budget / len(hunts), 4 * MOST_EVALUATED) / rounds
        for searcher in searchers:
            spent, samples = searcher.hunt.step(searcher.main, fidelity, share, keep=keep)
            cost = spent
            while cost and spent + cost <= share and session.findings.wanted > 0:
                cost, _ = searcher.hunt.step(searcher.main, fidelity, share - spent)
                spent += cost
            for sample in metered(session, samples, "tuning"):
                tuner.add(sample, _free(session) / 2)
        if tuner.score(fidelity, _free(session)) is None or (settings.rounds is None and tuner.converged):
            break

    if tuner.trials:
        session.start("Checking the fidelity on new episodes")
        _top_up(session, tuner)
        _validate(session, tuner, hunts, min(VALIDATING * budget, MOST_VALIDATING * len(hunts)))
        _conclude(session, tuner)
        if session.findings.wanted > 0:
            _warn_of_rounds(session, tuner)
    elif session.findings.wanted > 0:
        session.warnings.append("the budget was too small to tune the fidelity")
    return search(session, searchers)


def tune(session: Session) -> None:
    """The outer loop alone, on episodes near the boundary that a search at the reference has found."""
    settings, hunts, budget = session.settings, session.hunts, session.basis
    tuner, rounds = _tuner(session), settings.rounds or TUNE_ROUNDS
    expected = rounds if settings.rounds else rounds / 2  # it usually settles early, and below the cap
    size = max(int(TUNING * budget / len(hunts) / (expected * settings.max_cost)), 1)
    samples = measure_rate(session, uniform_count(session, budget), size // 4)
    session.start("Looking for episodes near failure")
    for hunt in hunts:
        samples += probe(session, hunt, "search", max(FINDING * budget / len(hunts), 1), size - size // 4)
    for sample in metered(session, samples, "tuning"):
        tuner.add(sample)
    if not tuner.samples:
        session.ledger.require_a_result()

    limit = session.ledger.spent + (TUNING + 0.1) * budget
    for number in range(1, rounds + 1):
        session.start(f"Tuning, round {number}")
        fidelity, allowance = tuner.suggest(), min(limit - session.ledger.spent, _free(session))
        if fidelity is None or tuner.score(fidelity, allowance) is None:
            break
        if settings.rounds is None and tuner.converged:
            break
    if not tuner.trials:
        raise InputError(f"a budget of {budget:g} is too small to score even one fidelity")
    _warn_of_rounds(session, tuner)

    session.start("Checking the fidelity on new episodes")
    strangers = _stranger(session)
    _validate(session, tuner, hunts, (1 - STRANGER * len(strangers)) * _free(session))
    if strangers:
        _validate(session, tuner, strangers, min(_free(session), STRANGER * session.ledger.budget))
    _conclude(session, tuner)


def _stranger(session: Session) -> list[Hunt]:
    """A hunt on a built-in scenario that tuning has not seen, and for a policy on the same road."""
    first = session.hunts[0].simulator
    for name in [] if is_black_box(first) else list_scenarios():
        if name not in session.tasks:
            settings = replace(session.settings, scenario=(name,), parameters=None, constraints=())
            try:
                [(simulator, _)] = build(settings)
            except InputError:
                continue
            at_home = first.driver.policy is None or simulator.scenario.stock == first.scenario.stock
            if at_home and simulator.batched == first.batched:
                return [session.hunt_on(simulator, Findings(settings, session.ledger, {name: {}}, None))]
    return []
