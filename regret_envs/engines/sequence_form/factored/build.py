"""Builds a factored game's tree: sweeps its lines once, and replays one history of each information set."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from regret_envs.engines.playout import batch_rows, no_legal_action
from regret_envs.engines.sequence_form.engine import SequenceEngine
from regret_envs.engines.sequence_form.factored import sweep
from regret_envs.engines.sequence_form.factored.checks import check_episodes, check_states, shows_too_much
from regret_envs.engines.sequence_form.factored.payoffs import StoredPayoffs, StreamedPayoffs
from regret_envs.engines.sequence_form.factored.records import (
    FOUND,
    LINK,
    MAX_DEPTH,
    Links,
    Stack,
    Store,
)
from regret_envs.engines.sequence_form.factored.sweep import Discovery
from regret_envs.engines.sequence_form.factored.worlds import Worlds, false_declaration
from regret_envs.engines.sequence_form.layout import lay_out
from regret_envs.engines.sequence_form.memory import STORE_BYTES, Allowance, table_bytes
from regret_envs.engines.sequence_form.payoffs import Payoffs, no_blocks, no_sparse
from regret_envs.errors import TooLargeError
from regret_envs.game import Game, is_built_in
from regret_envs.games.state_keys import key_maker
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel


def factor_tree(game: Game, allowance: Allowance, store_bytes: int = STORE_BYTES) -> SequenceEngine:
    """Compile a game of two seats that has `without_memory`. Its lists are stored if they fit in so much."""
    if not (trusted := is_built_in(game)):
        check_episodes(game)
    found, sweeper = _Found(game, trusted), _Sweeper(game, Worlds(game, allowance.spend), store_bytes)
    for rows, histories in sweeper.batches():
        allowance.spend(table_bytes(game, len(rows), found.add(rows, histories)))
        allowance.count(sweeper.nodes)
    laid = lay_out(2, found.seats.array, found.levels.array, found.parents.array, found.counts.array)
    lines = sweeper.payoffs(laid.new_sequence, found.counts.array, laid.treeplex.roots)
    columns = found.keys.array, found.states.array, found.actions.array
    del sweeper, found
    tree = SequenceEngine(
        game, allowance.nodes, laid, Payoffs(no_sparse(), no_blocks()), *columns, lines=lines
    )
    if not trusted and len(tree.index) < len(tree.keys):
        raise shows_too_much(game)
    return tree


class _Sweeper:
    """The first sweep, and the arrays that grow with it."""

    def __init__(self, game: Game, worlds: Worlds, store_bytes: int) -> None:
        self._game, self._worlds, self._stack = game, worlds, Stack.at_root(worlds.graph, np.arange(2), 1024)
        self._heads, self._links, self._progress = (
            DynamicArray(np.uint32),
            DynamicArray(LINK),
            self._stack.progress[0],
        )
        # Pages that are never written cost nothing.
        pairs = store_bytes // 64
        shapes = [store_bytes // 8, 2 * pairs + 1, (pairs, 2)]
        self._store = Store._make([*(np.zeros(shape, np.uint32) for shape in shapes), np.zeros((pairs, 2))])

    @property
    def nodes(self) -> int:
        return int(self._progress["nodes"])

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Some new information sets at a time, with their histories."""
        step, progress, cause = batch_rows(self._game), self._progress, sweep.PAUSED
        found, histories = np.zeros(step, FOUND), np.zeros(64 * step + 2 * MAX_DEPTH, np.int32)
        while cause != sweep.DONE:
            if (sequences := progress["sequences"] + step * self._game.num_actions) >= 2**31:
                raise TooLargeError(f"{self._game} has about 2^31 sequences or more, which is the limit.")
            self._heads.grow_to(sequences)
            self._links.grow_to(progress["sets"] + step)
            self._links.array["sight"][0], progress["found"], progress["written"] = -1, 0, 0
            sets, new = Links(self._heads.array, self._links.array), Discovery(found, histories, self._store)
            cause = sweep.discover(self._worlds.graph, sets, self._stack, new)
            if cause == sweep.TOO_DEEP:
                raise false_declaration(self._game, f"by it, an episode has over {MAX_DEPTH:,} moves")
            if cause == sweep.NEW_WORLD:
                frame = self._stack.frames[progress["depth"]]
                self._worlds.reach(frame["world"])
                frame["move"], frame["end"] = self._worlds.graph.worlds[frame["world"]][["first", "end"]]
            if cause == sweep.STACK_FULL:
                entries = np.zeros(2 * len(self._stack.entries), self._stack.entries.dtype)
                entries[: len(self._stack.entries)] = self._stack.entries
                self._stack = self._stack._replace(entries=entries)
            if progress["pairs"] < 0 and len(self._store.pairs):
                self._store = Store(*(array[:0].copy() for array in self._store))
            yield found[: progress["found"]], histories

    def payoffs(self, places: Array, counts: Array, roots: Array) -> StoredPayoffs | StreamedPayoffs:
        """The payoffs, with each sequence's number changed to its place in memory."""
        progress, store = self._progress, self._store
        if (pairs := progress["pairs"]) >= 0:
            starts = store.starts[: progress["lists"] + 1]
            _renumber(sequences := store.sequences[: starts[-1]], places)
            return StoredPayoffs(Store(sequences, starts, store.pairs[:pairs], store.returns[:pairs]), roots)
        heads, links = np.zeros(len(places), np.uint32), self._links.array[: progress["sets"]]
        _relink(Links(self._heads.array, links), places, counts, heads)
        return StreamedPayoffs(self._worlds.graph, Links(heads, links), roots, len(self._stack.entries))


