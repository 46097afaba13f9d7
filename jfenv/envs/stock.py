"""Fidelity knobs on any highway-env env, which keeps its own traffic, contact and rewards."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from highway_env.envs.common.abstract import AbstractEnv
from highway_env.envs.common.observation import AttributesObservation, ObservationType
from highway_env.envs.parking_env import ParkingEnv
from highway_env.vehicle.dynamics import BicycleVehicle
from highway_env.vehicle.kinematics import Vehicle

from jfenv.core.draws import mix
from jfenv.engines.fidelity import Fidelity, Sensor, parse_fidelity
from jfenv.engines.highway.engine import displaced
from jfenv.engines.highway.vehicles import step_stably
from jfenv.engines.kernels.alone import move_alone
from jfenv.engines.kernels.models import TYRE_SPEED
from jfenv.engines.kernels.observations import read_sensor
from jfenv.engines.kernels.records import CAR, GLIMPSE, RULES, WORLD
from jfenv.engines.roads import RoadTable
from jfenv.errors import InputError

RATES = ("simulation_frequency", "policy_frequency")


class WithFidelity(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """`with_fidelity(env, fidelity)`: the env at another rate, model, sensor noise and radius.

    It takes the env over, and applies from the next reset. A knob that it cannot apply is refused.
    """

    def __init__(self, env: gymnasium.Env, fidelity: Any, sensor: Sensor | None = None) -> None:
        inner: Any = getattr(env, "unwrapped", None)
        if not isinstance(inner, AbstractEnv):
            raise InputError(
                "with_fidelity takes a highway-env env; jfenv's own envs take fidelity= in gym.make"
            )
        gymnasium.utils.RecordConstructorArgs.__init__(self, fidelity=fidelity, sensor=sensor)
        super().__init__(env)
        asked = parse_fidelity(fidelity)
        _check(inner, asked.at_multiple_of(_decision_rate(inner).numerator))
        if not isinstance(inner, _Knobbed):
            inner.__class__ = _mixed(_Knobbed, inner.__class__)
            vars(inner)["stock_hz"] = inner.config["simulation_frequency"]
        inner.sensor = sensor or Sensor()
        inner.take(asked)

    @property
    def fidelity(self) -> Fidelity:
        """As it is simulated, at a rate that fits the env's decisions."""
        return self.env.get_wrapper_attr("fidelity")


with_fidelity = WithFidelity


def _decision_rate(env: Any) -> Fraction:
    rate = env.config["policy_frequency"]
    if not (isinstance(rate, Real) and 0.01 <= float(rate) <= 1000):
        raise InputError(f"policy_frequency must be from 0.01 to 1000 Hz, not {rate!r}")
    return Fraction(float(rate)).limit_denominator(100)


def _check(env: Any, fidelity: Fidelity) -> None:
    name = type(env).__name__
    if isinstance(env.observation_type, AttributesObservation) and fidelity.model != "dynamic":
        raise InputError(
            f"{name} observes the dynamic model's own state, so it cannot take model={fidelity.model}"
        )
    if fidelity.model == "point-mass" or fidelity.radius is not None:
        knob = "model=point-mass" if fidelity.radius is None else "radius"
        if isinstance(env, ParkingEnv):
            raise InputError(f"{knob} moves cars along lanes, which those of {name} do not follow")
        try:
            RoadTable(env.road.network)
        except InputError as error:
            raise InputError(f"{name} cannot take {knob}: {error}") from None


@cache
def _mixed(first: Any, second: Any) -> type:
    """A class of both, named as the stock one is."""
    stock = second if first.__module__ == __name__ else first
    return type(stock.__name__, (first, second), {"__module__": stock.__module__})


