"""Gymnasium envs from the adversary's seat and the driver's, single and batched."""

import gymnasium

from jfenv.scenarios import list_scenarios


def env_id(scenario: str, seat: str = "adversary") -> str:
    """Such as jfenv/CutIn-v0, or jfenv/CutInDrive-v0 for the driver's seat."""
    return f"jfenv/{scenario.title().replace('-', '')}{'Drive' if seat == 'driver' else ''}-v0"


def register() -> None:
    for scenario in list_scenarios():
        for seat, kind in (("adversary", "Adversary"), ("driver", "Drive")):
            if env_id(scenario, seat) not in gymnasium.registry:
                gymnasium.register(
                    env_id(scenario, seat),
                    entry_point=f"jfenv.envs.single:{kind}Env",
                    vector_entry_point=f"jfenv.envs.vector:{kind}VectorEnv",
                    kwargs={"scenario": scenario},
                )
