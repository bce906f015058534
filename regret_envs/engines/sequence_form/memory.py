"""The memory that a game's sequence form needs, estimated before anything is allocated."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form.size import (
    MOST_NODES,
    SAMPLE_INSTEAD,
    Size,
    check_size,
    children,
    estimate_size,
    too_large,
)
from regret_envs.errors import TooLargeError, check_int
from regret_envs.game import Game
from regret_envs.state import TERMINAL
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys
from regret_envs.util.machine import physical_memory, size_text

#: With fewer private hands than this, a sparse matrix is as fast as dense blocks.
MIN_BLOCK_HANDS = 5
#: The most memory for a factored game's stored lists. Longer ones are made again at every pass.
STORE_BYTES = 1 << 30

#: Above so many nodes a game is factored if it can be: one of objects, and one of rows.
_FACTORED_NODES = 100_000, 3_000_000
#: A build of more nodes shows a bar once it has taken some seconds, unless stderr goes to a file.
_LONG_BUILD = 1_000_000
#: The bytes of one node that is an information set to itself, beside its state.
_DEAREST_NODE = 200
#: CFR's five tables and a copy of its average, less those that a score needs anyway.
_SOLVE_BYTES = 40


def has_blocks(game: Game) -> bool:
    """Whether a game's payoffs are dense blocks over the hands that it declares."""
    return game.num_players == 2 and game.num_hands >= MIN_BLOCK_HANDS


def can_factor(game: Game) -> bool:
    """Whether a game of two seats and perfect recall says what its seats only remember."""
    if game.num_players != 2 or game.perfect_recall is False:
        return False
    start = game.initial_batch(1)
    return game.player(start)[0] != TERMINAL and game.without_memory(start) is not None


def table_bytes(game: Game, infosets: float, sequences: float) -> float:
    """What so many information sets and sequences take, at the peak of a build or of a score."""
    start = game.initial_batch(1)
    return infosets * (60 + (300 if start.dtype == object else start.nbytes)) + sequences * 26


@dataclass(frozen=True)
class Needs:
    """What exact work on a game would take. Where the figures are not `complete`, they are lower bounds."""

    size: Size
    factored: bool
    infosets: float
    score: float
    solve: float
    complete: bool

    def text(self, amount: float) -> str:
        """One of the amounts, for people."""
        return f"{'about' if self.complete else 'more than'} {size_text(amount)}"


def needs_of(game: Game, size: Size | None = None) -> Needs:
    """Estimate the memory. It takes up to a second or two."""
    size = size or estimate_size(game, stop_above=1e15)
    factored = _is_factored(game, size)
    payoffs = min(STORE_BYTES, 30 * size.nodes) if factored else _node_bytes(game) * size.nodes
    infosets, sequences, most = 0.0, 0.0, 1000.0 * game.max_bytes
    complete = size.complete and payoffs < most
    for seat in range(game.num_players if payoffs < most else 0):
        sets, moves, whole = _count_tables(game, seat, most / 30)
        infosets, sequences, complete = infosets + sets, sequences + moves, complete and whole
    score = payoffs + table_bytes(game, infosets, sequences)
    return Needs(size, factored, infosets, score, score + _SOLVE_BYTES * sequences, complete)


def _is_factored(game: Game, size: Size) -> bool:
    if size.nodes <= min(_FACTORED_NODES) or not can_factor(game):
        return False
    return size.nodes > _FACTORED_NODES[int(game.initial_batch(1).dtype != object)]


def _node_bytes(game: Game) -> int:
    return 4 if has_blocks(game) else 2 * game.num_players * (game.num_players + 4)


