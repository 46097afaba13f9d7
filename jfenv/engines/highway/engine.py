"""The authority: highway-env's real road and vehicle classes, stepped from our integer clock."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from highway_env.envs.common.action import action_factory
from highway_env.envs.common.observation import observation_factory
from highway_env.vehicle.graphics import VehicleGraphics
from highway_env.vehicle.objects import Obstacle

from jfenv.engines.engine import Engine
from jfenv.engines.highway.roads import ClockedRoad, Network
from jfenv.engines.highway.stage import Stage
from jfenv.engines.highway.vehicles import Commanded, Follower, vehicle_class
from jfenv.engines.kernels import records
from jfenv.engines.kernels.advance import BEGIN, END, MOVE, our_part
from jfenv.engines.setup import Setup

# A policy that sees images knows its own car, and the others, by their colours in a stock env.
COLOURS = {records.BY_TARGETS: VehicleGraphics.EGO_COLOR, records.BY_POLICY: VehicleGraphics.DEFAULT_COLOR}


class HighwayEngine(Engine):
    """Each world's objects are the truth. Its arrays are a copy for our own kernels to read and command."""

    name = "highway-env"

    def __init__(self, setup: Setup, n: int, **keep: bool) -> None:
        super().__init__(setup, n, **keep)
        self._network = Network(setup.table.network)
        self._stages: list[Any] = [None] * n
        self._vehicles: list[list[Any]] = [[] for _ in range(n)]
        self._arrays = (
            *(setup.rules, setup.table.lanes, setup.table.legs, self.worlds, self.cars, self.actions),
            *(self.seen, self._by_x, self.states, self.course, self.history),
        )

    def reset(
        self, slots: np.ndarray, starts: np.ndarray, seeds: np.ndarray, rows: np.ndarray | None = None
    ) -> None:
        super().reset(slots, starts, seeds, rows)
        rules, interface = self.setup.rules[0], self.setup.interface
        for w in slots:
            road = ClockedRoad(self._network, neighbour_vehicles_connected_lanes=bool(rules["connected"]))
            road.yield_period = rules["yield_period"]
            self._vehicles[w] = [self._make(road, car) for car in self.cars[w]]
            self._seat(w, road)
            stage = self._stages[w] = Stage(interface.config if interface else {}, road)
            if interface and self.setup.driver == records.POLICY_DRIVER:
                stage.observation_type = observation_factory(stage, interface.config["observation"])
                stage.action_type = action_factory(stage, interface.config["action"])

    def observe(self, slots: np.ndarray) -> Any:
        assert self.setup.interface
        self.sense(slots)
        observations = []
        for w in slots:
            self._stages[w].np_random = self.shuffler(w)
            with displaced(self._vehicles[w], self.seen[w][["x", "y", "speed"]].tolist()):
                observations.append(self._stages[w].observation_type.observe())
        space = self.setup.interface.observation_space
        out: Any = create_empty_array(space, len(slots))
        return concatenate(space, observations, out)

    def command(self, slots: np.ndarray, actions: np.ndarray) -> None:
        for w, action in zip(slots, actions, strict=True):
            self._stages[w].action_type.act(action.astype(float) if action.ndim else action)
            self._pull(self._vehicles[w][0], self.cars[w, 0])
            self.worlds["speed_index"][w] = self._vehicles[w][0].speed_index

    def advance(self, frames: int) -> None:
        for w, world in enumerate(self.worlds):
            for _ in range(frames):
                if world["done"]:
                    break
                self._step(w)

    def _step(self, w: int) -> None:
        road, pairs = self._stages[w].road, list(zip(self._vehicles[w], self.cars[w], strict=True))
        our_part(*self._arrays, w, BEGIN)
        self._seat(w, road)
        moving = [
            (vehicle, car) for vehicle, car in pairs if car["present"] and not isinstance(vehicle, Obstacle)
        ]
        for vehicle, car in moving:
            self._push(vehicle, car)
        road.act()
        road.step(self.setup.rules["dt"][0])
        for vehicle, car in moving:
            self._pull(vehicle, car)
        ours = [(vehicle, car) for vehicle, car in moving if vehicle.moved_for]
        if ours:
            our_part(*self._arrays, w, MOVE)
        for vehicle, car in ours:
            vehicle.position, vehicle.heading, vehicle.speed = (
                np.array([car["x"], car["y"]]),
                car["heading"],
                car["speed"],
            )
            vehicle.action["acceleration"], vehicle.lateral_speed, vehicle.yaw_rate = (
                car["acceleration"],
                0.0,
                0.0,
            )
            vehicle.on_state_update()
            car["lane"] = self.setup.table.ids[vehicle.lane_index]
        our_part(*self._arrays, w, END)
        self._seat(w, road)

    def _make(self, road: ClockedRoad, car: Any) -> Any:
        place = road, [car["x"], car["y"]], car["heading"], car["speed"]
        if car["role"] == records.OBSTACLE:
            return Obstacle(*place)
        traffic = car["control"] == records.BY_IDM
        vehicle = vehicle_class(Follower if traffic else Commanded, car["model"] == records.DYNAMIC)(*place)
        if traffic:
            vars(vehicle).update(self.setup.scenario.idm)
            vehicle.DELTA, vehicle.timer, vehicle.enable_lane_change = (
                car["exponent"],
                car["timer"],
                car["changes_lane"],
            )
            vehicle.LANE_CHANGE_DELAY = self.setup.rules["lane_change_delay"][0]
            vehicle.is_yielding, vehicle.yield_timer, vehicle.color = car["yielding"], 0, None
        else:
            vehicle.direct = car["control"] != records.BY_TARGETS
            own = COLOURS.get(car["control"]) if car["role"] == records.DRIVER else None
            vehicle.color = own or VehicleGraphics.BLUE
            vehicle.target_speeds = self.setup.speeds
            vehicle.speed_index = vehicle.speed_to_index(car["speed"])
        vehicle.target_speed = car["target_speed"]
        vehicle.target_lane_index = self.setup.table.indices[car["target"]]
        vehicle.route = self.setup.table.route(car["leg"], car["route_lane"])
        return vehicle

    def _seat(self, w: int, road: ClockedRoad) -> None:
        present = [
            vehicle for vehicle, here in zip(self._vehicles[w], self.cars["present"][w], strict=True) if here
        ]
        road.vehicles = [vehicle for vehicle in present if not isinstance(vehicle, Obstacle)]
        road.objects = [vehicle for vehicle in present if isinstance(vehicle, Obstacle)]

    def _push(self, vehicle: Any, car: Any) -> None:
        """Hand over what our own kernels decided."""
        vehicle.coasting = car["coasting"]
        vehicle.moved_for = vehicle.coasting or car["model"] == records.POINT_MASS
        if car["control"] in (records.BY_GUIDANCE, records.BY_POLICY):
            vehicle.direct, vehicle.target_speed = True, car["target_speed"]
            vehicle.target_lane_index = self.setup.table.indices[car["target"]]
        if car["control"] == records.BY_GUIDANCE:
            steering = math.atan(2 * math.tan(math.asin(car["slip"])))
            vehicle.action = {"steering": steering, "acceleration": car["acceleration"]}

    def _pull(self, vehicle: Any, car: Any) -> None:
        table = self.setup.table
        car["x"], car["y"] = vehicle.position
        car["heading"], car["cos"], car["sin"] = (
            vehicle.heading,
            math.cos(vehicle.heading),
            math.sin(vehicle.heading),
        )
        car["speed"], car["target_speed"] = vehicle.speed, vehicle.target_speed
        car["acceleration"] = vehicle.action["acceleration"]
        car["lateral_speed"] = getattr(vehicle, "lateral_speed", 0.0)
        car["slip"] = math.sin(math.atan(math.tan(vehicle.action["steering"]) / 2))
        car["lane"], car["target"] = table.ids[vehicle.lane_index], table.ids[vehicle.target_lane_index]
        car["leg"] = table.leg(vehicle.route)


@contextmanager
def displaced(vehicles: Sequence[Any], readings: Sequence[Sequence[float]]) -> Iterator[None]:
    """Within the block, vehicles are at the (x, y, speed) that the sensor read, for any observation."""
    truth = [(vehicle.position, vehicle.speed) for vehicle in vehicles]
    for vehicle, (x, y, speed) in zip(vehicles, readings, strict=True):
        vehicle.position, vehicle.speed = np.array([x, y]), speed
    try:
        yield
    finally:
        for vehicle, (position, speed) in zip(vehicles, truth, strict=True):
            vehicle.position, vehicle.speed = position, speed
