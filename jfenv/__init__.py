"""Find how a driving policy fails, on the cheapest simulator that can show it.

Importing this package registers its Gymnasium ids. Everything else is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jfenv.envs import register as _register
from jfenv.errors import DriverError, InputError, RunError

if TYPE_CHECKING:
    from jfenv.api.calls import (
        analyze,
        campaign,
        check,
        compare,
        export,
        falsify,
        load,
        monitor,
        replay,
        run,
        tune,
    )
    from jfenv.api.results import Counterexample, Result
    from jfenv.envs.sb3 import make_sb3_env
    from jfenv.envs.stock import with_fidelity
    from jfenv.falsifiers.asktell import Search, Space
    from jfenv.scenarios import Parameter, Scenario, get_scenario, list_scenarios
    from jfenv.sim.fidelity import PRESETS, Fidelity, Sensor
    from jfenv.simulators.blackbox import BlackBox
    from jfenv.simulators.driving import simulate
    from jfenv.stl import robustness

__all__ = [
    "PRESETS", "BlackBox", "Counterexample", "DriverError", "Fidelity", "InputError", "Parameter", "Result",
    "RunError", "Scenario", "Search", "Sensor", "Space", "analyze", "campaign", "check", "compare",
    "export", "falsify", "get_scenario", "list_scenarios", "load", "make_sb3_env", "monitor", "replay",
    "robustness", "run", "simulate", "tune", "with_fidelity",
]  # fmt: skip

_HOMES = {
    "api.calls": "analyze campaign check compare export falsify load monitor replay run tune",
    "api.results": "Counterexample Result",
    "envs.sb3": "make_sb3_env",
    "envs.stock": "with_fidelity",
    "falsifiers.asktell": "Search Space",
    "scenarios": "Parameter Scenario get_scenario list_scenarios",
    "sim.fidelity": "PRESETS Fidelity Sensor",
    "simulators.blackbox": "BlackBox",
    "simulators.driving": "simulate",
    "stl": "robustness",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("jfenv")
    for module, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"jfenv.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'jfenv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


_register()
