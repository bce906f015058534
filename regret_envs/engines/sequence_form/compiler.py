"""Walks a game once, in chunks of bounded size, and gathers its information sets and leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regret_envs.engines.playout import no_legal_action
from regret_envs.engines.sequence_form.declarations import Declarations
from regret_envs.engines.sequence_form.engine import SequenceEngine
from regret_envs.engines.sequence_form.factored.shared_blocks import SharedBlocks
from regret_envs.engines.sequence_form.layout import lay_out
from regret_envs.engines.sequence_form.leaves import BlockLeaves, SparseLeaves
from regret_envs.engines.sequence_form.memory import has_blocks
from regret_envs.engines.walk import Edges, Nodes, chance_moves, join, walk
from regret_envs.errors import BrokenRuleError
from regret_envs.game import (
    CHANCE,
    Game,
    is_built_in,
)
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex, first_of_new, mix, mix_array, observation_keys


class Roots(NamedTuple):
    """Where a subgame starts: all the states that public knowledge allows."""

    states: Array
    chances: Array  #: of the deals that lead to each
    views: Array  #: int[n, 2]: what each seat knows there, numbered from 0
    counts: tuple[int, int]  #: how many views each seat has


def compile_tree(
    game: Game, count: Callable[[int], None], roots: Roots | None = None, shared: SharedBlocks | None = None
) -> SequenceEngine:
    """Compile a game afresh, or its subgame below some roots. `get_tree` is the cached way in.

    `count` is told how many nodes have been met, and raises an error to stop. With `shared`, only a few deals
    are walked.
    """
    whole, trusted = roots is None, is_built_in(game)
    blocks = whole and has_blocks(game)
    declarations = Declarations(game, blocks) if whole and not trusted else None
    by_hand = blocks or (whole and trusted and game.num_hands > 0)
    infosets = _Infosets(game, by_hand=by_hand, declarations=declarations)
    search = whole and _may_hide_blocks(game)
    leaves = shared or (BlockLeaves(game) if blocks else SparseLeaves(game, search=search))
    first = np.arange(game.num_players, dtype=np.int32)[None] if roots is None else infosets.add_views(roots)
    nodes = walked = 0
    for batch in walk(
        game, *(roots[:2] if roots else [shared.roots if shared else None]), moves=infosets.moves
    ):
        walked += len(batch.states)
        count(nodes := shared.all_nodes(walked) if shared else walked)
        if shared and batch.edges is None:
            batch.depth, first = 2, first.repeat(walked, axis=0)
        batch.data = paths = _paths_to(batch, game, first, shared.hands if shared else None)
        if declarations:
            declarations.check_nodes(batch, paths.hands, paths.public)
        leaves.add(batch, paths.sequences, paths.hands, paths.public)
    if declarations:
        declarations.check_infosets(infosets.keys.array, infosets.parent.array)
    public = infosets.public_sequences()
    places = infosets.seat.array, infosets.level.array, infosets.parent.array, infosets.counts
    layout = lay_out(game.num_players, *places, kin=public if blocks or search else None)
    columns = infosets.keys.array, infosets.states.array, infosets.action.array
    del infosets
    payoffs = leaves.finish(layout.new_sequence, layout.treeplex.roots, public)
    return SequenceEngine(game, nodes, layout, payoffs, *columns, is_subgame=not whole)


def _may_hide_blocks(game: Game) -> bool:
    """Whether a game opens with a deal, of which it declares nothing."""
    return game.num_players == 2 and not game.num_hands and game.player(game.initial_batch(1))[0] == CHANCE


class _Paths(NamedTuple):
    """What the paths to a batch of nodes have gathered."""

    players: Array
    sequences: Array  #: [n, seats], each seat's last action
    hands: Array  #: [n, seats], in a game that declares them
    public: Array  #: a hash of the moves after that deal; in any other game, of the seats' moves


class _Infosets:
    """The information sets found so far. Sequence s below the number of seats is that seat's empty one.

    Nodes that look alike but follow different moves of the same seat are kept apart. So expected values are
    right for any game, and imperfect recall shows as two sets with one key.
    """

    def __init__(self, game: Game, *, by_hand: bool, declarations: Declarations | None) -> None:
        self._game, self._by_hand, self._declarations = game, by_hand, declarations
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

    def add_views(self, roots: Roots) -> Array:
        """Give each seat a first set, with a sequence for each view. Returns those of each root."""
        seats, counts = np.arange(2, dtype=np.int32), np.array(roots.counts)
        self._index.add(keys := mix_array(seats.astype(np.uint64)))
        self._public.extend(keys)
        self._add(roots.states[[0, 0]], keys, seats, seats, counts, np.r_[: counts[0], : counts[1]])
        return np.ascontiguousarray(roots.views + self.first_sequence.array[:2], np.int32)

    def moves(self, game: Game, nodes: Nodes) -> Edges:
        """Every move from a batch, labelled with its sequence, or with -1 for chance."""
        dealt = chance_moves(game, nodes)
        if self._declarations:
            self._declarations.check_chance(nodes, dealt)
        dealt = dealt._replace(labels=np.full(len(dealt.rows), -1, np.int32))
        if not len(rows := np.flatnonzero(nodes.players >= 0)):
            return dealt
        found, first = self._identify(nodes, rows), self.first_sequence.array
        size = int((first[found + 1] - first[found]).sum())
        chosen = np.empty(size, np.intp), np.empty(size, np.int32), np.empty(size, np.int32)
        _list_moves(rows, found, first, self.action.array, *chosen)
        return join(Edges(chosen[0], chosen[1], np.ones(size), chosen[2]), dealt)

    def _identify(self, nodes: Nodes, rows: Array) -> Array:
        """The information set of each of these nodes. Those that are new are recorded."""
        game, paths, seats = self._game, nodes.data, nodes.players[rows]
        cells = rows * game.num_players + seats
        parents = paths.sequences.take(cells)
        if self._by_hand:
            # A seat knows its hand and the public moves, so only new sets need to be observed.
            views = mix_array(paths.public[rows] + paths.hands.take(cells).astype(np.uint64))
        else:
            # A second hash, so that sets whose table keys collide stay apart, and the collision is seen.
            states = nodes.states.take(rows, axis=0)
            views = observation_keys(game.observe(states, seats), game.legal_mask(states), salt=1)
        known = len(self._index)
        found = self._index.add(mix_array(views + parents.astype(np.uint64)))
        if len(self._index) > known:
            new = first_of_new(found, known, len(self._index))
            self._record(nodes.states.take(rows[new], axis=0), seats[new], parents[new])
            self._public.extend(paths.public[rows[new]])
        if self._declarations:
            self._declarations.check_views(nodes.states, rows, seats, self.keys.array[found])
        return found

    def _record(self, states: Array, seats: Array, parents: Array) -> None:
        game = self._game
        masks = game.legal_mask(states)
        if masks.shape != (len(states), game.num_actions):
            raise BrokenRuleError(f"{game} has {game.num_actions} actions, but masks of shape {masks.shape}.")
        counts = np.count_nonzero(masks, axis=1)
        if not counts.all():
            raise no_legal_action(game, states[counts.argmin()], int(seats[counts.argmin()]))
        keys = observation_keys(game.observe(states, seats), masks)
        self._add(states, keys, seats, parents, counts, np.flatnonzero(masks != 0) % game.num_actions)

    def _add(
        self, states: Array, keys: Array, seats: Array, parents: Array, counts: Array, actions: Array
    ) -> None:
        levels = self._sequence_level.array[parents]
        self.states.extend(states)
        self.keys.extend(keys)
        self.seat.extend(seats)
        self.level.extend(levels)
        self.parent.extend(parents)
        self.first_sequence.extend(len(self.action) + counts.cumsum())
        self.action.extend(actions)
        self._sequence_level.extend((levels + 1).repeat(counts))


@kernel
def _list_moves(
    rows: Array,
    infosets: Array,
    first: Array,
    action_of: Array,
    parents: Array,
    actions: Array,
    sequences: Array,
) -> None:
    edge = 0
    for i in range(len(rows)):
        for sequence in range(first[infosets[i]], first[infosets[i] + 1]):
            parents[edge], actions[edge], sequences[edge] = rows[i], action_of[sequence], sequence
            edge += 1


@kernel
def _inherit(
    rows: Array, actions: Array, moved: Array, dealt_to: int, has_hands: bool, old: _Paths, new: _Paths
) -> None:
    for edge in range(len(rows)):
        row = rows[edge]
        for seat in range(new.sequences.shape[1]):
            new.sequences[edge, seat] = moved[edge] if seat == old.players[row] else old.sequences[row, seat]
            new.hands[edge, seat] = actions[edge] if seat == dealt_to else old.hands[row, seat]
        hidden = dealt_to >= 0 if has_hands else old.players[row] == CHANCE
        new.public[edge] = old.public[row] if hidden else mix(old.public[row] + np.uint64(actions[edge]))


def _paths_to(nodes: Nodes, game: Game, at_roots: Array, dealt: Array | None) -> _Paths:
    size, seats = len(nodes.states), game.num_players
    if nodes.edges is None:
        hands = np.zeros((size, seats), np.int32) if dealt is None else dealt
        return _Paths(nodes.players, at_roots, hands, np.zeros(size, np.uint64))
    by_seat = np.empty((size, seats), np.int32), np.empty((size, seats), np.int32)
    paths = _Paths(nodes.players, *by_seat, np.empty(size, np.uint64))
    rows, actions, _, sequences = nodes.edges
    assert sequences is not None
    dealt_to = nodes.depth - 1 if nodes.depth <= seats else -1
    _inherit(rows, actions, sequences, dealt_to, game.num_hands > 0, nodes.parent_data, paths)
    return paths
