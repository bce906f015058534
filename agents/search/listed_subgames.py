"""The subgames of any game that is small enough to walk, found from what the seats observe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agents.search.memory import groups_of
from agents.search.sequence_subgame import SequenceSubgame
from agents.search.subgames import CannotResolveError, Located, Place, Settings, Standing, Subgames
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form.compiler import Roots
from regret_envs.engines.sequence_form.size import estimate_size
from regret_envs.engines.walk import Nodes, every_move, walk
from regret_envs.errors import InputError, TooLargeError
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


class ListedSubgames(Subgames):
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
        self._small = self.lifted.small if self.lifted and settings.off_tree else None
        chosen = settings.from_round or settings.after_moves
        self._find_roots(settings if chosen else settings._replace(from_round=2))
        if chosen and not self._roots:
            raise InputError(
                f"No subgame of {game} begins there, as far as both seats know. Choose an earlier from_round "
                "or after_moves."
            )
        if not (self._roots or self._small):
            self._find_roots(settings._replace(after_moves=1))
        if self._roots:
            numbers = np.arange(len(self._roots)).repeat([len(roots.states) for roots in self._roots])
            for nodes in walk(game, np.concatenate([roots.states for roots in self._roots])):
                nodes.data = numbers if nodes.edges is None else nodes.parent_data[nodes.edges.rows]
                self._record(nodes.states[nodes.players >= 0], nodes.data[nodes.players >= 0])

    def locate(self, tensors: Array, masks: Array) -> Iterator[Located]:
        slots = self._index.find(observation_keys(tensors, masks))
        subgames, seats = np.where(slots[:, None] >= 0, self._owners.array[slots], -1).T
        for rows in groups_of(2 * subgames + seats):
            if (number := int(subgames[rows[0]])) >= 0:
                yield Located(rows, int(seats[rows[0]]), [Place(number, data=number)], masks[rows])

    def ranges_at(self, place: Place, seat: int, before: Standing) -> Sequence[Array]:
        return self._ranges[place.data]

    def subgame(self, place: Place) -> SequenceSubgame:
        if place.data in self._leaky:
            raise CannotResolveError("is not public knowledge: an information set lies partly outside it")
        return SequenceSubgame(self.game, self._roots[place.data], self.blueprint, self.settings.max_bytes)

    def describe(self, place: Place, seat: int) -> str:
        return f"at {self.game.information_state(self._roots[place.data].states[0], seat)!r}"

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

    def _add_roots(self, level: _Level, seen: list[Array]) -> None:
        """Note a public state as a subgame's roots. `seen` has the key of what each seat observes in each."""
        views, ranges = np.empty((len(level.states), 2), np.intp), []
        for seat in range(2):
            known = mix_array(seen[seat]) + level.own_moves[:, seat]
            _, firsts, views[:, seat] = np.unique(known, return_index=True, return_inverse=True)
            ranges.append(level.reach[firsts, seat])
        counts = len(ranges[0]), len(ranges[1])
        self._roots.append(Roots(level.states, level.chances / level.chances.max(), views, counts))
        self._ranges.append(ranges)

    def _find_roots(self, settings: Settings) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        #: For each information set, its subgame, or -1; and its seat.
        self._index, self._owners = KeyIndex(), DynamicArray(np.int64, 2)
        self._roots, self._ranges, self._leaky = list[Roots](), list[list[Array]](), set[int]()
        game, one = self.game, np.ones(1, np.int64)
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
                        self._add_roots(level.take(rows), [view[rows] for view in seen])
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
            rows = np.searchsorted(deciding, edges.rows[moved])
            actions = edges.actions[moved]
            seats = movers[moved]
            keys = self._record(states, np.full(len(states), -1))[rows]
            child.reach[moved, seats] *= ask(game, self.blueprint, states)[rows, actions]
            child.own_moves[moved, seats] = mix_array(
                mix_array(child.own_moves[moved, seats] + keys) + actions.astype(np.uint64)
            )
            child.moves[moved] += 1
            if self._small is not None:
                child.off_tree[moved] |= self._small.legal_mask(states)[rows, actions] == 0
        # A round begins when chance moves after a seat did, or when both seats have moved at once.
        begun = (movers == 1) if game.simultaneous else (movers == CHANCE) & ~child.fresh
        child.rounds[begun] += 1
        game.apply(child.states, edges.actions)
        return child._replace(
            chances=child.chances * edges.probs, fresh=begun | (child.fresh & (movers == CHANCE))
        )
