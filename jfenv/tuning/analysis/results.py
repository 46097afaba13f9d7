"""What an analysis reports. Distances are taken with every parameter and knob scaled to [0, 1]."""

from typing import Any

from jfenv.core.rate import Rate
from jfenv.core.record import Record


class Slopes(Record):
    """Pairs of evaluations. The steepest, `constant`, is a lower bound on the Lipschitz constant."""

    constant: float | None  # None where no pair could be measured
    median: float | None
    distance: list[float]
    change: list[float]


class Lipschitz(Record):
    """Theorem 1, for one scenario."""

    robustness: Slopes  # eq. 4: L_rho
    loss: Slopes  # eq. 5: L_ell


class Curve(Record):
    """The best value so far, at each point where it fell and at the end."""

    spent: list[float]  # reference simulations for the inner loop, rounds for the outer
    best: list[float]
    converged: bool


class Convergence(Record):
    """Theorem 2."""

    inner: dict[str, Curve]  # by scenario: the lowest score, which is negative for a failure
    outer: Curve | None  # the lowest loss


class Sensitivity(Record):
    """Theorem 4, for one knob: the robustness of the worst episodes as that knob alone moves."""

    knob: str
    values: list[Any]
    robustness: list[float | None]  # the mean over the episodes; None where none has a finite value
    slope: float | None  # S(f) at the run's fidelity, per `unit`
    unit: str  # "unit" of a numeric knob, or "step" from one choice to the next


class SampleSize(Record):
    """Theorem 5."""

    epsilon: float
    delta: float
    bound: float  # L: the averaged values lie within ±L
    n: int  # eq. 15
    inner_iterations: int  # K1
    outer_iterations: int  # K2
    total: int  # N = n·K1·K2, in episodes
    spent: int  # episodes that the run simulated
    evaluation_set: int  # episodes behind each loss
    achieved_epsilon: float | None  # what eq. 15 promises for that many


class Regret(Record):
    """Theorem 6: each round's loss above the best."""

    against: str  # "an exhaustive grid" or "the best setting tried"
    instant: list[float]  # r_t, eq. 17
    cumulative: list[float]  # R_T
    simple: list[float]  # of the best setting so far
    exponent: float | None  # p in R_T ~ T^p; eq. 20 says at most 0.5


class Stability(Record):
    """Section 5.2: both loops again, under other seeds."""

    seeds: list[int]
    best_score: dict[str, list[float]]  # by scenario, one a seed
    distinct_failures: dict[str, list[int]]
    fidelities: list[dict[str, Any]]  # the tuned choice, one a seed; empty if the run did not tune
    losses: list[float]


class Survival(Record):
    """Section 5.3: how often one counterexample still fails at the reference."""

    scenario: str
    index: int  # among that scenario's counterexamples
    fresh_noise: Rate
    small_changes: Rate


class Analysis(Record):
    """Every measurement. Dicts are by scenario."""

    fidelity: dict[str, Any]
    lipschitz: dict[str, Lipschitz]
    convergence: Convergence
    fidelity_constant: dict[str, Slopes]  # Theorem 3: C
    sensitivity: dict[str, list[Sensitivity]]
    sample_size: SampleSize
    regret: Regret | None  # None if the run did not tune
    stability: Stability | None
    survival: list[Survival]
    cost: float  # of the analysis, in reference simulations
    warnings: list[str] = []