def _count_tables(game: Game, seat: int, stop_above: float) -> tuple[float, float, bool]:
    """About how many information sets and sequences a seat has, and whether the count was finished.

    It is stochastic enumeration of the seat's own tree: a few sequences stand for each level, and each
    carries a sample of the states that it may be in, from which the sets that follow it are counted.
    """
    rng, states, weights = np.random.default_rng(0), game.initial_batch(1), np.ones(1)
    width = 1024 if states.dtype == object else 4 * batch_rows(game)
    infosets = sequences = 0.0
    while sequences <= stop_above:
        states, weights = _next_decisions(game, states, weights, seat, width, rng)
        if not len(states):
            return infosets, sequences, True
        masks = game.legal_mask(states)
        keys = observation_keys(game.observe(states, np.full(len(states), seat, np.int32)), masks)
        _, firsts, sets, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        owners, actions = masks[firsts].nonzero()
        weights, options = weights[firsts], np.bincount(owners)
        infosets, sequences = infosets + weights.sum(), sequences + weights[owners].sum()
        # Sets with many actions tend to have far the most below them, so they are drawn more often.
        count = max(4.0, width / (2 * options.mean() * sizes.mean()))
        shares = (weights * options**3.0)[owners]
        odds = np.minimum(1, count * shares / shares.sum()) if len(owners) > count else np.ones(len(owners))
        order = rng.permutation(len(owners))
        kept = order[np.diff((odds[order].cumsum() + (start := rng.random())) // 1, prepend=start // 1) > 0]
        members = np.split(np.argsort(sets, kind="stable"), sizes.cumsum())
        rows = [members[owner][: max(1, width // len(kept))] for owner in owners[kept]]
        states, kept = states[np.concatenate(rows)], kept.repeat(list(map(len, rows)))
        weights = weights[owners[kept]] / odds[kept]
        game.apply(states, actions[kept].astype(np.int32))
    return infosets, sequences, False


def _next_decisions(
    game: Game, states: Array, weights: Array, seat: int, width: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A sample of the states in which the seat moves next, each with the weight of its ancestor."""
    found = [(states[:0], weights[:0])]
    while len(states):
        own = game.player(states) == seat
        found.append((states[own], weights[own]))
        rows, actions = children(game, states := states[~own])
        kept = rng.choice(len(rows), min(len(rows), width), replace=False, shuffle=False)
        states, weights = states[rows[kept]], weights[~own][rows[kept]]
        game.apply(states, actions[kept])
    states, weights = map(np.concatenate, zip(*found, strict=True))
    kept = rng.permutation(len(states))[: 2 * width]
    return states[kept], weights[kept]


class Allowance:
    """What a build may use. Making one refuses a game that does not fit, and entering it shows progress.

    Args:
        game: The game.
        max_nodes: A cap on the tree. A tree within it may need more than the game's `max_bytes`.
        solving: Whether CFR's tables must fit too.
    """

    def __init__(self, game: Game, max_nodes: int | None, solving: bool = False) -> None:
        self._game, self._max_nodes, self._spent, self.nodes = game, max_nodes, 0.0, 0
        self._limit = limit_of(game, max_nodes)
        size = estimate_size(game, stop_above=1000 * min(max_nodes or math.inf, 1e12))
        self.factored, self._expected = _is_factored(game, size), size.nodes
        self._bar: Any = None
        check_size(game, size, max_nodes or math.inf)
        if size.nodes * (_DEAREST_NODE + table_bytes(game, 1, 0)) > self._limit:
            needs = needs_of(game, size)
            amount = needs.solve if solving else needs.score
            if amount > self._limit or not needs.complete:
                raise out_of_memory(
                    game, f"has {size} nodes, and needs {needs.text(amount)}", amount, max_nodes
                )
        if not self.factored:
            check_size(game, size, MOST_NODES)

    def __enter__(self) -> Self:
        if self._expected > _LONG_BUILD:
            from tqdm import tqdm

            layout = "{l_bar}{bar}| [{elapsed}<{remaining}]"
            self._bar = tqdm(
                desc=f"Compiling {self._game}",
                total=1.0,
                bar_format=layout,
                delay=3,
                leave=False,
                disable=None,
            )
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def spend(self, amount: float) -> None:
        """Note more memory, and stop a build whose estimate was far too low."""
        self._spent += amount
        if self._spent > 1.5 * self._limit:
            needs = f"needs more than {size_text(self._spent)}"
            raise out_of_memory(self._game, needs, self._spent, self._max_nodes)

    def count(self, nodes: int) -> None:
        """Note how many nodes have been met, and stop at the cap."""
        if not self.factored:
            self.spend((nodes - self.nodes) * _node_bytes(self._game))
        self.nodes, cap = nodes, node_cap(self._max_nodes, self.factored)
        if self._bar is not None:
            self._bar.update(min(nodes / self._expected, 0.99) - self._bar.n)
        if nodes > cap:
            raise too_large(self._game, Size(cap, exact=False, complete=False), cap)


def check_room_to_solve(game: Game, infosets: int, sequences: int, max_nodes: int | None) -> None:
    """Refuse CFR on a compiled tree beside which its tables do not fit."""
    amount = table_bytes(game, infosets, sequences) + _SOLVE_BYTES * sequences
    if amount > limit_of(game, max_nodes):
        raise out_of_memory(game, f"needs about {size_text(amount)}", amount, max_nodes)


def node_cap(max_nodes: int | None, factored: bool) -> float:
    """The most nodes that a tree may have."""
    return min(max_nodes or math.inf, math.inf if factored else MOST_NODES)


def limit_of(game: Game, max_nodes: int | None) -> float:
    """The bytes that exact work may take."""
    own = check_int("max_bytes", game.max_bytes, 1) if max_nodes is None else math.inf
    return min(own, physical_memory())


def out_of_memory(game: Game, needs: str, amount: float, max_nodes: int | None) -> TooLargeError:
    """The error for a game that does not fit."""
    if amount > physical_memory():
        advice = f"this machine has {size_text(physical_memory())}. Use a smaller game"
    else:
        limit = size_text(limit_of(game, max_nodes))
        advice = f"the limit is {limit}. Raise game.max_bytes (--max-bytes) if memory allows"
    return TooLargeError(f"{game} {needs} of memory for this exact work, and {advice}, or {SAMPLE_INSTEAD}")
