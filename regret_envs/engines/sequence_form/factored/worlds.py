"""Every world of a game, and the moves between them, as tables that a kernel can follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form.declarations import Declarations
from regret_envs.engines.sequence_form.factored.records import (
    ACTION,
    BUNDLE,
    ENDING,
    MOVE,
    WORLD,
    Graph,
    records,
)
from regret_envs.engines.walk import Nodes, chance_moves, every_move
from regret_envs.errors import BrokenRuleError
from regret_envs.game import ONCE_ACTIONS, Game, is_built_in
from regret_envs.games.state_keys import key_maker
from regret_envs.state import TERMINAL
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import KeyIndex, first_of_new, mix, mix_array


def false_declaration(game: Game, cause: str) -> BrokenRuleError:
    """The error for a game whose states, less their memories, do not play as the whole ones do."""
    return BrokenRuleError(
        f"What {game} declares with forget and each_action_once = {game.each_action_once} is false: {cause}."
    )


class Worlds:
    """The worlds, numbered breadth first. Those with different rewards so far count as different.

    Args:
        game: A game of two seats that has `without_memory`.
        spend: Is told the bytes that the tables have grown by, and may refuse them.
    """

    def __init__(self, game: Game, spend: Callable[[float], None]) -> None:
        self._game, self._keys_of, start = game, key_maker(game), game.initial_batch(1)
        self._index, self._sights, self._bundle_index = KeyIndex(), KeyIndex(), KeyIndex()
        self._spend = spend
        # A world that offers a used action may lead where no history does, and the rules need not hold there.
        unchecked = is_built_in(game) or game.each_action_once
        self._declarations = None if unchecked else Declarations(game, blocks=False)
        self._objects: dict[Any, int] = {}
        self._states, self._rewards = DynamicArray(start.dtype, *start.shape[1:]), DynamicArray(np.float64, 2)
        self._tables = self._worlds, self._moves, self._bundles, self._actions = tuple(
            DynamicArray(kind) for kind in (WORLD, MOVE, BUNDLE, ACTION)
        )
        self._add(start, np.zeros((1, 2)))
        self.reach(0)

    @property
    def graph(self) -> Graph:
        """The worlds whose moves are known. Their targets may lie beyond."""
        return Graph(*(table.array for table in self._tables))

    def reach(self, world: int) -> None:
        """Find the moves of all the worlds up to this one.

        It is done on demand, since worlds do not know which actions are used up, and may go on for ever.
        """
        step, size = max(16, batch_rows(self._game) // 4), self._states.array[0:1].nbytes + 100
        while (done := len(self._worlds)) <= world:
            known, moves = len(self._states), len(self._moves)
            self._expand(done, min(done + step, known))
            self._spend((len(self._states) - known) * size + (len(self._moves) - moves) * 8)

    def _add(self, states: Array, rewards: Array) -> Array:
        """The world of each state that is not terminal, given the rewards so far."""
        worlds = self._game.without_memory(states)
        assert worlds is not None
        rows = worlds
        if worlds.dtype == object:
            rows = np.array([[self._objects.setdefault(w, len(self._objects))] for w in worlds], np.int32)
        keys = _hashes(rows.reshape(len(worlds), *(worlds.shape[1:] or [1])), rewards)
        known, found = len(self._index), self._index.add(keys)
        new = first_of_new(found, known, len(self._index))
        self._states.extend(worlds[new])
        self._rewards.extend(rewards[new])
        return found

    def _expand(self, start: int, stop: int) -> None:
        game, count = self._game, stop - start
        states, rewards = self._states.array[start:stop].copy(), self._rewards.array[start:stop]
        worlds = records(WORLD, player=(players := game.player(states)), loop=np.full(count, -1))
        if players.min() == TERMINAL or players.max() > 1:
            raise false_declaration(game, "it changes whose turn it is")
        if len(deciding := states[players >= 0]):
            keys = self._keys_of(deciding, players[players >= 0], game.legal_mask(deciding))
            worlds["sight"][players >= 0] = self._sights.add(keys)

        edges = every_move(game, nodes := Nodes(0, states, players, np.ones(count), rewards))
        edges = edges.select(np.argsort(edges.rows, kind="stable"))
        children = states.take(edges.rows, axis=0)
        returns = game.apply(children, edges.actions) + rewards[edges.rows]
        going, targets = game.player(children) != TERMINAL, np.full(len(children), ENDING, np.int32)
        if self._declarations:
            self._declarations.check_chance(nodes, chance_moves(game, nodes))
            self._declarations.check_returns(returns[~going])
        targets[going] = self._add(children[going], returns[going])
        returns[going] = 0

        worlds["options"] = options = np.bincount(edges.rows, minlength=count)
        once = (edges.actions < ONCE_ACTIONS * bool(game.each_action_once)) & (players[edges.rows] >= 0)
        bits = once.astype(np.int64) << edges.actions % ONCE_ACTIONS
        np.add.at(worlds["once"], edges.rows, bits)
        ranks = np.arange(len(targets)) - (options.cumsum() - options)[edges.rows]
        actions = records(ACTION, bit=bits, action=edges.actions, rank=ranks)

        move_of = (index := KeyIndex()).add(_hashes(np.column_stack((edges.rows, targets)), returns))
        firsts = first_of_new(move_of, 0, len(index))
        sources, targets, returns = edges.rows[firsts], targets[firsts], returns[firsts]
        chances = np.where(players[sources] < 0, np.bincount(move_of, edges.probs, len(firsts)), 1.0)
        bundles = self._bundle(move_of, actions, chances, returns)
        loops = (targets == start + sources) & (players[sources] >= 0)
        if (loops[move_of] & ~once).any():
            raise false_declaration(game, "by it, a seat can repeat for ever a move that changes nothing")
        worlds["loop"][sources[loops]] = bundles[loops]
        kept = ~loops & ((targets != ENDING) | returns.any(axis=1))
        ends = len(self._moves) + np.searchsorted(sources[kept], np.arange(count + 1))
        worlds["first"], worlds["end"] = ends[:-1], ends[1:]
        self._moves.extend(records(MOVE, target=targets[kept], bundle=bundles[kept]))
        self._worlds.extend(worlds)

    def _bundle(self, move_of: Array, actions: Array, chances: Array, returns: Array) -> Array:
        """The bundle of each move, given the move of each action. Those that are new are recorded."""
        keys = _hashes(np.zeros((len(chances), 1), np.int32), np.column_stack((returns, chances)))
        np.add.at(keys, move_of, _hashes(actions[:, None], np.zeros((len(actions), 0))))
        known, bundles = len(self._bundle_index), self._bundle_index.add(mix_array(keys))
        if len(new := first_of_new(bundles, known, len(self._bundle_index))):
            sizes, members = np.bincount(move_of)[new], np.flatnonzero(np.isin(move_of, new))
            ends, pays = (
                len(self._actions) + sizes.cumsum(),
                {"pays_first": returns[new, 0], "pays_second": returns[new, 1]},
            )
            self._bundles.extend(records(BUNDLE, first=ends - sizes, end=ends, chance=chances[new], **pays))
            self._actions.extend(actions[members[np.argsort(move_of[members], kind="stable")]])
        return bundles


def _hashes(rows: Array, amounts: Array) -> Array:
    """A key for each row of whole numbers, together with its row of floats."""
    keys = np.empty(len(rows), np.uint64)
    _hash_rows(np.ascontiguousarray(rows).view(np.uint32), (amounts + 0.0).view(np.uint64), keys)
    return keys


@kernel
def _hash_rows(words: Array, amounts: Array, keys: Array) -> None:
    for row in range(len(keys)):
        key = np.uint64(0)
        for column in range(words.shape[1]):
            key += mix(np.uint64(words[row, column]) + (np.uint64(column) << np.uint64(32)))
        for column in range(amounts.shape[1]):
            key = mix(key) + amounts[row, column]
        keys[row] = mix(key)
