"""Walks a game once, in chunks of bounded size, and gathers its information sets and leaves."""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np

from regret_envs.engines.playout import batch_rows, no_legal_action
from regret_envs.engines.sequence_form.layout import lay_out
from regret_envs.engines.sequence_form.leaves import BlockLeaves, SparseLeaves
from regret_envs.engines.sequence_form.size import MOST_NODES, Size, check_tree_size, too_large
from regret_envs.engines.sequence_form.tree import Tree
from regret_envs.errors import UnsupportedGameError, check_int
from regret_envs.game import CHANCE, TERMINAL, Game, cache_of, provable_identity, require_branching
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex, first_of_new, mix, mix_array, observation_keys

#: With fewer private hands than this, a sparse matrix is as fast as dense blocks.
MIN_BLOCK_HANDS = 5

_compiled: weakref.WeakValueDictionary[str, Tree] = weakref.WeakValueDictionary()


def get_tree(game: Game, max_nodes: int | None = None, *, recall_for: str | None = None) -> Tree:
    """The game's tree, compiled at most once while the game lives.

    `recall_for` names a job that refuses a game of imperfect recall.
    """
    require_branching(game, recall_for or "An exact result")
    limit = check_int("max_nodes", game.max_nodes if max_nodes is None else max_nodes, 1, MOST_NODES)
    tree = compiled_tree(game)
    if tree is None:
        if recall_for and game.perfect_recall is False:
            tree = _small_tree_that_forgets(game, recall_for, limit)
        else:
            tree = compile_tree(game, limit)
        if key := _sharing_key(game):
            _compiled[key] = tree
    elif max_nodes is not None and tree.num_nodes > limit:
        raise too_large(game, Size(tree.num_nodes, exact=True), limit)
    game._tree = cache_of(game)["tree"] = tree
    if recall_for and tree.imperfect_recall_at is not None:
        raise _imperfect_recall(game, recall_for, f", at {tree.describe(tree.imperfect_recall_at)}")
    return tree


def compiled_tree(game: Game) -> Tree | None:
    """The game's tree if it is compiled already, for this game or for one that is provably the same."""
    tree: Tree | None = cache_of(game).get("tree")
    if tree is None and game.branchable and (key := _sharing_key(game)):
        return _compiled.get(key)
    return tree


def _sharing_key(game: Game) -> str | None:
    """A tree holds states, and two equal games of Python objects may write their states differently."""
    identity = provable_identity(game)
    return None if game.initial_batch(1).dtype == object else identity


def _small_tree_that_forgets(game: Game, job: str, limit: int) -> Tree:
    """The tree of a game that declares imperfect recall, if it is quick to find the set at fault."""
    try:
        check_tree_size(game, min(limit, 1_000_000))
    except ValueError:
        raise _imperfect_recall(game, job, "") from None
    return compile_tree(game, limit)


def _imperfect_recall(game: Game, job: str, where: str) -> UnsupportedGameError:
    return UnsupportedGameError(
        f"{job} needs perfect recall, but recall in {game} is imperfect: a player forgets what it saw or "
        f"did{where}. The game still plays as an environment and in matches."
    )


def compile_tree(game: Game, max_nodes: int) -> Tree:
    check_tree_size(game, max_nodes)
    infosets = _Infosets(game)
    blocks = game.num_players == 2 and game.num_hands >= MIN_BLOCK_HANDS
    leaves = BlockLeaves(game) if blocks else SparseLeaves(game)
    step, nodes = batch_rows(game), 0
    stack: list[tuple[_Frontier, _Edges]] = []
    frontier = _root(game)
    while True:
        nodes += len(frontier.states)
        if nodes > max_nodes:
            raise too_large(game, Size(max_nodes, exact=False, complete=False), max_nodes)
        players = game.player(frontier.states)
        leaves.add(np.flatnonzero(players == TERMINAL), *frontier[2:])
        edges = _expand(game, infosets, frontier, players)
        stack += [
            (frontier, _Edges(*(column[start : start + step] for column in edges)))
            for start in reversed(range(0, len(edges.row), step))
        ]
        if not stack:
            break
        frontier = _descend(game, *stack.pop())
    layout = lay_out(
        game.num_players, infosets.seat.array, infosets.level.array, infosets.parent.array, infosets.counts
    )
    payoffs = leaves.finish(layout.new_sequence, layout.treeplex.roots, infosets.public_sequences())
    order = layout.old_infoset
    return Tree(
        game,
        nodes,
        layout,
        payoffs,
        infosets.keys.array[order],
        infosets.states.array[order],
        infosets.action.array,
    )


class _Frontier(NamedTuple):
    """States of one depth, with what their paths have gathered."""

    depth: int
    states: Array
    reach: Array  #: chance's part of it
    returns: Array  #: [n, seats]
    sequences: Array  #: [n, seats], each seat's last action
    hands: Array  #: [n, seats], in a game that declares them
    public: Array  #: a hash of the moves after the deal, likewise


class _Edges(NamedTuple):
    row: Array
    action: Array
    prob: Array
    sequence: Array  #: -1 for a chance move


def _root(game: Game) -> _Frontier:
    seats = game.num_players
    sequences, hands = np.arange(seats, dtype=np.int32)[None], np.zeros((1, seats), np.int32)
    states = game.initial_batch(1)
    return _Frontier(0, states, np.ones(1), np.zeros((1, seats)), sequences, hands, np.zeros(1, np.uint64))


