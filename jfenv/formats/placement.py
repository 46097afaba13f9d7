"""Where a scenario put the driver. It is apart from the task that holds it, so that envs need no pydantic."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Placement:
    """What a scenario takes from the env that its driver was trained on. By default, nothing."""

    start: float | None = None  # m along the road: the whole cast moves so that the driver is there
    destinations: tuple[str, ...] = ()  # the driver's, of which each episode draws one
    lanes: int | None = None  # in place of the scenario's own count
