"""The subgames of any game that is small enough to walk, found from what the seats observe."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from agents.search.memory import groups_of
from agents.search.settings import Resolver, Settings
from agents.search.subgame import CannotResolveError, Roots, Solution, Subgame
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form.size import estimate_size
from regret_envs.engines.walk import Nodes, every_move, walk
from regret_envs.errors import TooLargeError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy, ask
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, first_of_new, mix_array, observation_keys

MOST_NODES = 20_000_000


class _Level(NamedTuple):
    """The states of one depth that are in no subgame yet, and what has happened on the way to each."""

    states: Array
    chances: Array
    reach: Array  #: [n, 2]
    own_moves: Array  #: uint64[n, 2]: a hash of each seat's decisions
    moves: Array  #: how many decisions there were
    rounds: Array  #: counted from 1
    fresh: Array  #: whether no one has moved in the round
    off_tree: Array

    def take(self, rows: Array) -> _Level:
        return _Level(*(column[rows] for column in self))


class ListedResolver(Resolver):
    """A *public state* is a set of states of one depth, linked wherever either seat cannot tell two apart.

    A subgame starts at the first public state that meets a condition in all its states.
    """

    def __init__(self, game: Game, blueprint: Policy, settings: Settings) -> None:
        super().__init__(game, blueprint, settings)
        if (size := estimate_size(game, stop_above=1e3 * MOST_NODES)).nodes > MOST_NODES:
            raise TooLargeError(
                f"To find the subgames of {game}, its tree is walked once. It has {size} nodes, and the "
                f"limit is {MOST_NODES:,}. Only leduc, poker and hold'em are re-solved at any size."
            )
        #: For each information set, its subgame, or -1; and its seat.
        self._index, self._owners = KeyIndex(), DynamicArray(np.int64, 2)
        self.roots: list[Roots] = []
        self._leaky: set[int] = set()
        self._find_roots()
        if self.roots:
            numbers = np.arange(len(self.roots)).repeat([len(roots.states) for roots in self.roots])
            for nodes in walk(game, np.concatenate([roots.states for roots in self.roots])):
                nodes.data = numbers if nodes.edges is None else nodes.parent_data[nodes.edges.rows]
                self._record(nodes.states[nodes.players >= 0], nodes.data[nodes.players >= 0])

    def fill(self, tensors: Array, masks: Array, probs: Array) -> None:
        keys = observation_keys(tensors, masks)
        slots = self._index.find(keys)
        subgames, seats = np.where(slots[:, None] >= 0, self._owners.array[slots], -1).T
        for rows in groups_of(2 * subgames + seats):
            key = int(subgames[rows[0]]), int(seats[rows[0]])
            if key[0] >= 0 and (solution := self.memory.get(key, partial(self._solution, *key))):
                probs[rows] = solution.rows.dense(solution.infosets.find(keys[rows]), masks.shape[1])

    def _solution(self, number: int, seat: int) -> Solution | None:
        roots, settings = self.roots[number], self.settings

        def solve() -> Solution:
            if number in self._leaky:
                raise CannotResolveError("is not public knowledge: an information set lies partly outside it")
            subgame = Subgame(self.game, roots, settings.max_bytes)
            return subgame.solve(
                seat, self.blueprint, settings.iterations, safe=settings.safe, estimates=None
            )

        if not roots.reach[:, seat].any():
            return None  # The seat never comes here.
        return self.unless_refused(
            lambda: f"at {self.game.information_state(roots.states[0], seat)!r}", solve
        )

    def _keys(self, states: Array, seats: Array, *, with_masks: bool) -> Array:
        game, step, keys = self.game, batch_rows(self.game), np.empty(len(states), np.uint64)
        for start in range(0, len(states), step):
            part = slice(start, start + step)
            masks = game.legal_mask(states[part]) if with_masks else np.zeros((len(states[part]), 1), np.int8)
            keys[part] = observation_keys(game.observe(states[part], seats[part]), masks)
        return keys

    def _record(self, states: Array, subgames: Array) -> Array:
        """Note the subgame of each of these decisions' information sets, and return their keys."""
        seats, known = self.game.player(states), len(self._index)
        slots = self._index.add(keys := self._keys(states, seats, with_masks=True))
        self._owners.extend(np.column_stack((subgames, seats))[first_of_new(slots, known, len(self._index))])
        owners = self._owners.array[slots, 0]
        self._leaky |= {*owners[owners != subgames].tolist(), *subgames[owners != subgames].tolist()}
        return keys

    def _find_roots(self) -> None:
        game, settings, one = self.game, self.settings, np.ones(1, np.int64)
        hashes = np.zeros((1, 2), np.uint64)
        level = _Level(
            game.initial_batch(1), np.ones(1), np.ones((1, 2)), hashes, 0 * one, one, one > 0, one < 0
        )
        while len((level := level.take(game.player(level.states) != TERMINAL)).states):
            size, wanted = len(level.states), level.off_tree | (level.moves == (settings.after_moves or -1))
            if settings.from_round is not None:
                wanted |= level.fresh & (level.rounds >= settings.from_round)
            wanted &= game.player(level.states) >= 0
            if wanted.any():
                seen = [
                    self._keys(level.states, np.full(size, seat, np.int32), with_masks=False)
                    for seat in range(2)
                ]
                # Each state is linked to its two views, which are numbered after the states.
                links = np.column_stack(
                    [size * (1 + s) + np.unique(seen[s], return_inverse=True)[1] for s in range(2)]
                )
                graph = coo_array(
                    (np.ones(2 * size), (np.arange(size).repeat(2), links.ravel())), (3 * size, 3 * size)
                )
                public = connected_components(graph, directed=False)[1][:size]
                wanted = ~np.isin(public, public[~wanted])
                for rows in groups_of(public):
                    if wanted[rows[0]]:
                        known = [
                            mix_array(seen[seat][rows]) + level.own_moves[rows, seat] for seat in range(2)
                        ]
                        views = np.column_stack([np.unique(keys, return_inverse=True)[1] for keys in known])
                        self.roots.append(
                            Roots(level.states[rows], level.chances[rows], views, level.reach[rows])
                        )
            level, step = level.take(~wanted), batch_rows(game)
            parts = [
                self._children(level.take(np.arange(i, min(i + step, len(level.states)))))
                for i in range(0, len(level.states), step)
            ]
            if not parts:
                return
            level = _Level(*map(np.concatenate, zip(*parts, strict=True)))

    def _children(self, level: _Level) -> _Level:
        game, players = self.game, self.game.player(level.states)
        edges = every_move(game, Nodes(0, level.states, players, level.chances, level.reach))
        child, movers = level.take(edges.rows), players[edges.rows]
        if len(deciding := np.flatnonzero(players >= 0)):
            states, moved = level.states[deciding], np.flatnonzero(movers >= 0)
            rows, actions, seats = (
                np.searchsorted(deciding, edges.rows[moved]),
                edges.actions[moved],
                movers[moved],
            )
            keys = self._record(states, np.full(len(states), -1))[rows]
            child.reach[moved, seats] *= ask(game, self.blueprint, states)[rows, actions]
            child.own_moves[moved, seats] = mix_array(
                mix_array(child.own_moves[moved, seats] + keys) + actions.astype(np.uint64)
            )
            child.moves[moved] += 1
            if self.small is not None:
                child.off_tree[moved] |= self.small.legal_mask(states)[rows, actions] == 0
        # A round begins when chance moves after a seat did, or when both seats have moved at once.
        begun = (movers == 1) if game.simultaneous else (movers == CHANCE) & ~child.fresh
        child.rounds[begun] += 1
        game.apply(child.states, edges.actions)
        return child._replace(
            chances=child.chances * edges.probs, fresh=begun | (child.fresh & (movers == CHANCE))
        )
