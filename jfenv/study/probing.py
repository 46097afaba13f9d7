"""Episodes near the boundary of failure, with their paths at the reference, to hold fidelities against."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jfenv.falsifiers.base import make_falsifier
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes
from jfenv.study.hunt import UNIFORM_BATCH, Hunt
from jfenv.study.ledger import Metered, affordable
from jfenv.study.session import Session
from jfenv.tuning.analysis.constants import nudged
from jfenv.tuning.samples import Sample, near_boundary, reseeded

SEARCHED = 0.5  # of a probe's allowance, before it asks whether the search yields enough failures
FERTILE = 0.25  # the share of failures that is enough
NUDGE = 0.03  # of each parameter's range
GENERATIONS = 4
ENOUGH_TO_VALIDATE, VALIDATED_AT_ONCE = 150, 500  # failures; episodes a scenario
ESCAPES = 0.15  # what is kept back for a uniform episode's escapes, and for its replay under fresh noise
OWN_FAILURES = 5  # with fewer, the neighbours of the run's other failures are tried too


def probe(session: Session, hunt: Hunt, purpose: str, allowance: float, size: int) -> list[Sample]:
    """Up to `size` failures and near misses from a fresh search at the reference, favouring no fidelity.

    Where that finds few failures, half of the allowance goes on the neighbours of those that are known.
    """
    ledger, limit = session.ledger, session.ledger.spent + allowance
    seed = session.seed_for(purpose, hunt)
    falsifier = make_falsifier("search", hunt.simulator, seed=seed, simulations=max(int(allowance), 1))
    parts: list[Sample] = []
    searched = failed = 0.0
    while (room := limit - ledger.spent) >= 1 and hunt.findings.wanted > 0:
        barren = room < (1 - SEARCHED) * allowance and failed < FERTILE * searched
        if barren and (near := neighbours(session, hunt, purpose, parts, affordable(room / 1.2, 1))):
            parts += near
            break
        cost, found = hunt.step(falsifier, hunt.reference, room, phase=purpose, keep=size)
        if not cost:
            break
        parts += found
        searched, failed = searched + cost, failed + sum(sample.reference.failed.sum() for sample in found)
        if sum(map(len, parts)) > 4 * size:
            parts = [_boundary(parts, 2 * size)]
    return [_boundary(parts, size)] if parts else []


def drawn(session: Session, replays: Mapping[Hunt, float], allowance: float, rounds: int) -> Iterator[Sample]:
    """Uniform episodes, whose failures stand for the scenarios' own as a search's do not.

    Each scenario gets the same number, over some rounds, until there are enough failures. Stopping on
    that count leaves a recall's interval exact. `replays` is what an episode will cost to replay.
    """
    left = affordable(allowance, sum(1 + price + ESCAPES for price in replays.values()))
    rngs = {hunt: np.random.default_rng(session.seed_for("validating", hunt)) for hunt in replays}
    failures = 0
    for _ in range(rounds):
        size = min(left, UNIFORM_BATCH if rounds == 1 else VALIDATED_AT_ONCE)
        if not size or failures >= ENOUGH_TO_VALIDATE or session.findings.wanted <= 0:
            return
        left -= size
        for hunt, rng in rngs.items():
            # What is drawn must leave enough to replay it.
            size = min(size, affordable(hunt.free, 1 + replays[hunt] + ESCAPES))
            hunt.held += (held := size * replays[hunt])
            samples = list(hunt.draw("validating", size, rng, paths=True))
            hunt.held -= held
            failures += sum(sample.reference.failed.sum() for sample in samples)
            yield from metered(session, samples, "validating")
        session.tick()


def neighbours(session: Session, hunt: Hunt, purpose: str, found: list[Sample], count: int) -> list[Sample]:
    """New episodes around known failures: each has its parameters moved a little, and fresh noise.

    Those that fail have neighbours of their own in the next generation.
    """
    known = [sample.episodes[sample.reference.failed] for sample in found]
    if sum(map(len, known)) < OWN_FAILURES:
        known += [case.episode for case in hunt.findings.failures if case.scenario == hunt.simulator.name]
    rng, parts = np.random.default_rng(session.seed_for(f"near {purpose}", hunt)), []
    for generation in range(GENERATIONS if sum(map(len, known)) else 0):
        size = min((count + generation) // GENERATIONS, affordable(hunt.free / 2, 1))
        if size > 0 and hunt.findings.wanted > 0:
            centres = Episodes.join(known)
            moved, _ = nudged(
                hunt.simulator, centres[np.resize(rng.permutation(len(centres)), size)], NUDGE, rng
            )
            parts.append(hunt.examine(reseeded(moved, rng), purpose))
            known.append(parts[-1].episodes[parts[-1].reference.failed])
    return [_boundary(parts, count)] if parts else []


def metered(session: Session, samples: list[Sample], phase: str) -> list[Sample]:
    """The samples, such that whatever replays them is charged."""
    meters: list[Any] = [Metered(sample.simulator, session.ledger, phase) for sample in samples]
    return [replace(sample, simulator=meter) for sample, meter in zip(samples, meters, strict=True)]


def _boundary(parts: list[Sample], size: int) -> Sample:
    episodes = Episodes.join([part.episodes for part in parts])
    outcomes = Outcomes.join([part.reference for part in parts])
    return Sample(parts[0].simulator, episodes, outcomes)[near_boundary(outcomes, size)]
