"""highway-env's road classes, with our documented departures."""

import copy
from typing import Any

from highway_env.road.regulation import RegulatedRoad
from highway_env.road.road import Road, RoadNetwork

from jfenv.engines.kernels.lanes import TIE
from jfenv.engines.kernels.right_of_way import LEVEL


class TieBreakingNetwork(RoadNetwork):
    """Where lanes overlap exactly, the first is the closest, whatever the rounding."""

    def __init__(self, network: RoadNetwork) -> None:
        self.graph, self.reversed_lane_indices = network.graph, network.reversed_lane_indices
        self._lanes = network.lanes_dict()

    def get_closest_lane_index(self, position: Any, heading: float | None = None) -> Any:
        best, found = float("inf"), None
        for index, lane in self._lanes.items():
            if (distance := lane.distance_with_heading(position, heading)) < best - TIE:
                best, found = distance, index
        return found


class ClockedRoad(RegulatedRoad):
    """Right of way on our clock, if at all; leaders along a car's route; and no contact test of its own."""

    yield_period = 0  # frames

    def step(self, dt: float) -> None:
        self.steps += 1
        if self.yield_period and self.steps % self.yield_period == 0:
            self.enforce_road_rules()
        for vehicle in self.vehicles:
            vehicle.step(dt)

    @staticmethod
    def respect_priorities(v1: Any, v2: Any) -> Any:
        level = abs(v1.front_distance_to(v2) - v2.front_distance_to(v1)) <= LEVEL
        return (
            v2 if level and v1.lane.priority == v2.lane.priority else RegulatedRoad.respect_priorities(v1, v2)
        )

    def neighbour_vehicles(self, vehicle: Any, lane_index: Any = None) -> Any:
        if not (self.neighbour_vehicles_connected_lanes and vehicle.route):
            return super().neighbour_vehicles(vehicle, lane_index)
        # highway-env searches every road that leaves the lane's end. Show it only the route's.
        origin, end, _ = lane_index or vehicle.lane_index
        route = vehicle.route[1:] if vehicle.route[0][:2] == (origin, end) else vehicle.route
        onward = {
            to: lanes
            for to, lanes in self.network.graph.get(end, {}).items()
            if route and route[0][:2] == (end, to)
        }
        view = copy.copy(self)
        view.network = copy.copy(self.network)
        view.network.graph = self.network.graph | {end: onward}
        return Road.neighbour_vehicles(view, vehicle, lane_index)
