"""Which of the fidelities tried to recommend."""

from collections.abc import Sequence

from jfenv.tuning.results import Agreement, Loss, Recommendation, Trial
from jfenv.tuning.space import describe

RECALL = 0.95
# The cheapest of many settings to pass a test is often the luckiest, so the interval must pass too.
RECALL_FLOOR = 0.85
PRECISION = 0.8  # or a setting that always fails would do
SAVING = 0.8  # a scenario gets its own fidelity for at most this fraction of the shared one's cost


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


def best(scores: Sequence[Agreement], loss: Loss) -> Agreement:
    """With the default loss, the cheapest that is trusted; else the lowest loss."""
    passed = [score for score in scores if trusted(score)] if loss == "default" else []
    if passed:
        return min(passed, key=lambda score: (score.cost, score.loss))
    return min(scores, key=lambda score: (score.errors == score.episodes, score.loss, score.cost))


def recommend(trials: Sequence[Trial], loss: Loss, max_cost: float) -> Recommendation:
    shared = best(trials, loss)
    own = {}
    for name, common in next(t for t in trials if t is shared).scenarios.items():
        single = best([trial.scenarios[name] for trial in trials], loss)
        cheaper = single.cost <= SAVING * common.cost
        needed = (common.recall.value or 0) < RECALL
        if trusted(single) and (cheaper or needed):
            own[name] = single.fidelity
    good_enough, reason = _judge(shared, loss, max_cost)
    return Recommendation(fidelity=shared.fidelity, fidelities=own, good_enough=good_enough, reason=reason)


def _judge(choice: Agreement, loss: Loss, max_cost: float) -> tuple[bool, str]:
    name, recall = describe(choice.fidelity), choice.recall
    if choice.errors == choice.episodes:
        return False, f"No setting tried under the cap of {max_cost:g} is good enough: each gave only errors."
    if loss == "mse":
        missing = recall.high < RECALL
        caveat = f", but it is not good enough to find failures: recall is {recall}" if missing else ""
        return not missing, f"{name} has the lowest trajectory error of the settings tried{caveat}."
    if trusted(choice):
        return (
            True,
            f"{name} is the cheapest setting tried that finds {RECALL:.0%} of the reference's failures.",
        )
    if not recall.total:
        return (
            False,
            f"{name} has the lowest loss, but its recall is unknown: the reference showed no failure.",
        )
    if (recall.value or 0) >= RECALL and (choice.precision.value or 0) >= PRECISION:
        return (
            False,
            f"{name} has the lowest loss, but too few failures were seen to trust it: recall is {recall}.",
        )
    return False, (
        f"No setting tried under the cap of {max_cost:g} is good enough: {name} has the lowest loss, "
        f"with recall {recall} and precision {choice.precision}."
    )
