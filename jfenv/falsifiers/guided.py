"""Search with a surrogate: each point is the one likeliest to be a new failure that counts."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from jfenv.falsifiers.archive import Archive
from jfenv.falsifiers.asktell import Space, varied
from jfenv.falsifiers.model import Evidence, Model
from jfenv.simulators.protocol import Outcomes

P = dict(
    flat=0.1,
    pe=-0.1,
    ptr=0.0,
    fade=1.0,
    init=3,
    tr=4.0,
    edge=0.12,
    patience=20,
    local=2,
    near=3,
    mem=70,
    shrink=0.7,
    fresh=0,
)

Merit = Callable[[np.ndarray], np.ndarray]


class Descent:
    """Follows the surrogate to one failure, and then, or when it stalls, starts afresh elsewhere."""

    def __init__(self, space: Space, rng: np.random.Generator, archive: Archive) -> None:
        self.space, self.rng, self.archive = space, rng, archive
        self._starts = 0
        self._restart()

    def _restart(self) -> None:
        self._evidence = Evidence.none(self.space.dimensions)
        self._wide, self._close = Model(self.space.dimensions), Model(self.space.dimensions)
        self._starts += 1
        self._steps = self._stale = 0
        self._best = np.inf

    def ask(self, most: int) -> np.ndarray:
        evidence, dimensions = self._evidence, self.space.dimensions
        if not evidence.informative(P["init"]):
            return self._opening(most)
        self._steps += 1
        if (
            P.get("vx")
            and evidence.flat > 0.15
            and self._stale >= P.get("vs", 2)
            and self._steps % P["vx"] == 0
        ):
            c = (0.5 + P.get("vr", 6) * (self.rng.random((P.get("vn", 8), dimensions)) - 0.5)).clip(0, 1)
            return c[[cdist(c, evidence.points).min(axis=1).argmax()]]
        leaders = evidence.points[evidence.ranking()[:3]]
        local = P["local"] and len(evidence) > 2 * dimensions + 16 and self._steps % P["local"] == 0
        if local:
            model, near = (
                self._close,
                evidence.nearest(leaders[0], min(P["near"] * dimensions + 6, P["mem"]), self._wide.lengths),
            )
        else:
            model, near = self._wide, evidence.nearest(leaders[0], P["mem"], self._wide.lengths)
        low, high = np.zeros(dimensions), np.ones(dimensions)
        if local:
            reach = np.abs(near.points - leaders[0]).max(axis=0) + 1e-9
            low, high = (leaders[0] - reach).clip(0, 1), (leaders[0] + reach).clip(0, 1)
        model.fit(near, low, high)

        edge, tr = (P["pe"], P["ptr"]) if evidence.flat > P["flat"] else (P["edge"], P["tr"])

        def merit(points: np.ndarray) -> np.ndarray:
            # A process is least sure on the cube's faces and far from its data, and would linger there.
            caution = edge * ((2 * points - 1) ** 4).sum(axis=1) + tr * (
                ((points - leaders[0]) / (high - low)) ** 2
            ).mean(axis=1)
            return model.chance(points) - caution + _novelty(points, self.space, self.archive, model)

        steps = self.rng.normal(size=(128, dimensions)) * np.exp(self.rng.uniform(-4, -1, (128, 1)))
        around = leaders[self.rng.integers(len(leaders), size=128)] + steps * (high - low)
        anywhere = low + (high - low) * self.rng.uniform(-0.1, 1.1, (128, dimensions))
        return _climb(merit, np.concatenate([around, anywhere]), most, self.space, self.rng, low, high)

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        self._evidence = self._evidence.add(points, varied(outcomes, self._starts - 1))
        best = self._evidence.distance.min()
        self._stale = 0 if best < 0.95 * self._best else self._stale + len(points)
        self._best = best if not self._stale else self._best
        if outcomes.failed.any() or self._stale > P["patience"] + 3 * self.space.dimensions:
            self._restart()

    def _opening(self, most: int) -> np.ndarray:
        """The centre, then points far from all before: inside at first, and on the faces too if it stays flat."""
        seen = self._evidence.points
        if self._starts == 1 and not len(seen):
            candidates = np.full((1, self.space.dimensions), 0.5)
        else:
            reach = P["shrink"] if self._starts == 1 and len(seen) < 6 else 1.2
            candidates = (
                0.5
                + reach
                * (self.rng.random((most if len(seen) < 6 else 4 * most, self.space.dimensions)) - 0.5)
            ).clip(0, 1)
        candidates = candidates[self.space.allows(candidates)]
        if not len(candidates):
            return self.space.uniform(self.rng, most)
        if len(seen):
            candidates = candidates[np.argsort(-cdist(candidates, seen).min(axis=1))]
        return candidates[:most]


class Spread:
    """Looks around a known failure for one that is distinct from all so far."""

    def __init__(self, space: Space, rng: np.random.Generator, archive: Archive) -> None:
        self.space, self.rng, self.archive = space, rng, archive
        self._evidence, self._model = Evidence.none(space.dimensions), Model(space.dimensions)

    def ask(self, most: int) -> np.ndarray:
        parent, model = self.archive.parents(1), self._model
        low, high = np.zeros(self.space.dimensions), np.ones(self.space.dimensions)
        model.fit(self._evidence.nearest(parent[0], P["mem"], model.lengths), low, high)

        def merit(points: np.ndarray) -> np.ndarray:
            return model.chance(points) + _novelty(points, self.space, self.archive, model)

        children = self.archive.breed(parent.repeat(256, axis=0))
        return _climb(merit, children, most, self.space, self.rng, low, high)

    def tell(self, points: np.ndarray, outcomes: Outcomes) -> None:
        self._evidence = self._evidence.add(points, outcomes)


def _novelty(points: np.ndarray, space: Space, archive: Archive, model: Model) -> np.ndarray:
    """The log of a rough chance that a failure at each point would be a new one."""
    if not len(archive):
        return np.zeros(len(points))
    if space.bins:
        cells = [np.minimum(p * space.bins, space.bins - 1).astype(int) for p in (points, archive.points)]
        return -20.0 * (cdist(*cells, "chebyshev").min(axis=1) == 0)
    scale = model.lengths / np.exp(np.log(model.lengths).mean())
    nearest = cdist(points / scale, archive.points / scale, "sqeuclidean").min(axis=1)
    return np.log(nearest / (nearest + P.get("nov", 0.05) * space.dimensions) + 1e-9)


def _climb(
    merit: Merit,
    points: np.ndarray,
    count: int,
    space: Space,
    rng: np.random.Generator,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """`count` allowed points of high merit, each improved from a different one of the best of `points`."""

    def value(points: np.ndarray) -> np.ndarray:
        return np.where(space.allows(points), merit(points), -np.inf)

    points = points.clip(low, high)
    values = value(points)
    rows = np.argsort(-values, kind="stable")[: max(count, 4)]
    points, values, climbers = points[rows], values[rows], np.arange(len(rows))
    shape = (len(rows), max(96 // len(rows), 4), space.dimensions)
    for size in (0.2, 0.1, 0.05, 0.02):
        steps = size * (high - low) * rng.normal(size=shape) * (rng.random(shape) < 0.6)
        steps[:, 0] = 0
        tried = (points[:, None] + steps).clip(low, high)
        merits = value(tried.reshape(-1, space.dimensions)).reshape(shape[:2])
        points, values = tried[climbers, merits.argmax(axis=1)], merits.max(axis=1)
    rows = np.argsort(-values, kind="stable")[: min(count, np.isfinite(values).sum())]
    return points[rows] if len(rows) else space.uniform(rng, count)
