"""The falsifiers `ppo` and `sac`: an adversary that learns its starts and its actions (eq. 1)."""

from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from jfenv.envs.adversary import AdversaryBatch
from jfenv.errors import InputError
from jfenv.falsifiers.learners import LEARNERS, Experience
from jfenv.falsifiers.starts import Starts
from jfenv.formats.adversary import Header, TrainedAdversary, adversary_path, load_adversary, standardize
from jfenv.formats.files import writing
from jfenv.sim.episodes import Episodes
from jfenv.simulators.driving import DrivingSimulator
from jfenv.simulators.protocol import Outcomes, Setting, Simulator
from jfenv.verdicts.verdict import Status

L = dict(cal=1, rho=0.9, bonus=1.0, novelty=1.0, div=40, most=128)


class LearnedFalsifier:
    """Plays a batch of whole episodes, and trains on them once they are judged.

    The rewards are the drops in g(robustness). The last is corrected by the verdict, so that a failure
    that counts is worth most, above all one of a new kind, and a rejected crash is worth least.
    """

    def __init__(
        self,
        algorithm: str,
        simulator: DrivingSimulator,
        *,
        seed: int,
        simulations: int,
        adversary: str | Path | TrainedAdversary | None = None,
        tensorboard: str | Path | None = None,
    ) -> None:
        self.algorithm, self.simulator = algorithm, simulator
        self.episodes = self.steps = 0
        self._rng, learner_rng, start_rng = np.random.default_rng(seed).spawn(3)
        self._batch_size = int(np.clip(simulations // L["div"], 32, L["most"]))
        self._starts = Starts(simulator, start_rng)
        self._fidelity: Setting = simulator.reference
        self._env = AdversaryBatch(simulator, 1, self._fidelity)
        self._logger = _logger(tensorboard, f"{algorithm}-{adversary_path('', simulator.name).stem}")
        acted = self._env.action_size
        observed = self._env.observation_size + acted
        self._learner = LEARNERS[algorithm](observed, acted, learner_rng, self._logger)
        self._centre, self._spread = np.zeros(observed), np.ones(observed)
        self._seen: Counter[Any] = Counter()  # failures, by key
        if adversary is not None:
            self._continue(adversary)

    def explore(self, fidelity: Setting, most: int) -> tuple[Episodes, Outcomes]:
        starts = self._starts.ask(min(most, self._batch_size))
        count, ticks, acted = len(starts), self.simulator.scenario.ticks, self._env.action_size
        if fidelity != self._fidelity or count != self._env.n:
            self._fidelity, self._env = dict(fidelity), AdversaryBatch(self.simulator, count, fidelity)
        env, slots, sample = self._env, np.arange(count), self._learner.sampler()
        env.reset(slots, starts)
        script = self.simulator.setup(fidelity).scripted(starts)
        played = Experience(
            observations=np.zeros((ticks, count, len(self._centre)), np.float32),
            actions=np.zeros((ticks, count, acted), np.float32),
            rewards=np.zeros((ticks, count)),
            running=np.zeros((ticks, count), bool),
        )
        noise, running = self._rng.standard_normal((count, acted)), np.ones(count, bool)
        for tick in range(ticks):
            seen = np.hstack([env.observe(), script[:, tick]])[running]
            # Noise that lasts for seconds tries whole manoeuvres; fresh noise at each tick would cancel out.
            noise = L["rho"] * noise + np.sqrt(1 - L["rho"] ** 2) * self._rng.standard_normal(noise.shape)
            actions = played.actions[tick]
            actions[running] = sample(standardize(seen, self._centre, self._spread), noise[running])
            reward, done = env.step(np.clip(actions + script[:, tick], -1, 1))
            played.observations[tick, running], played.rewards[tick, running] = seen, reward[running]
            played.running[tick] = running
            running = running & ~done
            if not running.any():
                break
        self._played = played
        return env.collect(slots)

    def learn(self, outcomes: Outcomes) -> None:
        played, failed = self._played, outcomes.failed
        keys = [
            verdict.key if fails else None for verdict, fails in zip(outcomes.verdicts, failed, strict=True)
        ]
        self._seen.update(keys)
        novelty = np.array([self._seen[key] for key in keys]) ** -0.5
        earned = played.rewards.sum(axis=0)
        worth = 1 - outcomes.score + failed * (L["bonus"] + L["novelty"] * novelty)
        worth[np.isclose(earned, 0) & ~failed] = (
            0  # the environment rejected it, as when an adversary crashes
        )
        played.rewards[played.running.sum(axis=0) - 1, np.arange(len(worth))] += worth - earned
        self._starts.tell(worth, keys)
        if not self.episodes and L["cal"]:
            self._calibrate(played.observations[played.running])
        observations = standardize(played.observations, self._centre, self._spread)
        self._learner.train(replace(played, observations=observations))
        self.episodes, self.steps = self.episodes + len(worth), self.steps + int(played.running.sum())
        self._log(outcomes, played)

    def trained(self) -> TrainedAdversary:
        """The adversary as it stands."""
        header = Header(
            algorithm=self.algorithm,
            scenario=self.simulator.name,
            driver=self.simulator.driver.name,
            spec=self.simulator.spec,
            fidelity=dict(self._fidelity),
            parameters=list(self.simulator.bounds),
            episodes=self.episodes,
            steps=self.steps,
        )
        return TrainedAdversary(
            header=header,
            weights=self._learner.weights,
            centre=self._centre,
            spread=self._spread,
            favourites=self._starts.favourites(),
        )

    def save(self, path: str | Path) -> None:
        self.trained().save(path)

    def _calibrate(self, observations: np.ndarray) -> None:
        """Fix the observations' scale from the first batch, whose policy all but ignored them."""
        self._centre = observations.mean(axis=0, dtype=float)
        self._spread = np.maximum(observations.std(axis=0, dtype=float), 0.05)

    def _continue(self, source: str | Path | TrainedAdversary) -> None:
        name = self.simulator.name
        saved = source if isinstance(source, TrainedAdversary) else load_adversary(source, name)
        if saved.header.algorithm != self.algorithm:
            raise InputError(
                f"the saved adversary is {saved.header.algorithm}: choose that falsifier to go on"
            )
        shapes = [
            {key: w.shape for key, w in weights.items()} for weights in (saved.weights, self._learner.weights)
        ]
        if shapes[0] != shapes[1]:
            raise InputError(f"the saved adversary has other observations or actions than {name} has now")
        self._learner.load(saved.weights)
        self._starts.adopt(saved.header.parameters, saved.favourites)
        self._centre, self._spread = saved.centre, saved.spread
        self.episodes, self.steps = saved.header.episodes, saved.header.steps

    def _log(self, outcomes: Outcomes, played: Experience) -> None:
        measures = {
            "ep_rew_mean": played.rewards.sum(axis=0).mean(),
            "ep_len_mean": played.running.sum(axis=0).mean(),
            "failure_rate": outcomes.failed.mean(),
            "rejected_rate": (outcomes.status > Status.COUNTS).mean(),
            "distinct_failures": len(self._seen.keys() - {None}),
        }
        for name, value in measures.items():
            self._logger.record(f"rollout/{name}", float(value))
        self._logger.dump(self.steps)


def _logger(folder: str | Path | None, name: str) -> Logger:
    if folder is None:
        return Logger(None, [])
    if find_spec("tensorboard") is None:
        raise InputError("logging to TensorBoard needs an extra: pip install 'jfenv[tensorboard]'")
    path = Path(folder) / name
    with writing(path):
        return Logger(str(path), [TensorBoardOutputFormat(str(path))])


def make_learned(algorithm: str, simulator: Simulator, **options: Any) -> LearnedFalsifier:
    """The learned falsifier for a driving scenario, which a study may have wrapped."""
    driving = getattr(simulator, "original", simulator)
    if not isinstance(driving, DrivingSimulator):
        raise InputError(f"{algorithm} steps through a driving scenario: for a black box, use search")
    return LearnedFalsifier(algorithm, driving, **options)
