"""What runs inside the library's training loop for a baseline: its environment and its callback."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from tqdm import tqdm

from agents.core.learner import CurvePoint
from agents.sb3.agent import SB3Agent
from regret_envs.engines.sequence_form import Tree
from regret_envs.envs.batched_games import BatchedGames
from regret_envs.envs.sb3 import GameVecEnv
from regret_envs.util.files import PathLike

#: A pool gains this many snapshots in one call. A rollout meets a few, since each costs a forward pass.
_SNAPSHOTS, _SNAPSHOTS_AT_ONCE = 20, 3
_CHECKPOINT_SECONDS = 60


class PracticeEnv(GameVecEnv):
    """Scales the rewards that the learner sees. Logged returns stay in the game's units."""

    def __init__(self, games: BatchedGames, learner: SB3Agent) -> None:
        super().__init__(games)
        self.learner = learner
        self._scale = np.float32(learner._options.get("reward_scale", 1))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, done, infos = super().step_wait()
        return observations, rewards * self._scale, done, infos


class Coach(BaseCallback):
    """Between rollouts: keeps the counters, the curve and the checkpoint, the entropy bonus and the pool."""

    def __init__(
        self,
        agent: SB3Agent,
        games: BatchedGames,
        timesteps: int,
        tree: Tree | None,
        checkpoint: PathLike | None,
        interrupted: Callable[[], bool],
        bar: tqdm[Any],
    ) -> None:
        super().__init__()
        self._agent, self._games, self._tree, self._bar = agent, games, tree, bar
        self._checkpoint, self._interrupted = checkpoint, interrupted
        self._first, self._budget = agent.timesteps, timesteps
        self._clock = self._saved_at = time.perf_counter()
        self._snapshots: list[Any] = []
        self._rng = np.random.default_rng([agent._seed, agent.timesteps])

    def _on_training_start(self) -> None:
        model = self._agent.model
        if hasattr(model, "exploration_schedule"):
            # Both follow from the step count, so a file need not hold them.
            model._n_calls = self._first // model.n_envs
            model.exploration_rate = model.exploration_schedule(self._remaining())

    def _remaining(self) -> float:
        return 1 - self._agent.timesteps / max(self._first + self._budget, 1)

    def _on_rollout_start(self) -> None:
        agent, done = self._agent, self._agent.timesteps - self._first
        self._take_stock(measure=not agent.curve or agent.timesteps >= 1.2 * agent.curve[-1].iterations)
        if "ent_coef" in agent._options:
            agent.model.ent_coef = agent._options["ent_coef"](self._remaining())
        if isinstance(agent._opponent, str) and agent._opponent == "pool":
            if done * _SNAPSHOTS >= (len(self._snapshots) + 1) * self._budget:
                self._snapshots.append(agent.freeze())
            met = self._rng.permutation(len(self._snapshots))[:_SNAPSHOTS_AT_ONCE]
            self._games.set_opponent([(agent, 1), *((self._snapshots[i], 1 / len(met)) for i in met)])
        if self._checkpoint is not None and time.perf_counter() - self._saved_at >= _CHECKPOINT_SECONDS:
            agent.save(self._checkpoint)
            self._saved_at = time.perf_counter()
        self._bar.update(done - self._bar.n)

    def _on_step(self) -> bool:
        return not self._interrupted()

    def _on_training_end(self) -> None:
        self._take_stock(
            measure=not self._agent.curve or self._agent.curve[-1].iterations < self._agent.timesteps
        )

    def _take_stock(self, *, measure: bool) -> None:
        agent, tree = self._agent, self._tree
        agent.seconds += time.perf_counter() - self._clock
        agent.nodes_touched, self._games.nodes = agent.nodes_touched + self._games.nodes, 0
        if measure and tree is not None and agent.timesteps:
            value = tree.exploitability(agent)
            agent.curve.append(CurvePoint(agent.timesteps, agent.nodes_touched, agent.seconds, value))
            self._bar.set_postfix_str(f"exploitability {value:.3g}", refresh=False)
        self._clock = time.perf_counter()
