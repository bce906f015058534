"""The two exact engines behind one interface, and the choice between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, TypeGuard

from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import UnsupportedGameError, check_choice, check_int
from regret_envs.game import Game, buckets_may_forget, cache_of, is_built_in
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.public_tree.engine import PublicEngine
from regret_envs.policy import Policy
from regret_envs.util.jit import Array

ENGINES = ("auto", "sequence_form", "public_tree")

#: The public tree takes the pairs of hands that share a card off a float32 total. If a smaller share of the
#: ranges' weight than this is left, its scores lose the precision that is promised.
_LEAST_UNBLOCKED = 0.02


class ExactEngine(Protocol):
    """What both engines answer about fixed policies, one for each seat."""

    @property
    def num_nodes(self) -> int:
        """The size of the game's tree."""

    def returns_of(self, players: Sequence[Policy]) -> Array:
        """Each seat's expected return."""

    def values_of(self, players: Sequence[Policy]) -> tuple[Array, Array]:
        """Each seat's expected return, and what it would get by a best response."""

    def nash_conv_of(self, players: Sequence[Policy]) -> float:
        """The sum of what the seats would gain by best responses."""

    def quick_estimate(self, players: Sequence[Policy]) -> float | None:
        """An `Estimate` of the exploitability, or None if the exact figure takes no longer."""


def is_heads_up_holdem(game: Game) -> TypeGuard[HoldemGame]:
    """Whether a game is heads-up hold'em. A subclass is not, since tools for poker would ignore its rules."""
    return isinstance(game, HoldemGame) and game.num_players == 2 and is_built_in(game)


def has_public_tree(game: Game) -> bool:
    """Whether the public tree serves a game, memory aside."""
    return is_heads_up_holdem(game) and (game.spot is None or game.spot.unblocked >= _LEAST_UNBLOCKED)


def public_engine(game: Game) -> PublicEngine:
    """A game's public-tree engine, whether or not its tables would fit."""
    if not is_heads_up_holdem(game):
        raise UnsupportedGameError(
            f"The public tree is for heads-up hold'em, and not for {game}. Use engine='sequence_form'."
        )
    if not has_public_tree(game):
        raise UnsupportedGameError(
            f"Over {1 - _LEAST_UNBLOCKED:.0%} of the pairs of hands in {game} share a card, by weight, which "
            "is past the public tree's precision. Remove the blocked hands, or use engine='sequence_form'."
        )
    if "public_engine" not in cache_of(game):
        cache_of(game)["public_engine"] = PublicEngine(game)
    engine: PublicEngine = cache_of(game)["public_engine"]
    return engine


def exact_engine(
    game: Game, engine: str = "auto", max_nodes: int | None = None, *, recall_for: str | None = None
) -> Tree | PublicEngine:
    """The engine of that name. "auto" is the public tree where it serves, and else the sequence form.

    `max_nodes` limits the sequence form, and the game's `max_bytes` the public tree. `recall_for` names a job
    that refuses a game of imperfect recall.
    """
    if recall_for and buckets_may_forget(game) and game.perfect_recall is False:
        raise UnsupportedGameError(
            f"{recall_for} needs perfect recall, and the buckets of {game} forget earlier rounds. Score "
            f"agents.lift(agent) in the real game, {game.real_game}."
        )
    if check_choice("engine", engine, ENGINES) == "sequence_form" or (
        engine == "auto" and not has_public_tree(game)
    ):
        return get_tree(game, max_nodes, recall_for=recall_for)
    if max_nodes is not None:
        check_int("max_nodes", max_nodes, 1)
    public = public_engine(game)
    public.check(public.game.max_bytes)
    return public
