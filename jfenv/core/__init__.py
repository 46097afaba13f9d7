"""The vocabulary that simulators, methods and studies share. Nothing here knows about driving."""

from jfenv.core.episodes import Episodes
from jfenv.core.knobs import Knobs, label
from jfenv.core.outcomes import Outcomes, squash
from jfenv.core.simulator import Evaluator, Simulator
from jfenv.core.space import Space
from jfenv.core.verdict import Escape, Status, Verdict

__all__ = [
    "Episodes", "Escape", "Evaluator", "Knobs", "Outcomes", "Simulator", "Space", "Status", "Verdict",
    "label", "squash",
]  # fmt: skip
