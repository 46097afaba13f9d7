"""The driver's seat, as an env."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jfenv import stl
from jfenv.engines.choice import ENGINES, choose_engine
from jfenv.engines.fidelity import Sensor, parse_fidelity
from jfenv.engines.interface import load_interface, rate_step
from jfenv.engines.kernels.records import CAR
from jfenv.engines.setup import Setup
from jfenv.engines.training import fitted, refuse_reversing
from jfenv.engines.unused import note_unused
from jfenv.envs import like as stock
from jfenv.envs.opponents import Opponents
from jfenv.envs.seat import NOBODY, Seat
from jfenv.errors import InputError
from jfenv.scenarios import Scenario, get_scenario
from jfenv.scenarios.stock import VIEW
from jfenv.simulators.rollouts import Lookout
from jfenv.verdicts.parts import keep_to_parts

# Starts are drawn ahead in bulk, as one costs about as much as hundreds.
READY_STARTS, READY_CARS = 1024, 50_000


class DriverSeat(Seat):
    def __init__(
        self,
        n: int,
        scenario: str | Scenario,
        *,
        like: str | None = None,
        env_config: Any = None,
        fidelity: Any = None,
        adversary: Any = None,
        adversary_share: float = 1.0,
        engine: str = "auto",
        sensor: Sensor | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(n, render_mode)
        scenario = get_scenario(scenario)
        interface = load_interface(like or scenario.stock, env_config)
        family, unchanged = stock.family(interface), like is not None and fidelity is None
        if fidelity is None:
            fidelity = stock.stock_fidelity(interface) if unchanged else "reference"
        dynamical = unchanged and interface.continuous and interface.config["action"].get("dynamical")
        as_stock = like and adversary is None and scenario is get_scenario(family.scenario)
        refuse_reversing(interface)
        setup = Setup(
            scenario=scenario if as_stock else fitted(scenario, interface, policy=True),
            fidelity=parse_fidelity(fidelity, scenario.name).at_multiple_of(rate_step(interface)),
            interface=interface,
            sensor=sensor or Sensor(),
            driver_model="dynamic" if dynamical else None,
        )
        self._limit = math.ceil(scenario.horizon * interface.rate - 1e-9) * 1.0
        if as_stock:
            setup, self._limit = stock.stock_setup(setup), stock.step_limit(interface)
        setup.check_ranges()
        self._opponents = Opponents(setup, adversary, adversary_share)
        trained = self._opponents.trained
        self.engine = ENGINES[choose_engine(engine, setup.scenario, interface)](
            setup, n, trace=trained is not None
        )
        self._lookout = Lookout(self.engine, stl.parse(trained.header.spec)) if trained else None
        self.observation_space, self.action_space = interface.own_spaces()
        self.rate = float(interface.rate)
        self._rewards = family.rewards(self.engine, interface.config)
        self._steps, self._hostile = np.zeros(n), np.zeros(n, bool)
        self._actions = np.zeros((n, *(self.action_space.shape or ())), self.action_space.dtype)
        self._terms: dict[str, np.ndarray] = {}
        if interface.overrides:
            used = stock.keys_read(self.engine, self._actions) | set(VIEW if render_mode else ())
            note_unused(
                [setup], used | ({"simulation_frequency", "action.dynamical"} if unchanged else set())
            )

        self._depth = max(min(READY_STARTS, READY_CARS // len(setup.example), 128 * n) // n, 1)
        # Episodes drawn so far. Slot w's k-th is in row w * depth + k % depth.
        self._ready = np.zeros(n, np.int64)
        rows = n * self._depth
        self._starts, self._seeds = np.zeros((rows, len(setup.example)), CAR), np.zeros(rows, np.int64)
        self._scripts = np.zeros((rows, *self.engine.actions.shape[1:]))
        self._played_by, self._moves = np.zeros(rows, bool), np.full((rows, setup.adversaries), np.nan)
        self._plans, self._parts = np.zeros_like(self.engine.actions), self._moves[:n].copy()  # now in play

    def seed(self, slots: np.ndarray, seeds: Any) -> None:
        super().seed(slots, seeds)
        self._ready[slots] = 0

    def _begin(self, slots: np.ndarray, params: Mapping[str, Any] | None) -> None:
        played = self.played[slots]
        if params and self.engine.setup.as_stock:
            raise InputError("with like=, the traffic is highway-env's own and has no parameters")
        if params or not played.any():  # just these, so that seeding every episode wastes nothing
            self._draw(slots, played, params)
            self._ready[slots] = np.maximum(self._ready[slots], played + 1)
        elif (played >= self._ready[slots]).any():
            upcoming = self.played[:, None] + np.arange(self._depth)
            wanted = upcoming >= self._ready[:, None]
            self._draw(np.nonzero(wanted)[0], upcoming[wanted], None)
            self._ready = self.played + self._depth
        rows = slots * self._depth + played % self._depth
        self.engine.reset(slots, self._starts, self._seeds, rows)
        self._steps[slots] = self._actions[slots] = 0
        self._terms = {}
        if self._scripts.size:
            self.engine.actions[slots], self._hostile[slots] = self._scripts[rows], self._played_by[rows]
        if self._lookout:
            self._lookout.reset(slots)
            self._plans[slots], self._parts[slots] = self._scripts[rows], self._moves[rows]

    def _draw(self, slots: np.ndarray, episodes: np.ndarray, params: Mapping[str, Any] | None) -> None:
        setup, rows = self.engine.setup, slots * self._depth + episodes % self._depth
        drawn, self._played_by[rows] = self._opponents.episodes(self.episode_seeds(slots, episodes), params)
        if self._opponents.trained and self._opponents.trained.header.keeps_part:
            self._moves[rows] = setup.moves(drawn)
        cars = self._opponents.starts(drawn, self._played_by[rows] & (not params))
        cars = stock.settle(setup, cars, drawn.seeds) if setup.as_stock else cars
        self._starts.view(np.uint8)[rows] = cars.view(np.uint8)  # NumPy copies records one field at a time
        self._seeds[rows], self._scripts[rows] = drawn.seeds, drawn.actions

    def observe(self, slots: np.ndarray) -> Any:
        return self.engine.observe(slots)

    def step(
        self, actions: np.ndarray, restart: np.ndarray = NOBODY
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        engine, done = self.engine, self.engine.worlds["done"]
        running = ~done
        slots = running.nonzero()[0]
        engine.command(slots, actions[slots])
        if self._lookout:
            self._advance_against(self._lookout)
        else:
            engine.advance(engine.setup.decision_period)
        self._steps += running
        self._actions[:] = actions
        if len(restart):
            self.reset(restart)
        self._terms = self._rewards.terms(self._actions)
        terminated, truncated = self._rewards.terminated(self._terms), self._steps >= self._limit
        terminated[restart] = False
        done |= terminated | truncated
        return np.where(running, self._rewards.total(self._terms), 0.0), terminated, truncated

    def _advance_against(self, lookout: Lookout) -> None:
        """The trained adversary corrects the script at each tick."""
        engine, setup = self.engine, self.engine.setup
        stride = math.gcd(setup.tick_period, setup.decision_period)
        for _ in range(setup.decision_period // stride):
            ticks, phase = np.divmod(engine.worlds["frame"], setup.tick_period)
            due = np.flatnonzero(self._hostile & (phase == 0) & ~engine.worlds["done"])
            if len(due):
                taken, now = engine.actions[due], (np.arange(len(due)), ticks[due])
                taken[now] = self._opponents.trained.act(lookout.observe()[due], taken[now])
                keep_to_parts(self._parts[due], self._plans[due], taken, ticks[due], 1)
                engine.actions[due] = taken
            engine.advance(stride)
            lookout.update()

    def infos(self) -> dict[str, Any]:
        rewards = self._rewards
        terms, self._terms = self._terms or rewards.terms(self._actions), {}
        basics = {"speed": rewards.speed.copy(), "crashed": rewards.crashed, "action": self._actions.copy()}
        return basics | {"rewards": terms} | rewards.extras(terms)
