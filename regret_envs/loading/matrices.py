"""A game's sequence form as SciPy sparse matrices, for linear programs and first-order methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regret_envs.engines.sequence_form import walkable_tree
from regret_envs.engines.sequence_form.compiler import compile_tree
from regret_envs.engines.sequence_form.tree import Tree
from regret_envs.errors import UnsupportedGameError
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, repr=False)
class SequenceForm:
    """A two-seat game in sequence form (von Stengel 1996). Every field has one entry for each seat.

    A seat's *realisation plan* `x` has one number for each of its sequences of actions: the product of its
    probabilities along that sequence. The plans are the vectors with `x >= 0` and
    `constraints[seat] @ x == bounds[seat]`. Under plans `x` and `y`, a seat expects `x @ payoffs[seat] @ y`.
    """

    #: Matrices with a row for each sequence of seat 0 and a column for each of seat 1, weighted by chance.
    payoffs: tuple[csr_array, csr_array]
    #: Row 0 picks the empty sequence. Each later row is an information set: its actions less its parent.
    constraints: tuple[csr_array, csr_array]
    #: The right-hand sides: a 1, and then zeros.
    bounds: tuple[Array, Array]
    #: Each sequence as the text of its last information set and the name of its last action. The first is
    #: the empty sequence, `("", "")`.
    sequences: tuple[list[tuple[str, str]], list[tuple[str, str]]]
    #: The text of the information set of each row of `constraints`. The first is "".
    information_states: tuple[list[str], list[str]]

    def __repr__(self) -> str:
        return "<SequenceForm: {:,} by {:,} sequences>".format(*self.payoffs[0].shape)


def sequence_form(game: GameLike, *, max_nodes: int | None = None) -> SequenceForm:
    """The payoff and constraint matrices of a two-seat game.

    Args:
        game: The game, or its spec.
        max_nodes: The largest tree to compile. By default, the game's own limit.

    Returns:
        The matrices, with names for their rows and columns.

    Raises:
        RegretError: If the game is too large, lacks perfect recall, or has not exactly two seats.

    Example:
        >>> import regret_envs
        >>> form = regret_envs.sequence_form("kuhn")
        >>> form.payoffs[0].shape, form.constraints[0].shape
        ((13, 13), (7, 13))
    """
    from scipy.sparse import csr_array

    game = load_game(game)
    if game.num_players != 2:
        raise UnsupportedGameError(
            f"Payoffs are a matrix only in a game of two seats, and {game} has {game.num_players}."
        )
    tree = walkable_tree(game, max_nodes, recall_for="The sequence form")
    if tree.lines:
        tree = compile_tree(game, lambda nodes: None)
    # Sequences are numbered in the order of play here, and not in the order that suits the kernels.
    place, constraints, names, texts = np.zeros(tree.num_sequences, np.int64), [], [], []
    for seat in range(2):
        infosets = np.arange(len(tree.keys))[tree.infosets_of(seat)]
        infosets = infosets[np.argsort(tree.discovery[infosets])]
        starts, sequences = tree.sequences_at(infosets)
        place[sequences] = np.arange(1, len(sequences) + 1)
        rows = np.arange(1, len(infosets) + 1)
        entries = np.concatenate((np.ones(len(sequences) + 1), -np.ones(len(rows))))
        row = np.concatenate(([0], rows.repeat(np.diff(starts)), rows))
        column = np.concatenate(([0], place[sequences], place[tree.treeplex.parents[infosets]]))
        constraints.append(csr_array((entries, (row, column)), (len(rows) + 1, len(sequences) + 1)))
        text = {i: game.information_state(tree.states[i], seat) for i in infosets.tolist()}
        moves = zip(tree.owner[sequences].tolist(), tree.action[sequences].tolist(), strict=True)
        names.append([("", ""), *((text[i], game.action_name(tree.states[i], a)) for i, a in moves)])
        texts.append(["", *text.values()])
    payoffs = []
    for seat in range(2):
        values, own, other = _payoff_entries(tree, seat)
        cells = (place[other], place[own]) if seat else (place[own], place[other])
        payoffs.append(csr_array((values, cells), (len(names[0]), len(names[1]))))
        payoffs[-1].eliminate_zeros()
    first, second = (np.eye(1, len(text))[0] for text in texts)
    return SequenceForm(
        (payoffs[0], payoffs[1]),
        (constraints[0], constraints[1]),
        (first, second),
        (names[0], names[1]),
        (texts[0], texts[1]),
    )


def _payoff_entries(tree: Tree, seat: int) -> tuple[Array, Array, Array]:
    """A seat's payoffs, each with its own sequence and the other seat's. Repeated pairs add up."""
    sparse, blocks = tree.payoffs
    if not blocks.rows.shape[1]:
        own = tree.sequences_of(seat)
        starts = sparse.starts[own.start : own.stop + 1].astype(np.int64)
        entries = slice(starts[0], starts[-1])
        return (
            sparse.values[entries],
            np.arange(own.start, own.stop).repeat(np.diff(starts)),
            sparse.others[entries, 0],
        )
    count, _, hands, _ = blocks.patterns[seat].shape
    dense = blocks.patterns[seat].transpose(0, 1, 3, 2).reshape(count, -1, hands)[:, :hands]
    values = dense[blocks.pattern[seat]] * blocks.scale[seat][:, None, None]
    block, row, column = values.nonzero()
    return values[block, row, column], blocks.rows[seat][block, row], blocks.columns[seat][block, column]
