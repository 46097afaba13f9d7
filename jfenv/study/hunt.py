"""One scenario's inner loop: search cheaply, and spend reference simulations only on what may be new."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jfenv.falsifiers.asktell import Space, decode
from jfenv.falsifiers.base import Falsifier
from jfenv.formats.episode_table import tally
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting
from jfenv.study.dispatch import Dispatched
from jfenv.study.findings import Findings
from jfenv.study.ledger import Batch, Ledger, affordable, merged
from jfenv.tuning.adaptive import AdaptiveFidelity
from jfenv.tuning.samples import Sample, near_boundary
from jfenv.verdicts.verdict import REJECTIONS, Status, Verdict

GONE = "it did not happen at the reference"
REPEAT = "it was like a failure already found"
UNCONFIRMED = "the run ended before it was confirmed"
UNIFORM_BATCH = 4096
PATIENCE = 400.0  # reference simulations without a new failure, at the least, before a search has converged


def with_escape(verdict: Verdict, earlier: Any) -> Verdict:
    """A verdict that has an earlier one's escape tried first, if there is such a one."""
    return replace(verdict, escape=earlier.escape) if isinstance(earlier, Verdict) else verdict


class Hunt:
    """Runs falsifiers on one simulator, hands what counts to `findings`, and tallies the rest."""

    def __init__(
        self,
        simulator: Dispatched,
        ledger: Ledger,
        findings: Findings,
        adaptive: AdaptiveFidelity,
        *,
        count_all: bool,
        tick: Callable[[], None],
    ) -> None:
        self.simulator, self.ledger, self.findings, self.adaptive = simulator, ledger, findings, adaptive
        self.reference = dict(simulator.reference)
        self._count_all, self._tick = count_all, tick
        self._known = findings.keys[simulator.name]
        self.held = 0.0  # of the budget, for a later phase
        self.spent = 0.0  # on searching and on confirming what that found
        self.fruitful_until = 0.0  # `spent`, when a search last found a new failure
        self.batches = 0
        self.tally: Counter[str] = Counter()  # violations that are not distinct failures, by reason
        self.undecided = 0
        self.uniform: Counter[Status] = Counter()
        self.lowest = math.inf  # robustness at the reference
        self.convergence: list[tuple[float, float]] = []

    @property
    def free(self) -> float:
        """What may still be spent."""
        return self.ledger.left - self.held - self.findings.reserve(self.simulator)

    @property
    def converged(self) -> bool:
        """Theorem 2, in practice: there were failures, but the latter half of the search added none."""
        return 0 < self.fruitful_until <= self.spent - max(self.spent / 2, PATIENCE)

    def uniform_episodes(self, count: int, rng: np.random.Generator) -> Episodes:
        return decode(self.simulator, Space.of(self.simulator, simulations=count).uniform(rng, count), rng)

    def draw(self, phase: str, count: int, rng: np.random.Generator, *, paths: bool) -> Iterator[Sample]:
        """Independent uniform episodes at the reference, with every escape tried."""
        for start in range(0, count, UNIFORM_BATCH):
            size = min(count - start, UNIFORM_BATCH, affordable(self.free, 1))
            if not size:
                break
            episodes = self.uniform_episodes(size, rng)
            batch = self.ledger.simulate(self.simulator, phase, episodes, self.reference, paths=paths)
            suspects = np.flatnonzero(batch.outcomes.status == Status.SUSPECT)
            if len(suspects) and self.free > 0:
                self.ledger.judge(batch, suspects, self.free)
            self._tally(batch.outcomes, self._absorb(batch))
            yield self._sample(batch)

    def sample_uniformly(self, count: int, rng: np.random.Generator, *, keep: int = 0) -> list[Sample]:
        """Measure the failure rate with no search. The number of episodes is fixed, so its interval is exact.

        The `keep` episodes nearest the boundary are returned with their paths.
        """
        samples: list[Sample] = []
        for sample in self.draw("uniform", count, rng, paths=keep > 0):
            self.uniform += tally(self._counted(sample.reference).status)
            if keep and not samples:
                samples.append(sample[near_boundary(sample.reference, keep)])
        return samples

    def step(
        self,
        falsifier: Falsifier,
        fidelity: Setting,
        allowance: float,
        *,
        phase: str = "search",
        keep: int = 0,
    ) -> tuple[float, list[Sample]]:
        """Search one batch. Returns what the searching cost, which is 0 when nothing more can be afforded.

        The `keep` best and most borderline episodes are returned too, as they ran at the reference.
        """
        price, cheap = self.simulator.cost(fidelity), fidelity != self.reference
        if self.free < price + cheap - 1e-9:
            return 0.0, []
        # Half of what is left stays for escapes and confirmation.
        ceiling = self.free / 2 if cheap or self.simulator.finish_cost else self.free
        before, known = self.ledger.spent, len(self._known)
        self.simulator.always_paths = keep > 0 and not cheap
        episodes, outcomes = falsifier.explore(fidelity, max(affordable(min(allowance, ceiling), price), 1))
        self.simulator.always_paths = False
        batch = self.ledger.record(self.simulator, phase, episodes, fidelity, outcomes)
        if not (cheap and self._count_all):
            self._judge_new(batch)
        cost = self.ledger.spent - before
        if cheap:
            outcomes, samples = self._confirm(batch, keep)
        else:
            self._tally(batch.outcomes, self._absorb(batch))
            outcomes, samples = batch.outcomes, []
            if keep:
                sample = self._sample(batch)[near_boundary(outcomes, keep)]
                if outcomes.paths is None:  # a learned adversary plays its episodes by itself
                    sample = self.examine(sample.episodes[: affordable(self.free / 2, 1)], "tuning")
                samples.append(sample)
            elif self.findings.wanted > 0:
                self._audit(batch)
        outcomes = self._counted(outcomes)
        best = float(outcomes.score.min())
        if not self.convergence or best < self.convergence[-1][1]:
            self.convergence.append((round(self.ledger.spent, 6), best))
        if self.findings.wanted > 0:
            falsifier.learn(outcomes)
        self.spent += self.ledger.spent - before
        if len(self._known) > known:
            self.fruitful_until = self.spent
        self.batches += 1
        self._tick()
        return cost, samples

    def examine(self, episodes: Episodes, phase: str) -> Sample:
        """Run given episodes at the reference, and keep whatever new failures they hold."""
        batch = self.ledger.simulate(self.simulator, phase, episodes, self.reference, paths=True)
        self._judge_new(batch)
        self._tally(batch.outcomes, self._absorb(batch))
        return self._sample(batch)

    def _counted(self, outcomes: Outcomes) -> Outcomes:
        """As the falsifier should see them: with `count="all"`, every violation is a find."""
        if not self._count_all:
            return outcomes
        return replace(outcomes, status=np.where(outcomes.violated, np.int8(Status.COUNTS), outcomes.status))

    def _judge_new(self, batch: Batch) -> None:
        """Try escapes for each kind of failure not yet found, until one of that kind counts."""
        waiting: dict[Any, list[int]] = defaultdict(list)
        for row in np.flatnonzero(batch.outcomes.status == Status.SUSPECT):
            if (key := batch.outcomes.verdicts[row].key) not in self._known:
                waiting[key].append(int(row))
        # At the reference, a run that needs few failures tries no more escapes than could end it.
        wanted = self.findings.wanted if batch.fidelity == self.reference else math.inf
        tries = 1
        while waiting and wanted > 0 and self.free > 0:
            keys = list(waiting)[: int(min(wanted, len(waiting)))]
            rows = np.array([row for key in keys for row in waiting[key][:tries]])
            self.ledger.judge(batch, rows, self.free)
            for key in keys:
                tried, waiting[key] = waiting[key][:tries], waiting[key][tries:]
                counts = self._count_all or Status.COUNTS in batch.outcomes.status[tried]
                wanted -= counts
                if counts or not waiting[key]:
                    del waiting[key]
            tries = tries + 1 if batch.fidelity == self.reference else tries * 2

    def _confirm(self, cheap: Batch, keep: int) -> tuple[Outcomes, list[Sample]]:
        """Replay what is promising at the reference. Returns the batch as corrected by that."""
        seen, corrected = self._counted(cheap.outcomes), cheap.outcomes
        borderline = near_boundary(seen, keep)
        queue = np.array(
            list(dict.fromkeys([*borderline, *self.adaptive.promote(seen, self._known)])), dtype=int
        )
        samples: list[Sample] = []
        kept: list[int] = []
        done = 0
        while done < len(queue) and self.findings.wanted > 0 and (room := affordable(self.free, 1)):
            size = int(min(self.findings.wanted, max(room // 2, 1)))
            rows = queue[done : done + size]
            batch = self.ledger.simulate(
                self.simulator,
                "confirming",
                cheap.episodes[rows],
                self.reference,
                paths=done < len(borderline),
            )
            verdicts = batch.outcomes.verdicts
            for row in np.flatnonzero(batch.outcomes.status == Status.SUSPECT):
                verdicts[row] = with_escape(verdicts[row], cheap.outcomes.verdicts[rows[row]])
            self._judge_new(batch)
            kept += rows[self._absorb(batch)].tolist()
            self.adaptive.observe(seen[rows], self._counted(batch.outcomes), cheap.fidelity)
            self.tally[GONE] += int((cheap.outcomes.violated[rows] & ~batch.outcomes.violated).sum())
            corrected = merged(corrected, rows, batch.outcomes)
            if done < len(borderline):
                samples.append(self._sample(batch)[: len(borderline) - done])
            done += len(rows)
        self._tally(corrected, kept)
        return corrected, samples

    def _audit(self, batch: Batch) -> None:
        """Replay the reference's failures cheaply, to learn what the cheap fidelity misses."""
        seen, fidelity = self._counted(batch.outcomes), self.adaptive.fidelity
        rows = self.adaptive.audit(seen)[: affordable(self.free, self.simulator.cost(fidelity))]
        if len(rows):
            cheap = self.ledger.simulate(self.simulator, "tuning", batch.episodes[rows], fidelity).outcomes
            self.adaptive.observe(self._counted(cheap), seen[rows], fidelity, audit=True)

    def _absorb(self, batch: Batch) -> list[int]:
        """Take in a batch at the reference, and say which of its rows are new failures."""
        outcomes = self._counted(batch.outcomes)
        standing = outcomes.failed | (outcomes.status <= Status.UNDECIDED)
        self.lowest = min(self.lowest, outcomes.robustness[standing].min(initial=math.inf))
        rows = np.flatnonzero(outcomes.status == Status.COUNTS)
        best_first = np.lexsort((outcomes.robustness[rows], batch.outcomes.status[rows] != Status.COUNTS))
        return self.findings.add(self.simulator, batch, rows[best_first])

    def _tally(self, outcomes: Outcomes, kept: list[int]) -> None:
        outcomes = self._counted(outcomes)
        self.undecided += int((outcomes.status == Status.UNDECIDED).sum())
        for status, reason in REJECTIONS.items():
            self.tally[reason] += int((outcomes.status == status).sum())
        for row in np.setdiff1d(np.flatnonzero(outcomes.failed), kept).astype(int):
            self.tally[REPEAT if outcomes.verdicts[row].key in self._known else UNCONFIRMED] += 1

    def _sample(self, batch: Batch) -> Sample:
        return Sample(self.simulator, batch.episodes, batch.outcomes)
