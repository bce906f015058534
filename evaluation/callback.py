"""Exact exploitability during Stable-Baselines3's training."""

from __future__ import annotations

import contextlib
import math
import time

from stable_baselines3.common.callbacks import BaseCallback

from agents.core import storage
from agents.core.agent import Agent, can_save
from agents.core.checkpoint import set_aside
from agents.core.curve import CurvePoint
from agents.core.making import load_agent
from agents.policies.tabular import tabulate
from agents.sb3.agent import SB3Agent
from agents.sb3.loop import PracticeEnv
from evaluation.exact import exploitability
from regret_envs.engines.exact import exact_engine
from regret_envs.errors import RegretError, check_int
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike


class ExploitabilityCallback(BaseCallback):
    """A Stable-Baselines3 callback that logs `eval/exploitability`, and keeps the least exploitable policy.

    It measures at the start of training, at intervals, and at the end.

    Args:
        game: The game that the model trains on.
        every: About how many timesteps lie between two measurements.
        best_path: A file for the best policy so far. One that an agent file cannot hold is saved as its
            table. When a model goes on from earlier training, the agent already there is the one to beat.
            Otherwise that agent is moved to a name of its own.
        verbose: 1 prints each measurement.

    Attributes:
        curve: The measurements. A point's `iterations` are timesteps, and its `nodes` are counted only under
            `train_baseline`.
        best_exploitability: The lowest measurement so far.
        best_agent: A fixed copy of the policy that had it.

    Raises:
        RegretError: If the game is too large to score exactly or lacks perfect recall, or if `best_path`
            cannot be written.
    """

    def __init__(
        self, game: GameLike, *, every: int = 10_000, best_path: PathLike | None = None, verbose: int = 0
    ) -> None:
        super().__init__(verbose)
        self._game = load_game(game)
        self._every = check_int("every", every, 1)
        self._best_path = best_path
        if best_path is not None:
            storage.check_path(best_path)
        exact_engine(self._game, recall_for="Exploitability")
        self.curve: list[CurvePoint] = []
        self.best_exploitability = math.inf
        self.best_agent: Agent | None = None
        self._seconds = self._clock = 0.0

    def _on_training_start(self) -> None:
        if self.model.num_timesteps and self.best_agent is None and self._best_path is not None:
            with contextlib.suppress(RegretError):
                earlier = load_agent(self._best_path, self._game)
                self.best_exploitability, self.best_agent = exploitability(self._game, earlier), earlier
        if self.best_agent is None and self._best_path is not None:
            set_aside(self._best_path)
        self._clock = time.perf_counter()
        self._measure()

    def _on_rollout_start(self) -> None:
        # Measure between rollouts, so that the policy has been updated on all the timesteps so far.
        if self.model.num_timesteps // self._every > self.curve[-1].iterations // self._every:
            self._measure()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._measure()

    def _measure(self) -> None:
        env, timesteps = self.model.env, self.model.num_timesteps
        if self.curve and self.curve[-1].iterations == timesteps:
            return
        self._seconds += time.perf_counter() - self._clock
        agent = env.learner if isinstance(env, PracticeEnv) else SB3Agent(self.model, self._game)
        value = exploitability(self._game, agent)
        self.curve.append(CurvePoint(timesteps, agent.nodes_touched, self._seconds, value))
        if value < self.best_exploitability:
            self.best_exploitability = value
            self.best_agent = agent.freeze() if can_save(agent) else tabulate(self._game, agent)
            if self._best_path is not None:
                self.best_agent.save(self._best_path)
        self.logger.record("eval/exploitability", value)
        self.logger.record("eval/best_exploitability", self.best_exploitability)
        self.logger.dump(timesteps)
        if self.verbose:
            print(f"exploitability {value:.4g} after {timesteps:,} timesteps")
        self._clock = time.perf_counter()
