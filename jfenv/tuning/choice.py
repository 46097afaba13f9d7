"""Which of the fidelities tried to recommend."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from jfenv.formats.rate import Rate
from jfenv.tuning.results import Agreement, Loss, Recommendation, Trial, Validation
from jfenv.tuning.space import describe

RECALL = 0.95  # to be chosen for being cheap
GOOD_RECALL = 0.9  # to be good enough
# The cheapest of many settings to pass a test is often the luckiest, so the interval must pass too.
RECALL_FLOOR = 0.85
SIGNIFICANT = 2.0  # standard errors
PRECISION = 0.8  # or a setting that always fails would do
SAVING = 0.8  # a scenario gets its own fidelity for at most this fraction of the shared one's cost

A = TypeVar("A", bound=Agreement)


def trusted(score: Agreement) -> bool:
    """Whether a fidelity has been shown to find the reference's failures, and few others."""
    recall, precision = score.recall, score.precision
    return (
        (recall.value or 0) >= RECALL and recall.low >= RECALL_FLOOR and (precision.value or 0) >= PRECISION
    )


def pareto(scores: Sequence[Agreement]) -> list[int]:
    """The scores that no other beats on both cost and loss, cheapest first."""
    front: list[int] = []
    for i in sorted(range(len(scores)), key=lambda i: (scores[i].cost, scores[i].loss)):
        if not front or scores[i].loss < scores[front[-1]].loss:
            front.append(i)
    return front


def plausible(costs: np.ndarray, distances: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Which settings depart from the reference for a reason: they save cost, or clearly lower the loss.

    Without this, a knob that costs nothing would be tuned to the luck of the evaluation set. `distances`
    are from the reference, and `terms` is (settings, episodes), each row summing to a loss.
    """
    keep = np.zeros(len(costs), bool)
    for i in np.argsort(distances, kind="stable"):
        gains = terms[keep & (costs <= costs[i]) & (distances < distances[i])] - terms[i]
        keep[i] = (gains.sum(axis=1) > SIGNIFICANT * gains.std(axis=1) * np.sqrt(terms.shape[1])).all()
    return keep


def best(scores: Sequence[A], loss: Loss) -> A:
    """With the default loss, the cheapest that is trusted; else the lowest loss."""
    passed = [score for score in scores if trusted(score)] if loss == "default" else []
    if passed:
        return min(passed, key=lambda score: (score.cost, score.loss))
    return min(scores, key=lambda score: (score.errors == score.episodes, score.loss, score.cost))


def recommend(
    trials: Sequence[Trial], loss: Loss, max_cost: float, validation: Sequence[Validation] = ()
) -> Recommendation:
    """The choice rests on `trials` alone. Whether it is good enough rests on `validation` too."""
    shared = best(trials, loss)
    own, evidence = {}, []
    for name, common in shared.scenarios.items():
        single = best([trial.scenarios[name] for trial in trials], loss)
        pays = single.cost <= SAVING * common.cost or (common.recall.value or 0) < RECALL
        if loss == "default" and trusted(single) and pays:
            own[name] = single.fidelity
        evidence.append(single if name in own else common)
    checks = [check for check in validation if not check.unseen_scenario]
    good_enough, reason = _judge(shared, [*evidence, *checks], checks, loss, max_cost)
    return Recommendation(fidelity=shared.fidelity, fidelities=own, good_enough=good_enough, reason=reason)


def _judge(
    choice: Trial, evidence: Sequence[Agreement], checks: Sequence[Validation], loss: Loss, max_cost: float
) -> tuple[bool, str]:
    """Whether the choice is good enough, and the sentence that says why."""
    recall = Rate.pooled([e.recall for e in evidence])
    precision = Rate.pooled([e.precision for e in evidence])
    cheapest = loss == "default" and trusted(choice)
    merit = f"is the cheapest setting tried that finds {RECALL:.0%} of the reference's failures"
    if not cheapest:
        merit = "has the lowest " + ("trajectory error" if loss == "mse" else "loss, to within chance,")
        merit += " of the settings tried"
    claim = f"{describe(choice.fidelity)} {merit}"
    nothing = f"No setting tried under the cap of {max_cost:g} is good enough"
    if choice.errors == choice.episodes:
        return False, f"{nothing}: each gave only errors."
    for check in checks:
        if check.recall.high < GOOD_RECALL:
            found = f"its recall on new {check.scenario} episodes is {check.recall}"
            return False, f"{claim}, but is not good enough: {found}."
    if recall.value is None:
        if loss == "mse":
            return True, f"{claim}."
        return False, f"{claim}, but its recall is unknown: the reference showed no failure."
    if recall.value < GOOD_RECALL or recall.high < RECALL or (precision.value or 0) < PRECISION:
        return False, f"{nothing}: {claim}, but recall is {recall} and precision is {precision}."
    if loss == "default" and recall.low < RECALL_FLOOR:
        return False, f"{claim}, but too few failures were seen to trust it: recall is {recall}."
    return True, f"{claim}."
