"""One seat's traversal from a batch of roots, through the batch contract alone.

Every sampling solver is this traversal with its own *sampling policy*, which says how an information set is
played and explored. It is asked once about each one that the traversal meets. So strategies are fixed for
the pass, and the solver updates itself afterwards.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from agents.sampling import steps
from agents.sampling.steps import EDGE, MOVE, SET, SamplingScheme
from regret_envs.engines.playout import batch_rows, no_legal_action
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, first_of_new, observation_keys

_NO_PROBS = np.zeros((0, 1))


class NewInfosets(NamedTuple):
    """Sets met for the first time in a traversal. Their `moves` are in the order of `masks.nonzero()`."""

    traverser: int
    keys: Array
    states: Array
    tensors: Array
    masks: Array
    seats: Array
    counts: Array
    sets: Array
    moves: Array


#: Fills in the `strategy` and `explore` of the new `moves`.
SamplingPolicy = Callable[[NewInfosets], None]


class _Descent(NamedTuple):
    """Children that are still to be made and visited."""

    parents: Array
    parent_returns: Array
    rows: Array
    actions: Array
    weights: Array
    reach: Array
    values: tuple[
        Array, slice
    ]  #: where their values go; not a view, so that a paused traversal can be copied
    share: float  #: of the whole level


class _Ascent(NamedTuple):
    """States whose values follow from their children's, once those are all visited."""

    nodes: tuple[Array, Array, Array, Array, Array]
    edges: Array
    child_values: Array
    values: tuple[Array, slice]