@kernel
def _renumber(sequences: Array, places: Array) -> None:
    for i in range(len(sequences)):
        sequences[i] = places[sequences[i]]


@kernel
def _relink(sets: Links, places: Array, counts: Array, heads: Array) -> None:
    for sequence in range(len(places)):
        heads[places[sequence]] = sets.heads[sequence]
    for i in range(1, len(sets.links)):
        link = sets.links[i]
        second = places[np.int64(link.first) + (counts[i - 1] > 1)]
        link.first, link.stride = places[link.first], second - places[link.first]


class _Found:
    """The information sets so far, each with a real state, in order of discovery."""

    def __init__(self, game: Game, trusted: bool) -> None:
        self._game, self._trusted, start = game, trusted, game.initial_batch(1)
        self._keys_of: Callable[..., Array] = key_maker(game)
        self.states, self.keys = DynamicArray(start.dtype, *start.shape[1:]), DynamicArray(np.uint64)
        self.seats, self.levels = DynamicArray(np.int8), DynamicArray(np.int16)
        self.parents, self.counts = DynamicArray(np.int32), DynamicArray(np.int32)
        self.actions = DynamicArray(np.min_scalar_type(-game.num_actions))
        self.actions.grow_to(2)

    def add(self, rows: Array, histories: Array) -> int:
        """Record some information sets, and return the number of their sequences."""
        if not len(rows):
            return 0
        game, states = self._game, self._replay(rows["end"], histories)
        seats = rows["seat"].copy()
        if not self._trusted:
            check_states(game, states, rows["taken"])
        masks = game.legal_mask(states)
        counts, actions = np.zeros(len(rows), np.int32), np.empty(masks.size, self.actions.array.dtype)
        total = _list_actions(masks, counts, actions)
        if not counts.all():
            raise no_legal_action(game, states[counts.argmin()], int(seats[counts.argmin()]))
        self.states.extend(states)
        self.keys.extend(self._keys_of(states, seats, masks))
        self.seats.extend(seats)
        self.levels.extend(rows["level"])
        self.parents.extend(rows["parent"])
        self.counts.extend(counts)
        self.actions.extend(actions[:total])
        return total

    def _replay(self, ends: Array, histories: Array) -> Array:
        """The longest histories come first, so those that are still going are a slice."""
        game, lengths = self._game, np.diff(ends, prepend=0).astype(np.int16)
        order = np.argsort(-lengths, kind="stable")
        states, places = game.initial_batch(len(ends)), ends[order]
        for going in np.searchsorted(-lengths[order], -np.arange(lengths.max())).tolist():
            places[:going] -= 1
            actions = histories[places[:going]]
            if not self._trusted:
                self._check_legal(states[:going], actions)
            game.apply(states[:going], actions)
        states[order] = states.copy()
        return states

    def _check_legal(self, states: Array, actions: Array) -> None:
        """Kernels check no bounds, so no move is made that only the declaration allows."""
        players = self._game.player(states)
        legal = self._game.legal_mask(states[players >= 0])[
            np.arange((players >= 0).sum()), actions[players >= 0]
        ]
        if players.min() < -1 or not legal.all():
            raise false_declaration(self._game, "it allows a history that the rules do not")


@kernel
def _list_actions(masks: Array, counts: Array, actions: Array) -> int:
    total = 0
    for row in range(len(masks)):
        start = total
        for action in range(masks.shape[1]):
            actions[total] = action
            total += masks[row, action] != 0
        counts[row] = total - start
    return total
