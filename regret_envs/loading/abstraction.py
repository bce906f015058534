"""`abstract`: a smaller game that stands for a large one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regret_envs.abstraction.building import assemble
from regret_envs.abstraction.cards import CardBuckets, card_buckets_for
from regret_envs.abstraction.clustering import FEATURES
from regret_envs.abstraction.sizes import Sizes, as_written, check_sizes
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int
from regret_envs.game import Game, require_branching
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.jit import Array

MAX_BUCKETS = 10_000


def abstract(
    game: GameLike,
    *,
    sizes: Sizes | None = None,
    raise_sizes: Sizes | None = None,
    actions: Callable[[dict[str, Array]], Any] | None = None,
    buckets: int | Sequence[int | None] | Callable[[dict[str, Array]], Any] | None = None,
    cluster_by: str = "distribution",
    seed: int = 0,
    progress: bool | None = None,
) -> Game:
    """A smaller game, with fewer actions, fewer information sets, or both.

    Deals and payoffs stay real. The result serves wherever a game does, and its `real_game` is the original.
    `agents.lift` carries its agents back.

    Args:
        game: The real game, or its spec.
        sizes: In `holdem` and `poker`, the bets to keep, as fractions of the pot such as 0.5 or "50%".
            Hold'em also takes a dict of them by round, and keeps all-in.
        raise_sizes: The sizes once someone has bet. By default, the same.
        actions: For any game, a function from an observation to the actions to keep there: a list of numbers
            or names, or a boolean mask. An observation is a dict with "observation" and "action_mask".
        buckets: In the card games, how many kinds of hand a seat tells apart in a round: one number, or one
            for each round, where None keeps the real cards. A seat then knows the betting and its present
            bucket, and forgets its earlier ones. For any game, a function from an observation to a label: a
            number, text, or a tuple of those. A seat then knows nothing but the label.
        cluster_by: "distribution" groups hands by all that their equity may become, so that a draw and a weak
            pair fall apart. "equity" groups them by its mean.
        seed: Fixes the clustering.
        progress: Show a progress bar while buckets are built. By default, if stderr is a terminal.

    Returns:
        The abstract game.

    Raises:
        RegretError: If an option does not suit the game, `actions` leaves no legal action, or `buckets`
            merges information sets whose actions differ.

    Example:
        >>> import agents, evaluation, regret_envs
        >>> small = regret_envs.abstract("leduc(ranks=13)", buckets=6)
        >>> blueprint = agents.lift(agents.CFRAgent(small).learn(200))
        >>> evaluation.exploitability("leduc(ranks=13)", blueprint) < 0.3
        True
    """
    real, seed = load_game(game), check_int("seed", seed, 0)
    features = FEATURES[check_choice("cluster_by", cluster_by, FEATURES)]
    require_branching(real, "An abstraction")
    if real.real_game is not None:
        raise InputError(
            f"{real} is an abstraction already. Abstract {real.real_game}, with all the options at once."
        )
    if sizes is None and actions is None and buckets is None:
        raise InputError("Say what to shrink: give sizes or actions, buckets, or both.")
    if (sizes is not None and actions is not None) or (sizes is None and raise_sizes is not None):
        raise InputError("Choose the actions in one way: by sizes, with any raise_sizes, or by actions.")
    if actions is not None and not callable(actions):
        raise InputTypeError(
            f"actions must be a function from an observation to the actions to keep, not {actions!r}."
        )
    given = {"sizes": sizes, "raise_sizes": raise_sizes}
    checked = {name: None if some is None else check_sizes(name, some) for name, some in given.items()}
    options = {name: as_written(some) for name, some in checked.items()}
    both, merged = None if sizes is None else tuple(checked.values()), buckets
    if buckets is not None and not callable(buckets):
        merged = cards = card_buckets_for(real)  # type: ignore[assignment]
        counts = bucket_counts(buckets, cards)
        _build(cards, counts, features, seed, sys.stderr.isatty() if progress is None else progress)
        options["buckets"] = counts[0] if len(set(counts)) == 1 and counts[0] else tuple(counts)
        options |= {"cluster_by": None if cluster_by == "distribution" else cluster_by, "seed": seed or None}
    written = "".join(
        f",{name}={value!r}".replace(" ", "") for name, value in options.items() if value is not None
    )
    spec = f"abstract({real.spec!r}{written})" if real.spec and not (actions or callable(buckets)) else None
    return assemble(real, both, actions, merged, spec)  # type: ignore[arg-type]


def bucket_counts(buckets: Any, cards: CardBuckets) -> list[int | None]:
    """The number of buckets in each round that is played."""
    rounds = len(cards.rounds)
    given = list(buckets) if isinstance(buckets, list | tuple | np.ndarray) else [buckets] * rounds
    if len(given) != rounds:
        raise InputError(
            f"buckets must be one number, or one for each of the game's {rounds} rounds, not {buckets!r}."
        )
    return [None if count is None else check_int("buckets", count, 1, MAX_BUCKETS) for count in given]


def _build(
    cards: CardBuckets, counts: Sequence[int | None], features: int, seed: int, progress: bool
) -> None:
    from tqdm import tqdm

    # The last round goes first, since the others are made from its equities.
    rounds = list(zip(cards.rounds, counts, strict=True))[::-1]
    for round_, count in tqdm(rounds, "Building buckets", unit=" rounds", leave=False, disable=not progress):
        if count is not None:
            cards.tables[round_] = cards.build(round_, count, features, np.random.default_rng([seed, round_]))
