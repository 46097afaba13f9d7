"""The registry of vehicle models. It names their code and imports none, so it needs no Numba."""

from dataclasses import dataclass

from jfenv.errors import unknown

HANDLINGS = ("point-mass", "kinematic", "dynamic")  # the models that guidance has a steering law for


@dataclass(frozen=True, kw_only=True)
class Model:
    """How the driver's car moves. `kernel` and `vehicle` are each "module:name"."""

    name: str
    words: str
    like: str  # one of HANDLINGS: it is steered and priced as that is, and every other car takes that
    kernel: str  # (rules, lane, car): moves a car by `rules.dt`
    vehicle: str | None = None  # the class that steps it on highway-env; with none, its kernel does there too
    cost: float = 0.0  # ns a frame, on top of the price of `like`
    state: str = ""  # the names of numbers that it keeps in a car's record, which start at 0

    def __post_init__(self) -> None:
        if self.like not in HANDLINGS:
            raise unknown(f"`like` of the model {self.name}", self.like, HANDLINGS)

    @property
    def code(self) -> int:
        """As a car's record has it."""
        return list(MODELS).index(self.name)

    @property
    def others(self) -> "Model":
        """The model of every car but the driver's."""
        return MODELS[self.like]


_ENTRIES = [
    Model(
        name="point-mass",
        words="a double integrator along and across its lane",
        like="point-mass",
        kernel="jfenv.engines.kernels.point_mass:step_point_mass",
    ),
    Model(
        name="kinematic",
        words="highway-env's bicycle, whose wheels do not slip",
        like="kinematic",
        kernel="jfenv.engines.kernels.models:step_kinematic",
        vehicle="jfenv.engines.highway.vehicles:Kinematic",
    ),
    Model(
        name="dynamic",
        words="highway-env's bicycle with linear tyres",
        like="dynamic",
        kernel="jfenv.engines.kernels.models:step_dynamic",
        vehicle="jfenv.engines.highway.vehicles:Dynamic",
    ),
]
MODELS = {model.name: model for model in _ENTRIES}
