"""An agent that solves the rest of the game again, where play arrives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from agents.core import nesting
from agents.core.agent import Saveable
from agents.core.learner import Learner
from agents.search.listed_subgames import ListedSubgames
from agents.search.poker_subgames import PokerSubgames
from agents.search.resolver import Resolver
from agents.search.subgames import Settings, Subgames
from regret_envs.abstraction.betting import betting_of
from regret_envs.capability import capability
from regret_envs.errors import InputError, UnsupportedGameError, check_bool, check_choice, check_int
from regret_envs.game import Game, buckets_may_forget, require_branching
from regret_envs.games.poker import Leduc, Poker
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, check_seated, frozen, require_fixed
from regret_envs.util.jit import Array

DEFAULT_ITERATIONS, DEFAULT_MAX_BYTES = 200, 1 << 30


class ResolvingAgent(Saveable):
    """Plays a blueprint, and solves the rest of the game again once a subgame begins.

    Safe re-solving (Burch et al. 2014; Brown and Sandholm 2017) aims to concede no hand of the opponent more
    than the blueprint did. CFR's solution is not exact, so a best response checks it. The agent plays it if
    what it concedes beyond the blueprint is at most a fifth of what it gains, and otherwise plays the
    blueprint. So exploitability can rise, by no more than is conceded. The agent is a fixed policy, so exact
    tools score it.

    With neither `from_round` nor `after_moves`, it re-solves the last round of a poker game, and the second
    of any other. In a game of one round it does so after the first move, or only after an unknown action if
    the blueprint lacks some.

    Args:
        game: A two-player zero-sum game with perfect recall, or its spec.
        blueprint: Any fixed policy for both seats. A learner is copied.
        from_round: Re-solve at the start of this round, counted from 1. Hold'em also takes "flop", "turn" and
            "river". A round that is too large is left to the blueprint, and the next is tried.
        after_moves: Re-solve once the seats have made this many moves.
        off_tree: If `lift` made the blueprint, re-solve after an action that it lacks. In hold'em this begins
            at `from_round`.
        safe: False trusts that the opponent has kept to the blueprint. That often does better, but can do
            harm.
        iterations: Of CFR, in each subgame.
        max_bytes: The memory for solved subgames. The blueprint plays one that is larger than this by itself,
            with one warning.

    Raises:
        RegretError: If the game is not of that kind, or the blueprint adapts or is for another game.

    Example:
        >>> import agents, evaluation
        >>> rough = agents.CFRAgent("leduc").learn(5)
        >>> refined = agents.ResolvingAgent("leduc", rough)
        >>> evaluation.exploitability("leduc", refined) < evaluation.exploitability("leduc", rough)
        True
    """

    game: Game
    #: The policy that it refines.
    blueprint: Policy
    #: Whether the opponent's values against the blueprint are only estimates, which voids the guarantee. They
    #: are in hold'em with `bets="any"`, if the blueprint was lifted from a few sizes.
    uses_estimates: bool

    def __init__(
        self,
        game: GameLike,
        blueprint: Policy,
        *,
        from_round: int | str | None = None,
        after_moves: int | None = None,
        off_tree: bool = True,
        safe: bool = True,
        iterations: int = DEFAULT_ITERATIONS,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        game = self.game = load_game(game)
        require_branching(game, "Re-solving")
        if (
            game.num_players != 2
            or game.payoff_sum is None
            or game.perfect_recall is False
            or buckets_may_forget(game)
        ):
            raise UnsupportedGameError(
                f"Re-solving is for two-player zero-sum games with perfect recall, and {game} is not one."
            )
        for seat in range(2):
            check_seated(game, blueprint, seat)
        require_fixed(blueprint, "Re-solving")
        self.blueprint = frozen(blueprint) if isinstance(blueprint, Learner) else blueprint
        settings = self._settings = Settings(
            check_round(game, from_round),
            None if after_moves is None else check_int("after_moves", after_moves, 1),
            check_bool("off_tree", off_tree),
            check_bool("safe", safe),
            check_int("iterations", iterations, 1, 10**7),
            check_int("max_bytes", max_bytes, 1),
        )
        self._resolver = Resolver(subgames_of(game)(game, self.blueprint, settings))
        self.uses_estimates = self._resolver.subgames.uses_estimates

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self._resolver.probs(tensors, masks)

    def saved_options(self) -> dict[str, Any]:
        return self._settings._asdict()

    def state_dict(self) -> dict[str, Any]:
        """Solved subgames are not kept, since they come out the same again."""
        return nesting.pack(self.blueprint)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_saved(self.game, self.saved_options(), state)))

    @classmethod
    def from_saved(cls, game: Any, options: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        return cls(game, nesting.unpack(state, game), **options)

    def __repr__(self) -> str:
        form = "safe" if self._settings.safe else "unsafe"
        if self.uses_estimates and form == "safe":
            form += " only as far as its estimates of the opponent's values hold"
        return f"<{type(self).__name__} for {self.game}, {form}>"


@capability
def subgames_of(game: Game) -> type[Subgames]:
    """How a game's subgames are found. A game whose public states need no walk offers its own way."""
    return ListedSubgames


@subgames_of.of(Leduc, Poker)
def _(game: Game) -> type[Subgames]:
    return PokerSubgames


def check_round(game: Game, given: int | str | None) -> int | None:
    """The number of a round that is not the game's first."""
    if given is None:
        return None
    number, rounds, betting = given, subgames_of(game).rounds(game), betting_of(game)
    if isinstance(given, str) and betting and betting.round_names:
        number = 1 + betting.round_names.index(check_choice("from_round", given.lower(), betting.round_names))
    number = check_int("from_round", number, 1)
    if number == 1 or (rounds and number not in rounds[1:]):
        later = f" Those of {game} are: {', '.join(map(str, rounds[1:])) or 'none'}." if rounds else ""
        raise InputError(
            f"from_round must be a round after the first, counted from 1, and not {given!r}.{later}"
        )
    return number
