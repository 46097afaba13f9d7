"""Fidelities held against the reference on given episodes: side by side, or as a tuned one's validation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from jfenv.errors import InputError
from jfenv.formats.rate import Rate
from jfenv.simulators.protocol import Setting
from jfenv.tuning.loss import agreement, breakdown, pair, replay, worst_mse
from jfenv.tuning.results import Cases, Compared, Comparison, Interval, Loss, Validation
from jfenv.tuning.samples import Sample, blamed, reseeded, within


def compare(
    samples: Sequence[Sample],
    fidelities: Mapping[str, Setting],
    allowance: float = math.inf,
    *,
    loss: Loss = "default",
    seed: int = 0,
) -> Comparison:
    """Cost, trajectory error, recall and precision of each named fidelity, on one sample a scenario."""
    samples = [sample.usable() for sample in samples]
    kept = within(samples, [_prices(sample, list(fidelities.values())) for sample in samples], allowance)
    cases = {sample.simulator.name: sample for sample in kept if len(sample)}
    if not cases:
        raise InputError("nothing to compare: the budget covers no episode, or none gave a result")
    tables = {name: {n: _replay(s, f) for n, s in cases.items()} for name, f in fidelities.items()}
    every = [table for row in tables.values() for table in row.values()]
    worst = worst_mse(every)
    rows = [
        Compared(
            name=name,
            **breakdown(f, {n: s.simulator.cost(f) for n, s in cases.items()}, tables[name], loss, worst),
            missed={n: np.flatnonzero(t["failure"] & ~t["shown"]).tolist() for n, t in tables[name].items()},
            spurious={n: np.flatnonzero(t["shown"] & ~t["true"]).tolist() for n, t in tables[name].items()},
        )
        for name, f in fidelities.items()
    ]
    own = _own_recall(list(cases.values()), seed)
    return Comparison(
        rows=rows,
        cases={
            name: Cases(
                params={k: v.tolist() for k, v in s.episodes.params.items()},
                failed=s.reference.failed.tolist(),
            )
            for name, s in cases.items()
        },
        reference_recall=own,
        cost=sum(table["cost"].sum() for table in every) + own.total,
    )


def validate(
    samples: Sequence[Sample],
    fidelities: Sequence[Setting],
    unseen: Sequence[bool],
    allowance: float,
    *,
    loss: Loss,
    seed: int,
) -> tuple[list[Validation], float]:
    """Each sample at its fidelity, and what that cost."""
    samples = [sample.usable() for sample in samples]
    kept = within(samples, [_prices(s, [f]) for s, f in zip(samples, fidelities, strict=True)], allowance)
    results, spent = [], 0.0
    for sample, fidelity, new in zip(kept, fidelities, unseen, strict=True):
        if not len(sample):
            continue
        table, own = _replay(sample, fidelity), _own_recall([sample], seed)
        score = agreement(fidelity, sample.simulator.cost(fidelity), [table], loss, worst_mse([table]))
        recall, gain = score.recall, None
        if recall.value is not None and score.cost:
            gain = Interval(
                value=recall.value / score.cost, low=recall.low / score.cost, high=recall.high / score.cost
            )
        results.append(
            Validation(
                **dict(score),
                scenario=sample.simulator.name,
                unseen_scenario=new,
                effective_speedup=gain,
                reference_recall=own,
            )
        )
        spent += table["cost"].sum() + own.total
    return results, float(spent)


def _prices(sample: Sample, fidelities: Sequence[Setting]) -> np.ndarray:
    """Each row at every fidelity, and each failure once more at the reference, under fresh noise."""
    simulator = sample.simulator
    return (
        sum(simulator.cost(f) for f in fidelities if f != simulator.reference) + 1.0 * sample.reference.failed
    )


def _replay(sample: Sample, fidelity: Setting) -> np.ndarray:
    if fidelity != sample.simulator.reference:
        return replay(sample, fidelity)
    table = pair(sample, sample.reference)
    table["cost"] = 0
    return table


def _own_recall(samples: Sequence[Sample], seed: int) -> Rate:
    """How many of its own failures the reference shows again under fresh noise."""
    rng = np.random.default_rng([seed, 5])
    hits = total = 0
    for sample in samples:
        failures = sample.episodes[sample.reference.failed]
        if len(failures):
            hits += blamed(
                sample.simulator.simulate(reseeded(failures, rng), sample.simulator.reference)
            ).sum()
            total += len(failures)
    return Rate.of(hits, total)
