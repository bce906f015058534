"""The choice of a game's exact engine."""

from __future__ import annotations

from regret_envs.capability import capability
from regret_envs.engines.interface import ExactEngine
from regret_envs.engines.sequence_form import get_tree
from regret_envs.errors import UnsupportedGameError, check_choice, check_int
from regret_envs.game import Game, buckets_may_forget

ENGINES = ("auto", "sequence_form", "public_tree")


@capability
def own_engine(game: Game, required: bool = False) -> ExactEngine | None:
    """The engine that a game brings in place of the sequence form, whether or not its tree would fit.

    If it has none, that is an error only if one is `required`.
    """
    if required:
        raise UnsupportedGameError(
            f"The public tree is for heads-up hold'em, and not for {game}. Use engine='sequence_form'."
        )
    return None


def exact_engine(
    game: Game,
    engine: str = "auto",
    max_nodes: int | None = None,
    *,
    recall_for: str | None = None,
    solving: bool = False,
) -> ExactEngine:
    """The engine of that name. "auto" is the game's own if it has one, and else the sequence form.

    `max_nodes` limits the sequence form. `recall_for` names a job that refuses a game of imperfect recall.
    With `solving`, a game is refused at once if the tables of CFR would not fit.
    """
    if recall_for and buckets_may_forget(game) and game.perfect_recall is False:
        raise UnsupportedGameError(
            f"{recall_for} needs perfect recall, and the buckets of {game} forget earlier rounds. Score "
            f"agents.lift(agent) in the real game, {game.real_game}."
        )
    general = check_choice("engine", engine, ENGINES) == "sequence_form"
    if general or (own := own_engine(game, engine != "auto")) is None:
        return get_tree(game, max_nodes, recall_for=recall_for, solving=solving)
    if max_nodes is not None:
        check_int("max_nodes", max_nodes, 1)
    own.check_size()
    return own
