"""Regret matching as an agent of a matrix game, online or in self-play."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.agent import Agent
from agents.core.learner import Learner, locked, within_learn
from agents.core.storage import checked_array
from agents.matrix import kernel
from agents.matrix.matcher import RegretMatcher
from agents.matrix.rounds import MixAgent, by_seat, matrix_of, padded, payoffs_against, read_round
from regret_envs.errors import InputError, check_bool, check_choice, check_int, check_real
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.loading.spec import GameLike
from regret_envs.policy import plays_like
from regret_envs.util.jit import Array


class RegretMatchingAgent(Learner):
    """Regret matching in a matrix game, with one `RegretMatcher` for each seat.

    It learns from every round that `observe` tells it of, and by self-play in `learn`. It plays its current
    strategy. `freeze` gives the average strategy, which is the one that converges.

    Args:
        game: A matrix game, or its spec.
        variant: "plain", "plus", "discounted" or "predictive", or the name of any variant of CFR.
        feedback: With "full" it looks up what each move would have earned. With "bandit" it uses only its
            own move and reward.
        track_joint: Record the joint play of `learn` in `joint`. The seats then update all at once.
        alpha: Replaces the variant's discount of positive regret.
        beta: Replaces its discount of negative regret.
        gamma: Replaces its discount of the average strategy.
        seed: Fixes the draws of bandit self-play.

    Raises:
        RegretError: If the game has no payoff table.
    """

    adaptive = True
    game: MatrixGame

    def __init__(
        self,
        game: GameLike,
        *,
        variant: str = "plain",
        feedback: str = "full",
        track_joint: bool = False,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(matrix_of(game, self))
        track_joint = check_bool("track_joint", track_joint)
        self.feedback = check_choice("feedback", feedback, ("full", "bandit"))
        self.variant, self._seed = variant, check_int("seed", seed, 0, 2**63 - 1)
        given = {"alpha": alpha, "beta": beta, "gamma": gamma}
        #: Each seat's learner, with its `regrets`, `strategy` and `average_strategy`.
        self.matchers = [RegretMatcher(n, variant=variant, **given) for n in self.game.payoffs.shape[1:]]
        self._mean_rewards = np.zeros(self.game.num_players)
        self._joint = np.zeros(self.game.payoffs[0].size if track_joint else 0)

    @property
    def joint(self) -> Array:
        """How often self-play has chosen each cell of the table, weighted like the average strategy."""
        if not self._joint.any():
            raise InputError(
                "No joint play is recorded. Make the agent with track_joint=True, and call learn."
            )
        return self._joint.reshape(self.game.payoffs.shape[1:]) / float(self._joint.sum())

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return by_seat(self.game, tensors, self._playing)

    @locked
    def observe(self, observation: Any, reward: float, done: bool) -> None:
        seat, moves = read_round(self.game, observation)
        if not (type(reward) is float and abs(reward) <= MAX_PAYOFF):
            reward = check_real("reward", reward, -MAX_PAYOFF, MAX_PAYOFF)
        if moves is None or not self.adaptive:
            return
        matcher = self.matchers[seat]
        matcher.updates += 1
        learner = (matcher._rule, matcher.updates, matcher._state)
        if self.feedback == "full":
            kernel.update(*learner, payoffs_against(self.game, seat, moves), -1)
        else:
            if matcher.updates == 1:
                self._mean_rewards[seat] = reward
            surprise = reward - float(self._mean_rewards[seat])
            kernel.bandit_update(*learner, matcher.num_actions, moves[seat], surprise)
            self._mean_rewards[seat] += surprise / matcher.updates

    @locked
    def reset(self) -> None:
        """Forget everything, self-play included."""
        if not self.adaptive:
            return
        for matcher in self.matchers:
            matcher.reset()
        self._mean_rewards[:] = self._joint[:] = 0
        Learner.__init__(self, self.game)

    @locked
    def freeze(self) -> Agent:
        """Each seat's average strategy, as a fixed policy.

        Returns:
            An agent whose `mixes` are those strategies. A subclass that plays otherwise is copied.
        """
        if not plays_like(self, RegretMatchingAgent):
            return super().freeze()
        return MixAgent(self.game, [matcher.average_strategy for matcher in self.matchers])

    def _playing(self, seat: int) -> Array:
        matcher = self.matchers[seat]
        if self.feedback == "full":
            return matcher.strategy
        return kernel.exploring(matcher._state, matcher.num_actions, matcher.updates + 1)

    def _table(self) -> kernel.Table:
        game = self.game
        opposed = game.num_players == 2 and game.payoff_sum is not None
        return kernel.Table(
            game.payoffs.reshape(game.num_players, -1), np.array(game.payoffs.shape[1:]), opposed
        )

    def measure(self) -> float:
        """The exploitability of the average strategy, which needs only the payoff table.

        Returns:
            The figure for one round times the rounds, since mixes that ignore the past are exploited alike
            in each.
        """
        if not plays_like(self, RegretMatchingAgent):
            return super().measure()
        table, mixes = self._table(), padded(self.game, [m.average_strategy for m in self.matchers])
        values = [kernel.move_values(table, mixes, seat) for seat in range(len(mixes))]
        gains = [float(own.max() - own @ mix[: len(own)]) for own, mix in zip(values, mixes, strict=True)]
        return max(0.0, self.game.rounds * sum(gains) / len(gains))

    @within_learn
    def step(self) -> int:
        return self._iterate(1)

    @within_learn
    def step_many(self, count: int) -> tuple[int, int]:
        return count, self._iterate(count)

    def _iterate(self, count: int) -> int:
        learners = self._learners()
        shared = (self.matchers[0]._rule, self._table(), learners, self.iterations, count)
        if self.feedback == "full":
            kernel.self_play(*shared)
        else:
            kernel.bandit_self_play(*shared, self._seed)
        self._adopt(learners)
        # Either each seat reads every cell, or one round is played.
        return count * (self.game.payoffs.size if self.feedback == "full" else self.game.num_players + 1)

    def _learners(self) -> kernel.Learners:
        states = np.stack([padded(self.game, list(matcher._state)) for matcher in self.matchers])
        updates = np.array([matcher.updates for matcher in self.matchers], np.int64)
        return kernel.Learners(states, updates, self._mean_rewards, self._joint)

    def _adopt(self, learners: kernel.Learners) -> None:
        states, updates, self._mean_rewards, self._joint = learners
        for matcher, state, count in zip(self.matchers, states, updates, strict=True):
            matcher._state = state[:, : matcher.num_actions].copy()
            matcher.updates = check_int("updates", count, 0)

    def state_dict(self) -> dict[str, Any]:
        return self._learners()._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        blank = self._learners()._asdict()
        self._adopt(kernel.Learners(*(checked_array(state, n, a.dtype, *a.shape) for n, a in blank.items())))