class _Knobbed(AbstractEnv):
    fidelity: Fidelity
    sensor: Sensor
    stock_hz: int
    _noise_seed, _episodes, _table = 0, 0, None

    def take(self, asked: Fidelity) -> None:
        """Run at this fidelity, at a rate that the decision rate divides."""
        self.fidelity, self._asked = asked.at_multiple_of(_decision_rate(self).numerator), asked
        self.config["simulation_frequency"] = int(self.fidelity.hz)
        self._rates = {name: self.config[name] for name in RATES}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Any:
        changes = (options or {}).get("config") or {}
        self.configure(changes)
        hz = self.config["simulation_frequency"]
        if hz != self.fidelity.hz or "simulation_frequency" in changes:  # the later word wins
            self.take(replace(self._asked, hz=hz))
            self.stock_hz = hz
        else:
            self.take(self._asked)
        # The noise has its own stream: a draw from the env's would change its traffic.
        self._episodes = 0 if seed is not None else self._episodes + 1
        self._noise_seed, self._table = self.np_random_seed if seed is None else seed, None
        return super().reset(seed=seed, options=options)

    def _reset(self) -> None:
        """At stock's own rate: the intersection simulates as it resets, and no knob may change a start."""
        self.config["simulation_frequency"] = self.stock_hz
        try:
            super()._reset()
        finally:
            self.config["simulation_frequency"] = int(self.fidelity.hz)

    def define_spaces(self) -> None:
        super().define_spaces()
        if self.fidelity.noise:
            self.observation_type.__class__ = _mixed(_Noisy, self.observation_type.__class__)

    def _simulate(self, action: Any = None) -> None:
        assert self.road
        for name in (name for name, rate in self._rates.items() if self.config[name] != rate):
            raise InputError(f"{name} was changed in the middle of an episode: reset the env first")
        if self._table is None and (self.fidelity.model == "point-mass" or self.fidelity.radius):
            self._table = RoadTable(self.road.network)
        for vehicle in self.road.vehicles:
            _remodel(vehicle)
            nearest = min(np.linalg.norm(vehicle.position - own.position) for own in self.controlled_vehicles)
            coasting = nearest > (self.fidelity.radius or np.inf)
            vars(vehicle).update(model=self.fidelity.model, table=self._table, coasting=coasting)
        # Stock floors the ratio of its rates, and in floats 5 // 0.2 is 24.
        self.config["policy_frequency"] = _decision_rate(self)
        try:
            super()._simulate(action)
        finally:
            self.config.update(self._rates)

    def readings(self) -> tuple[list[Any], list[tuple[float, float, float]]]:
        """The other vehicles, and the (x, y, speed) that the sensor reads for each."""
        others = [v for v in (self.road.vehicles if self.road else ()) if v not in self.controlled_vehicles]
        rules, worlds, cars = np.zeros(1, RULES), np.zeros(1, WORLD), np.zeros((1, 1 + len(others)), CAR)
        rules["position_error"] = self.fidelity.noise * self.sensor.position
        rules["speed_error"] = self.fidelity.noise * self.sensor.speed
        worlds["seed"] = mix(
            np.array([self._noise_seed % 2**64], np.uint64), np.array([self._episodes], np.uint64)
        )
        worlds["frame"] = round(self.time * self.config["policy_frequency"])
        errors = np.zeros(cars.shape, GLIMPSE)
        read_sensor(rules, worlds, cars, errors, np.zeros(1, np.int64), 1)
        pairs = zip(others, errors[0, 1:], strict=True)
        return others, [
            (v.position[0] + e["x"], v.position[1] + e["y"], v.speed + e["speed"]) for v, e in pairs
        ]


class _Noisy(ObservationType):
    env: _Knobbed

    def observe(self) -> Any:
        with displaced(*self.env.readings()):
            return super().observe()


class _Remodelled(BicycleVehicle):
    """A vehicle that moves by whichever model it is told, under its own class's behaviour."""

    position: np.ndarray
    heading: float
    speed: float
    crashed: bool
    impact: Any
    model, coasting = "kinematic", False
    table: Any = None

    def clip_actions(self) -> None:
        (BicycleVehicle if self.model == "dynamic" else Vehicle).clip_actions(self)

    def step(self, dt: float) -> None:
        self.clip_actions()
        slowest = min(self.speed, self.speed + self.action["acceleration"] * dt)
        if self.model == "dynamic" and slowest >= TYRE_SPEED and not self.coasting:
            step_stably(self, dt)
        elif (self.model == "point-mass" or self.coasting) and not self.crashed:
            self._step_our_way(dt)
        else:  # the tyre model neither steers at a crawl nor reverses, and parking needs both
            Vehicle.step(self, dt)
            self.lateral_speed = self.yaw_rate = 0
        if self.impact is not None:  # stock's contact, which its own dynamic model ignores
            self.position, self.crashed, self.impact = self.position + self.impact, True, None

    def _step_our_way(self, dt: float) -> None:
        cars = np.zeros(1, CAR)
        car = cars[0]
        (car["x"], car["y"]), car["heading"], car["speed"] = self.position, self.heading, self.speed
        car["acceleration"], car["coasting"] = self.action["acceleration"], self.coasting
        car["slip"] = math.sin(math.atan(math.tan(self.action["steering"]) / 2))
        car["target"] = self.table.ids[getattr(self, "target_lane_index", self.lane_index)]
        move_alone(self.table.lanes, cars, dt)
        self.position, self.heading, self.speed = np.array([car["x"], car["y"]]), car["heading"], car["speed"]
        self.on_state_update()


class _Coaster(Vehicle):
    coasting = False

    def act(self, action: Any = None) -> None:
        if self.coasting and hasattr(self, "follow_road"):
            self.follow_road()
        else:
            super().act(action)


def _remodel(vehicle: Any) -> None:
    if not isinstance(vehicle, _Remodelled):
        own = vehicle.__class__
        modelled = _Remodelled if own in (Vehicle, BicycleVehicle) else _mixed(own, _Remodelled)
        vehicle.__class__ = _mixed(_Coaster, modelled)
        for name in ("lateral_speed", "yaw_rate"):
            vars(vehicle).setdefault(name, 0.0)
