"""`lift`: an agent of a small game, playing the real one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from agents.core import nesting
from agents.core.agent import Agent, Saveable
from agents.core.learner import Learner
from agents.search.shadowing import ActionTranslator
from agents.search.sizes import SizeTranslator
from regret_envs.abstraction.actions import ChosenActions
from regret_envs.abstraction.betting import betting_of
from regret_envs.abstraction.buckets import BucketedGame, WithRealCards
from regret_envs.errors import InputError
from regret_envs.game import Game, accepts_agents_of
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import (
    Policy,
    ask_observed,
    check_seated,
    frozen,
    held_strategy,
    holds_strategy,
    require_fixed,
)
from regret_envs.util.jit import Array


def lift(agent: Policy, game: GameLike | None = None) -> Agent:
    """An agent of an abstraction, as a fixed policy for the real game.

    It puts its cards in their bucket. In a betting game it takes an opponent's size that it does not know for
    one of its two nearest, by the pseudo-harmonic rule, and bets its own fractions of the real pot. In any
    other game it takes an unknown action for the nearest in number.

    Args:
        agent: A fixed policy. A learner is copied, so that later learning does not change the result.
        game: The game to play. By default, the one that was abstracted. An agent of `holdem` or `poker`,
            abstracted or not, can also be lifted to the same game with other bet sizes.

    Returns:
        An agent for that game, which can be scored exactly wherever that game can, and saved.

    Raises:
        RegretError: If the agent adapts, or the two games differ in more than their actions and buckets.

    Example:
        >>> import agents
        >>> agents.lift(agents.CFRAgent("poker(sizes=3)").learn(100), "poker")
        <LiftedAgent for poker, from poker(sizes=3)>
    """
    small = getattr(agent, "game", None)
    if not isinstance(small, Game):
        raise InputError(
            f"Only an agent of one game can be lifted, and {agent!r} has none. Make it with game=."
        )
    check_seated(small, agent)
    require_fixed(agent, "lift")
    if game is None and small.real_game is None:
        raise InputError(f"{small} is not an abstraction, so say which game to play: lift(agent, game).")
    real = load_game(small.real_game if game is None else game)  # type: ignore[arg-type]
    if own_way := getattr(type(agent), "_lifted_to", None):
        lifted: Agent = own_way(agent, real)
        return lifted
    return LiftedAgent(real, frozen(agent) if isinstance(agent, Learner) else agent)


class LiftedAgent(Saveable):
    """What `lift` returns."""

    game: Game

    def __init__(self, game: Game, agent: Any) -> None:
        self.game, self.agent, self.seat = game, agent, getattr(agent, "seat", None)
        self._policy = WithRealCards(agent.game, agent) if isinstance(agent.game, BucketedGame) else agent
        #: The agent's game, with real cards.
        self.small: Game = self._policy.game
        self.translator = _translator(game, self.small, self._policy)

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        if self.translator is None:
            return ask_observed(self.small, self._policy, tensors, masks, None)
        return self.translator.probs(tensors, masks)

    def _held_strategy(self, engine: object) -> Any:
        return held_strategy(self._policy, engine) if self.translator is None else None

    def saved_options(self) -> dict[str, Any]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        return nesting.pack(self.agent)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_saved(self.game, {}, state)))

    @classmethod
    def from_saved(cls, game: Any, options: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        return cls(game, nesting.unpack(state, game))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self.game}, from {self.agent.game}>"


holds_strategy(LiftedAgent, LiftedAgent._held_strategy)


def _translator(real: Game, small: Game, policy: Policy) -> SizeTranslator | ActionTranslator | None:
    if accepts_agents_of(real, small):
        return None
    by_cards = isinstance(small, ChosenActions) and not small.is_public
    if isinstance(small, ChosenActions) and by_cards and accepts_agents_of(real, small.inner):
        return ActionTranslator(small, policy)
    large = None if isinstance(real, BucketedGame | ChosenActions) else betting_of(real)
    few = betting_of(small)
    if large and few and not by_cards and large.apart_from_sizes == few.apart_from_sizes:
        return SizeTranslator(large, few, policy)
    raise InputError(
        f"An agent of {small} cannot be lifted to {real}. It plays the game that was abstracted, or in "
        f"holdem and poker one that differs only in its bet sizes and its number of raises."
    )
