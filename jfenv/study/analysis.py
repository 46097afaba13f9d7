"""`analyze`: the paper's theorems, measured on a saved run."""

from typing import Any

import numpy as np

from jfenv.errors import InputError
from jfenv.falsifiers.base import SEARCHES, make_falsifier
from jfenv.formats.episode_table import STATUS_NAMES
from jfenv.formats.result import Result
from jfenv.sim.episodes import Episodes
from jfenv.simulators.protocol import Outcomes, Setting, Simulator
from jfenv.study.cases import changes, reload
from jfenv.study.ledger import affordable
from jfenv.tuning.analysis import run as theorems
from jfenv.tuning.analysis.results import Analysis
from jfenv.tuning.results import Tuning


def analyze(
    run: Result,
    *,
    budget: float | None = None,
    epsilon: float = 0.05,
    delta: float = 0.05,
    seed: int = 0,
    **given: Any,
) -> tuple[Analysis, list[str]]:
    """The measurements, and warnings. `given` names a driver or scenarios that are code."""
    if run.state != "finished":
        raise InputError(f"the run is not finished ({run.state}): resume it first")
    moved = next((case.run_folder for case in run.counterexamples), None), run.folder
    if run.driver is not None:
        given = {name: run.settings.get(name) for name in ("engine", "control_points")} | given
    loaded = {name: reload(name, part.task, given, moved) for name, part in run.scenarios.items()}
    simulators = [simulator for simulator, _ in loaded.values()]
    warnings = {
        change for name, (_, task) in loaded.items() for change in changes(run.scenarios[name].task, task)
    }
    # Training an adversary anew for each seed would take many times the run itself.
    kind = run.settings["falsifier"] if run.settings.get("falsifier") in SEARCHES else "search"

    def search(
        simulator: Simulator, fidelity: Setting, allowance: float, seed: int
    ) -> tuple[Episodes, Outcomes]:
        left = max(affordable(allowance, simulator.cost(fidelity)), 1)
        falsifier, found = make_falsifier(kind, simulator, seed=seed, simulations=left), []
        while left > 0:
            episodes, outcomes = falsifier.explore(fidelity, left)
            falsifier.learn(outcomes)
            found.append((episodes, outcomes))
            left -= len(episodes)
        return Episodes.join([episodes for episodes, _ in found]), Outcomes.join(
            [outcomes for _, outcomes in found]
        )

    cases = {name: [c.episode for c in run.counterexamples if c.scenario == name] for name in loaded}
    analysis = theorems.analyze(
        simulators,
        simulators[0].setting(run.fidelity),
        histories=_histories(run),
        counterexamples={name: Episodes.join(episodes) for name, episodes in cases.items() if episodes},
        tuning=Tuning.model_validate(run.tuning) if run.tuning else None,
        search=search,
        budget=run.budget if budget is None else budget,
        epsilon=epsilon,
        delta=delta,
        seed=seed,
    )
    return analysis, sorted(warnings)


def _histories(run: Result) -> dict[str, theorems.History]:
    table, histories = run.episodes, {}
    codes = {name: code for code, name in enumerate(STATUS_NAMES)}
    for name, rows in table[table.phase == "search"].groupby("scenario", sort=False):
        outcomes = Outcomes(
            robustness=rows.robustness.to_numpy(),
            status=rows.status.map(codes).to_numpy(),
            verdicts=np.full(len(rows), None),
            excess=np.full(
                len(rows), np.inf
            ),  # it is not saved, so a crash with no escape scores as rejected
            cost=rows.cost.to_numpy(),
        )
        histories[str(name)] = theorems.History(
            outcomes.cost, outcomes.score, run.scenarios[str(name)].batches
        )
    return histories