class _Infosets:
    """The information sets found so far. Sequence s below the number of seats is that seat's empty one.

    Nodes that look alike but follow different moves of the same seat are kept apart. So expected values are
    right for any game, and imperfect recall shows as two sets with one key.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._index = KeyIndex()
        start = game.initial_batch(1)
        self.states = DynamicArray(start.dtype, *start.shape[1:])
        self.keys, self._public = DynamicArray(np.uint64), DynamicArray(np.uint64)
        self.seat, self.level, self.parent = (
            DynamicArray(np.int32),
            DynamicArray(np.int32),
            DynamicArray(np.int32),
        )
        self.first_sequence = DynamicArray(np.int32)
        self.first_sequence.extend(np.array([game.num_players]))
        self.action, self._sequence_level = DynamicArray(np.int32), DynamicArray(np.int32)
        self.action.grow_to(game.num_players)
        self._sequence_level.grow_to(game.num_players)

    @property
    def counts(self) -> Array:
        return np.diff(self.first_sequence.array)

    def public_sequences(self) -> Array:
        """For each sequence, a number that it shares with the same moves made with other hands."""
        public = np.concatenate(
            (np.zeros(self._game.num_players, np.uint64), self._public.array.repeat(self.counts))
        )
        shared: Array = public + self.action.array.astype(np.uint64)
        return shared

    def identify(self, frontier: _Frontier, rows: Array, seats: Array) -> Array:
        game = self._game
        cells = rows * game.num_players + seats
        parents = frontier.sequences.take(cells)
        if game.num_hands:
            # A seat knows its hand and the public moves, so only new sets need to be observed.
            views = mix_array(frontier.public[rows] + frontier.hands.take(cells).astype(np.uint64))
        else:
            # A second hash, so that sets whose table keys collide stay apart, and the collision is seen.
            states = frontier.states.take(rows, axis=0)
            views = observation_keys(game.observe(states, seats), game.legal_mask(states), salt=1)
        known = len(self._index)
        found = self._index.add(mix_array(views + parents.astype(np.uint64)))
        if len(self._index) > known:
            new = first_of_new(found, known, len(self._index))
            self._record(frontier.states.take(rows[new], axis=0), seats[new], parents[new])
            self._public.extend(frontier.public[rows[new]])
        return found

    def _record(self, states: Array, seats: Array, parents: Array) -> None:
        game = self._game
        masks = game.legal_mask(states)
        counts = np.count_nonzero(masks, axis=1)
        if not counts.all():
            raise no_legal_action(game, states[counts.argmin()], int(seats[counts.argmin()]))
        levels = self._sequence_level.array[parents]
        self.states.extend(states)
        self.keys.extend(observation_keys(game.observe(states, seats), masks))
        self.seat.extend(seats)
        self.level.extend(levels)
        self.parent.extend(parents)
        self.first_sequence.extend(len(self.action) + counts.cumsum())
        self.action.extend(np.flatnonzero(masks != 0) % game.num_actions)
        self._sequence_level.extend((levels + 1).repeat(counts))


@kernel
def _list_moves(rows: Array, infosets: Array, first: Array, actions: Array, edges: _Edges) -> None:
    edge = 0
    for i in range(len(rows)):
        for sequence in range(first[infosets[i]], first[infosets[i] + 1]):
            edges.row[edge] = rows[i]
            edges.action[edge] = actions[sequence]
            edges.prob[edge] = 1.0
            edges.sequence[edge] = sequence
            edge += 1


def _expand(game: Game, infosets: _Infosets, frontier: _Frontier, players: Array) -> _Edges:
    deciding, dealing = np.flatnonzero(players >= 0), np.flatnonzero(players == CHANCE)
    found = (
        infosets.identify(frontier, deciding, players[deciding]) if len(deciding) else np.empty(0, np.int32)
    )
    first = infosets.first_sequence.array
    moves = int((first[found + 1] - first[found]).sum())
    probs = game.chance_probs(frontier.states.take(dealing, axis=0)) if len(dealing) else np.empty((0, 1))
    outcomes = np.flatnonzero(probs > 0)
    size = moves + len(outcomes)
    edges = _Edges(
        np.empty(size, np.intp), np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32)
    )
    _list_moves(deciding, found, first, infosets.action.array, edges)
    row, edges.action[moves:] = np.divmod(outcomes, probs.shape[1])
    edges.row[moves:], edges.prob[moves:], edges.sequence[moves:] = dealing[row], probs.take(outcomes), -1
    return edges


@kernel
def _inherit(
    edges: _Edges, movers: Array, dealt_to: int, old: tuple[Array, ...], new: tuple[Array, ...]
) -> None:
    old_reach, old_returns, old_sequences, old_hands, old_public = old
    reach, returns, sequences, hands, public = new
    for edge in range(len(reach)):
        row = edges.row[edge]
        reach[edge] = old_reach[row] * edges.prob[edge]
        for seat in range(returns.shape[1]):
            returns[edge, seat] += old_returns[row, seat]
            sequences[edge, seat] = edges.sequence[edge] if seat == movers[edge] else old_sequences[row, seat]
            hands[edge, seat] = edges.action[edge] if seat == dealt_to else old_hands[row, seat]
        public[edge] = (
            old_public[row] if dealt_to >= 0 else mix(old_public[row] + np.uint64(edges.action[edge]))
        )


def _descend(game: Game, parent: _Frontier, edges: _Edges) -> _Frontier:
    size, seats = len(edges.row), game.num_players
    states = parent.states.take(edges.row, axis=0)
    movers = game.player(states)
    rewards = game.apply(states, edges.action)
    sequences, hands = np.empty((size, seats), np.int32), np.empty((size, seats), np.int32)
    child = _Frontier(
        parent.depth + 1, states, np.empty(size), rewards, sequences, hands, np.empty(size, np.uint64)
    )
    _inherit(edges, movers, parent.depth if parent.depth < seats else -1, parent[2:], child[2:])
    return child
