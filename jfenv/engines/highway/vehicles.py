"""highway-env's vehicle classes, with our documented departures and any model under any behaviour."""

from functools import cache
from typing import Any

from highway_env.road.lane import CircularLane
from highway_env.vehicle.behavior import IDMVehicle
from highway_env.vehicle.controller import ControlledVehicle, MDPVehicle
from highway_env.vehicle.dynamics import BicycleVehicle
from highway_env.vehicle.kinematics import Vehicle

from jfenv.engines.kernels.models import AT_REST, substeps
from jfenv.engines.kernels.traffic import MIN_STEERING_SPEED, wrapped_past_end


class Steady(ControlledVehicle):
    """Steering that is tamed near standstill, and that never misses the end of a half circle."""

    speed: float
    target_lane_index: Any

    def follow_road(self) -> None:
        network = self.road.network
        lane = network.get_lane(self.target_lane_index)
        if isinstance(lane, CircularLane) and wrapped_past_end(
            lane.local_coordinates(self.position)[0], lane.radius, lane.length
        ):
            self.target_lane_index = network.next_lane(self.target_lane_index, self.route, self.position)
        else:
            super().follow_road()

    def steering_control(self, target_lane_index: Any) -> float:
        speed = self.speed
        if speed == 0:
            return 0.0
        self.speed = max(speed, MIN_STEERING_SPEED)
        try:
            return super().steering_control(target_lane_index)
        finally:
            self.speed = speed


class Follower(IDMVehicle, Steady):
    """Traffic. While it coasts, it decides nothing."""

    coasting = False

    def act(self, action: Any = None) -> None:
        if self.coasting:
            self.follow_road()
        else:
            super().act()


class Commanded(MDPVehicle, Steady):
    """A car that takes meta-actions, or holds a steering and an acceleration that it is given."""

    direct = False

    def act(self, action: Any = None) -> None:
        if not self.direct:
            super().act(action)
        elif action is None:
            self.follow_road()
        else:
            self.action = action


class Kinematic(Vehicle):
    """highway-env's `Vehicle`, whose speed stops at 0."""

    speed: float
    moved_for = False  # whether our own kernels move it, as a point mass or while it coasts

    def step(self, dt: float) -> None:
        if self.moved_for:
            return
        self.clip_actions()
        self.action["acceleration"] = max(self.action["acceleration"], -self.speed / dt)
        self.integrate(dt)
        if self.speed <= AT_REST:
            self.speed = 0.0

    def integrate(self, dt: float) -> None:
        Vehicle.step(self, dt)


class Dynamic(Kinematic, BicycleVehicle):
    """highway-env's `BicycleVehicle`, in as many steps as keep it stable."""

    def integrate(self, dt: float) -> None:
        step_stably(self, dt)


def step_stably(vehicle: BicycleVehicle, dt: float) -> None:
    steps = substeps(vehicle.speed, vehicle.action["acceleration"], dt)
    for _ in range(steps):
        BicycleVehicle.step(vehicle, dt / steps)


@cache
def vehicle_class(behaviour: type, dynamic: bool) -> type:
    return type(behaviour.__name__, (behaviour, Dynamic if dynamic else Kinematic), {})
