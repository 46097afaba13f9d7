"""The discrepancy between a fidelity and the reference: eq. 2 and 3, and the default loss."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jfenv.core import Knobs, Outcomes, Simulator, Status, squash
from jfenv.core.rate import Rate
from jfenv.tuning.results import Agreement, Loss
from jfenv.tuning.samples import Sample

# The default loss is first about verdicts; trajectory error orders the settings that agree on those.
TRAJECTORY_WEIGHT = 0.1

# One episode at one fidelity, beside the reference.
PAIR = np.dtype(
    [
        ("mse", float),  # eq. 3; NaN where the fidelity gave no result
        ("gap", float),  # in g(robustness)
        ("failure", bool),  # the reference's, which the fidelity should show
        ("true", bool),  # blamed at the reference: a failure, or a crash with no escape
        ("shown", bool),  # blamed at the fidelity
        ("error", bool),
        ("cost", float),
    ]
)


def trajectory_error(simulator: Simulator, reference: Outcomes, other: Outcomes) -> np.ndarray:
    assert reference.paths is not None and other.paths is not None
    return simulator.error(reference.paths, other.paths)


def pair(sample: Sample, cheap: Outcomes) -> np.ndarray:
    """A sample's episodes at another fidelity, as rows of PAIR."""
    reference = sample.reference
    pairs = np.zeros(len(reference), PAIR)
    pairs["error"] = cheap.status == Status.ERROR
    pairs["mse"] = trajectory_error(sample.simulator, reference, cheap)
    pairs["gap"] = np.nan_to_num(np.abs(squash(reference.robustness) - squash(cheap.robustness)), nan=1)
    pairs["failure"], pairs["true"], pairs["shown"] = reference.failed, reference.blamed, cheap.blamed
    pairs["cost"] = cheap.cost
    return pairs


def replay(sample: Sample, fidelity: Knobs) -> np.ndarray:
    """Run a sample at `fidelity`, and pair it with the reference."""
    if not len(sample):
        return np.zeros(0, PAIR)
    return pair(sample, sample.evaluate(sample.episodes, fidelity, True))


def worst_mse(tables: Iterable[np.ndarray]) -> float:
    """What an episode without a finite error is charged: twice the largest there is, so it never wins."""
    return 2 * max((t["mse"][np.isfinite(t["mse"])].max(initial=0) for t in tables), default=0) or 1.0


def errors(pairs: np.ndarray, worst: float) -> np.ndarray:
    return np.where(np.isfinite(pairs["mse"]), pairs["mse"], worst)


def default_terms(pairs: np.ndarray) -> np.ndarray:
    """Each episode's disagreement + |gap in g| + 0.1·g(√mse), weighted so that they sum to the loss.

    A scenario's failures weigh as much as its passes.
    """
    wrong = (pairs["true"] != pairs["shown"]) | pairs["error"]
    each = wrong + pairs["gap"] + TRAJECTORY_WEIGHT * squash(np.sqrt(errors(pairs, np.inf)))
    _, kind, sizes = np.unique(pairs["failure"], return_inverse=True, return_counts=True)
    return each / sizes[kind] / len(sizes)


def default_loss(pairs: np.ndarray) -> float:
    return float(default_terms(pairs).sum())


def agreement(
    fidelity: Knobs, cost: float, tables: Iterable[np.ndarray], loss: Loss, worst: float
) -> Agreement:
    """Eq. 2 as a mean, with recall and precision. `tables` has one array of PAIR a scenario."""
    scenarios = [table for table in tables if len(table)]
    pairs = np.concatenate(scenarios)
    squared = errors(pairs, worst)
    return Agreement(
        fidelity=dict(fidelity),
        cost=cost,
        episodes=len(pairs),
        errors=int(pairs["error"].sum()),
        loss=squared.mean() if loss == "mse" else float(np.mean([default_loss(t) for t in scenarios])),
        mse=squared.mean(),
        median_mse=float(np.median(squared)),
        **rates(scenarios),
    )


def rates(tables: Iterable[np.ndarray]) -> dict[str, Any]:
    """`recall` and `precision`."""
    pairs = np.concatenate([np.zeros(0, PAIR), *tables])
    return {
        "recall": Rate.of(pairs["shown"][pairs["failure"]].sum(), pairs["failure"].sum()),
        "precision": Rate.of(pairs["true"][pairs["shown"]].sum(), pairs["shown"].sum()),
    }


def breakdown(
    fidelity: Knobs, costs: Mapping[str, float], tables: Mapping[str, np.ndarray], loss: Loss, worst: float
) -> dict[str, Any]:
    """The fields of an Agreement over all scenarios, and under "scenarios" one Agreement for each."""
    each = {n: agreement(fidelity, costs[n], [t], loss, worst) for n, t in tables.items() if len(t)}
    return {**dict(agreement(fidelity, max(costs.values()), tables.values(), loss, worst)), "scenarios": each}
