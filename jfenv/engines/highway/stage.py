"""Just enough of a highway-env env for its observations, its actions and its renderer to work on."""

from collections.abc import Mapping
from typing import Any

from highway_env.envs.common.abstract import AbstractEnv
from highway_env.road.road import Road


class Stage(AbstractEnv):
    """An env around a road that somebody else fills and steps. The driver is the road's first vehicle."""

    def __init__(self, config: Mapping[str, Any], road: Road, render_mode: str | None = None) -> None:
        # The stock constructor would reset, and write its frame rate into metadata that all envs share.
        self.config = self.default_config() | dict(config) | {"offscreen_rendering": render_mode != "human"}
        self.render_mode, self.viewer, self._record_video_wrapper = render_mode, None, None
        self.road, self.controlled_vehicles = road, road.vehicles[:1]
        self.time = self.steps = 0
        self.observation_type = self.action_type = None