class Traversal:
    """After `run`, `sets` and `moves` hold what it found. The module `steps` describes their fields.

    Args:
        game: The rules.
        seat: The traverser, whose values and regrets are wanted.
        roots: How many episodes to start from.
        policy: The sampling policy.
        scheme: Who branches, and who draws one move.
        streams: The random numbers.
        keep_observations: Keep each information set's tensor and mask, for a network.
        origin: With this, a state's value is the whole episode's return less this level, and otherwise the
            rewards still to come. Regrets have the same mean either way.
    """

    def __init__(
        self,
        game: Game,
        seat: int,
        roots: int,
        policy: SamplingPolicy,
        scheme: SamplingScheme,
        streams: Array,
        *,
        keep_observations: bool = False,
        origin: float | None = None,
    ) -> None:
        self.seat, self.nodes = seat, 0
        self._game, self._policy, self._scheme, self._streams = game, policy, scheme, streams
        self._index, self._sets, self._moves = (
            KeyIndex(),
            DynamicArray(SET, room=512),
            DynamicArray(MOVE, room=2048),
        )
        self._seen: list[tuple[Array, Array]] | None = [] if keep_observations else None
        self._step = batch_rows(game)
        # Depth first, in chunks, and with no recursion: memory follows the depth and not the width.
        self._stack: list[_Descent | _Ascent] = []
        self._roots, self._started, self._origin = roots, 0, origin

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Work until it is done, and return True, or until `should_stop` says so. It can then run again."""
        game = self._game
        while self._stack or self._started < self._roots:
            if not self._stack:
                size = min(self._step, self._roots - self._started)
                self._started += size
                reach = np.ones((size, game.num_players if self._scheme.full else 0))
                values, share = (np.zeros(size), slice(None)), size / self._roots
                self._visit(game.initial_batch(size), np.zeros(size), np.ones(size), reach, values, share)
            elif isinstance(task := self._stack.pop(), _Ascent):
                values_now, baselines = task.values[0][task.values[1]], self._scheme.baselines
                steps.ascend(*task[:3], self._sets.array, self._moves.array, baselines, values_now)
            else:
                states = task.parents.take(task.rows, axis=0)
                rewards = game.apply(states, task.actions)[:, self.seat]
                if self._origin is None:
                    task.values[0][task.values[1]] = rewards
                else:
                    rewards = rewards + task.parent_returns[task.rows]
                self._visit(states, rewards, task.weights, task.reach, task.values, task.share)
                if should_stop():
                    return False
        self.sets, self.moves, self.keys = self._sets.array, self._moves.array, self._index.keys
        return True

    def regrets(self) -> Array:
        """For each move, the sum over its set's visits. It has meaning only for the traverser's."""
        sets, moves, counts = self.sets, self.moves, self.sets["count"]
        total = (
            moves["gain"] + sets["weight"].repeat(counts) * moves["baseline"] - sets["value"].repeat(counts)
        )
        return np.where(moves["explore"] > 0, total, 0.0)

    def observations(self, chosen: Array) -> tuple[Array, Array]:
        """The tensors and masks of the sets that a boolean array picks."""
        game, start = self._game, 0
        tensors = [np.empty((0, game.observation_size), np.float32)]
        masks = [np.empty((0, game.num_actions), np.int8)]
        for chunk_tensors, chunk_masks in self._seen or ():
            rows = np.flatnonzero(chosen[start : start + len(chunk_masks)])
            tensors.append(chunk_tensors.take(rows, axis=0))
            masks.append(chunk_masks.take(rows, axis=0))
            start += len(chunk_masks)
        return np.concatenate(tensors), np.concatenate(masks)

    def samples(self, chosen: Array, per_move: Array) -> dict[str, Array]:
        """Those observations, each with its moves' numbers as one float32 row of `targets`."""
        tensors, masks = self.observations(chosen)
        targets = np.zeros(masks.shape, np.float32)
        targets[masks != 0] = per_move[chosen.repeat(self.sets["count"])]
        return {"tensors": tensors, "masks": masks, "targets": targets}

    def _visit(
        self,
        states: Array,
        returns: Array,
        weights: Array,
        reach: Array,
        values: tuple[Array, slice],
        share: float,
    ) -> None:
        game, scheme = self._game, self._scheme
        self.nodes += len(states)
        players = game.player(states)
        if self._origin is not None:
            values[0][values[1]] = np.where(players == TERMINAL, returns - self._origin, 0.0)
        deciding, dealing = (players >= 0).nonzero()[0], (players == CHANCE).nonzero()[0]
        if not (len(deciding) or len(dealing)):
            return
        places, probs = np.empty(len(states), np.int32), _NO_PROBS
        if len(deciding):
            places[deciding] = self._identify(states.take(deciding, axis=0), players[deciding])
        if len(dealing):
            places[dealing], probs = np.arange(len(dealing)), game.chance_probs(states.take(dealing, axis=0))
        sets, moves = self._sets.array, self._moves.array
        most, added = steps.count_children(
            players, places, sets, moves, probs.shape[1], self.seat, scheme.full
        )
        nodes = (players, places, weights, reach, np.zeros(len(states), np.bool_))
        children = (
            np.empty(most, EDGE),
            np.empty(most, np.int32),
            np.empty(most),
            np.empty((most, reach.shape[1])),
        )
        branching = scheme.growth * share / max(added, 1e-9)
        size = steps.descend(nodes, probs, sets, moves, self.seat, scheme, branching, self._streams, children)
        edges, child_values = children[0][:size], np.empty(size)
        self._stack.append(_Ascent(nodes, edges, child_values, values))
        columns = (edges["parent"], *children[1:])
        for start in range(0, size, self._step):
            chunk = slice(start, min(start + self._step, size))
            part = [column[chunk] for column in columns]
            part_share = share * (chunk.stop - start) / size
            self._stack.append(_Descent._make([states, returns, *part, (child_values, chunk), part_share]))

    def _identify(self, states: Array, seats: Array) -> Array:
        tensors, masks = self._game.observe(states, seats), self._game.legal_mask(states)
        keys, known = observation_keys(tensors, masks), len(self._index)
        found = self._index.add(keys)
        if len(self._index) > known:
            new = first_of_new(found, known, len(self._index))
            states, tensors, masks = (column.take(new, axis=0) for column in (states, tensors, masks))
            seats, first = seats[new], len(self._moves)
            self._sets.grow_to(len(self._index))
            self._moves.grow_to(first + int(np.count_nonzero(masks)))
            sets, moves = self._sets.array[known:], self._moves.array
            steps.list_moves(masks, seats, sets, moves, first)
            counts = sets["count"].copy()
            if np.count_nonzero(counts) < len(counts):
                raise no_legal_action(self._game, states[counts.argmin()], int(seats[counts.argmin()]))
            self._policy(
                NewInfosets(self.seat, keys[new], states, tensors, masks, seats, counts, sets, moves[first:])
            )
            if self._seen is not None:
                self._seen.append((tensors, masks))
        return found
