"""Action translation in betting games, by the pseudo-harmonic rule (Ganzfried and Sandholm 2013).

That rule takes a size that the small game lacks for one of its two neighbours, at random. An agent that drew
once and remembered would not be a function of its observation. So this one follows every *reading* of the
real line as a line of the small game, and weighs each by its chance, times the chance that it would have
made its own moves there. By Kuhn's theorem the two play alike.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agents.search.memory import Memory, groups_of
from regret_envs.abstraction.betting import CALL, RAISE, Betting
from regret_envs.engines.playout import batch_rows
from regret_envs.policy import Policy, ask
from regret_envs.util.jit import Array

#: The most readings of one line. Past this the least likely are dropped.
_MOST_READINGS = 32

_KEPT_BYTES, _STEP = 64 << 20, 50


def pseudo_harmonic(smaller: float, larger: float, size: float) -> float:
    """The chance that a size is taken for the smaller of its neighbours. All are fractions of the pot."""
    return (larger - size) * (1 + smaller) / ((larger - smaller) * (1 + size))


class _Node:
    """A state of the real or the small game, with blank cards, and the sizes of its actions in rising order.

    A size is the chips by which a raise tops the highest bet. It is 0 for a call, and -1 for a fold.
    """

    def __init__(self, betting: Betting, state: Array, mask: Array | None = None) -> None:
        self._betting, self.state, self._children = betting, state, dict[int, "_Node"]()
        #: Who moves, and in which round.
        self.turn = int(state[0]), int(betting.rounds(state[None])[0])
        if state[0] >= 0:
            mask = betting.game.legal_mask(state[None])[0] if mask is None else mask
            (raises, chips), passive = betting.offered(state, mask), np.flatnonzero(mask[:RAISE])
            self.actions = np.concatenate((passive, raises))
            self.sizes = np.concatenate((passive - CALL, chips))
            self.pot, (self._least, self._most) = int(betting.pots(state[None])[0]), betting.span(state)

    @property
    def nbytes(self) -> int:
        return self.state.nbytes + (2 * self.sizes.nbytes if self.turn[0] >= 0 else 0)

    def child(self, action: int) -> _Node:
        """The node after an action, which is kept."""
        if action not in self._children:
            self._children[action] = _Node(self._betting, self._betting.after(self.state, action))
        return self._children[action]

    def size_of(self, action: int) -> int:
        return int(self.sizes[self.actions.searchsorted(action)])

    def scaled(self, small: _Node) -> list[int]:
        """The size that each action of a small game's node stands for in this pot."""
        sizes = []
        for size, all_in in small.listed:
            rounded = self._most if all_in else (2 * size * self.pot + small.pot) // (2 * small.pot)
            sizes.append(size if size <= 0 else min(max(rounded, self._least), self._most))
        return sizes

    @cached_property
    def listed(self) -> list[tuple[int, bool]]:
        """Each size, and whether it is all-in."""
        return list(
            zip(self.sizes.tolist(), self._betting.is_all_in(self.state, self.sizes).tolist(), strict=True)
        )

    def nearest(self, sizes: list[int]) -> list[int]:
        """The nearest action to each size. A raise stays a raise, if there is one."""
        wanted = np.array(sizes)[:, None]
        distances = np.abs(wanted - self.sizes) + 1e12 * ((wanted > 0) != (self.sizes > 0))
        actions: list[int] = self.actions[distances.argmin(axis=1)].tolist()
        return actions


class _Reading(NamedTuple):
    chance: float
    #: The small game's node, or None once it has no decision that matches the real one.
    node: _Node | None
    #: The seat's own decisions on the way: each one's node, and its action there.
    own: tuple[tuple[_Node, int], ...]


class _Plan(NamedTuple):
    """How to answer one line of betting, whatever the cards."""

    states: Array  #: the small game's states to ask about
    chances: Array  #: of each reading
    steps: list[list[tuple[int, int]]]  #: for each reading, a place in `states` and the action taken there
    #: For each reading: the place of its last state, or -1 to call; its actions; and the real action for
    #: each.
    ends: list[tuple[int, list[int], list[int]]]


class SizeTranslator:
    """Plays the `real` betting with a policy for the `small` one."""

    def __init__(self, real: Betting, small: Betting, policy: Policy) -> None:
        self._real, self._small, self._policy, self._plans = real, small, policy, Memory(_KEPT_BYTES)

    def probs(self, tensors: Array, masks: Array) -> Array:
        """The probabilities for a batch of real observations."""
        keys, cards = self._real.keys(tensors, masks), self._real.cards_in(tensors)
        lines = [
            (rows, self._plan_for(int(keys[rows[0]]), tensors[rows[0]], masks[rows[0]]))
            for rows in groups_of(keys)
        ]
        states = np.concatenate([plan.states.repeat(len(rows), axis=0) for rows, plan in lines])
        self._small.put_cards(
            states, cards[np.concatenate([np.tile(rows, len(plan.states)) for rows, plan in lines])]
        )
        game, step = self._small.game, batch_rows(self._small.game)
        answers = np.empty((len(states), game.num_actions))
        for start in range(0, len(states), step):
            answers[start : start + step] = ask(game, self._policy, states[start : start + step])
        probs, start = np.zeros(masks.shape), 0
        for rows, plan in lines:
            own = answers[start : (start := start + len(rows) * len(plan.states))]
            probs[rows] = _mix(
                plan, list(own.reshape(-1, len(rows), game.num_actions)), len(rows), masks.shape[1]
            )
        return probs

    def line_probs(self, tensor: Array, mask: Array, answer: Callable[[Array], Array], hands: int) -> Array:
        """The probabilities of some hands in an observation's line, from the small game's `answer(state)`."""
        plan = self._plan_for(int(self._real.keys(tensor[None], mask[None])[0]), tensor, mask)
        return _mix(plan, [answer(state) for state in plan.states], hands, len(mask))

    def first_unknown(self, moves: tuple[int, ...]) -> int | None:
        """The place of the first of some real moves that the small game lacks, if there is one."""
        small = self._small_root()
        for place, move in enumerate(moves):
            real = self._real_node(moves[:place])
            if small.turn != real.turn or real.size_of(move) not in (sizes := real.scaled(small)):
                return place
            small = small.child(int(small.actions[sizes.index(real.size_of(move))]))
        return None

    def _small_root(self) -> _Node:
        return self._plans.get("small root", lambda: _Node(self._small, self._small.start()))

    def _real_node(self, moves: tuple[int, ...]) -> _Node:
        def make() -> _Node:
            real = self._real
            return _Node(
                real, real.after(self._real_node(moves[:-1]).state, moves[-1]) if moves else real.start()
            )

        return self._plans.get(moves, make)

    def _read(self, seat: int, moves: tuple[int, ...]) -> list[_Reading]:
        """A seat's readings of some real moves."""

        def follow() -> list[_Reading]:
            if not moves:
                return [_Reading(1.0, self._small_root(), ())]
            before, after = self._real_node(moves[:-1]), self._real_node(moves)
            readings = [
                new
                for old in self._read(seat, moves[:-1])
                for new in _follow(old, seat, moves[-1], before, after)
            ]
            return sorted(readings, key=lambda reading: -reading.chance)[:_MOST_READINGS]

        return self._plans.get((seat, moves), follow)

    def _plan_for(self, key: int, tensor: Array, mask: Array) -> _Plan:
        return self._plans.get(key, lambda: self._plan(tensor, mask))

    def _plan(self, tensor: Array, mask: Array) -> _Plan:
        moves = self._real.moves_in(tensor)
        # In steps, so that a line of hundreds of moves does not recurse too deep.
        counts = (*range(_STEP, len(moves), _STEP), len(moves))
        real = [self._real_node(moves[:count]) for count in counts][-1]
        readings = [self._read(real.turn[0], moves[:count]) for count in counts][-1]
        if not np.array_equal(real.actions, mask.nonzero()[0]):
            real = _Node(self._real, real.state, mask)
        # The moves that all readings share would weigh them all alike.
        paths = zip(*(reading.own for reading in readings), strict=False)
        shared = len(list(itertools.takewhile(lambda steps: len(set(steps)) == 1, paths)))
        places: dict[_Node, int] = {}
        steps, ends = [], list[tuple[int, list[int], list[int]]]()
        for _, node, own in readings:
            steps.append(
                [(places.setdefault(earlier, len(places)), action) for earlier, action in own[shared:]]
            )
            if node is None:
                ends.append((-1, [], real.nearest([0])))
            else:
                real_actions = real.nearest(real.scaled(node))
                ends.append((places.setdefault(node, len(places)), node.actions.tolist(), real_actions))
        states = np.array([node.state for node in places], np.int32).reshape(
            -1, len(self._small_root().state)
        )
        return _Plan(states, np.array([reading.chance for reading in readings]), steps, ends)


def _follow(reading: _Reading, seat: int, move: int, before: _Node, after: _Node) -> list[_Reading]:
    """What a seat's reading may become with one more real move."""
    if (node := reading.node) is None:
        return [reading]
    sizes, actions = before.scaled(node), node.actions.tolist()
    played = before.nearest(sizes) if before.turn[0] == seat else []
    if move in played:
        choices = [(i, 1.0, (*reading.own, (node, actions[i]))) for i, a in enumerate(played) if a == move]
    else:
        neighbours = _neighbours(sizes, before.size_of(move), before.pot)
        choices = [(i, share, reading.own) for i, share in neighbours]
    readings = []
    for i, share, own in choices:
        child = node.child(actions[i])
        readings.append(_Reading(reading.chance * share, child if child.turn == after.turn else None, own))
    return readings


def _neighbours(sizes: list[int], size: int, pot: int) -> list[tuple[int, float]]:
    """The places among some sizes that another is taken for, and the chance of each."""
    above = bisect.bisect_right(sizes, size)
    if above in (0, len(sizes)) or sizes[above - 1] == size:
        return [(max(above - 1, 0), 1.0)]
    # A raise is not taken for a call while there is another choice, since the turn would not come back.
    if sizes[above - 1] <= 0:
        return [(above, 1.0)]
    lower = pseudo_harmonic(sizes[above - 1] / pot, sizes[above] / pot, size / pot)
    return [(above - 1, lower), (above, 1 - lower)]


def _mix(plan: _Plan, answers: Sequence[Array], hands: int, num_actions: int) -> Array:
    """The real probabilities of some hands, from the small game's `answers[state][hand, action]`."""
    weights = plan.chances[:, None].repeat(hands, axis=1)
    for weight, steps in zip(weights, plan.steps, strict=True):
        for place, action in steps:
            weight *= answers[place][:, action]
    # A hand that would never have come this way counts every reading by its chance alone.
    weights = np.where(weights.any(axis=0), weights, plan.chances[:, None])
    probs = np.zeros((hands, num_actions))
    for weight, (place, actions, real_actions) in zip(weights / weights.sum(axis=0), plan.ends, strict=True):
        if place < 0:
            probs[:, real_actions[0]] += weight
        for action, real_action in zip(actions, real_actions, strict=False):
            probs[:, real_action] += weight * answers[place][:, action]
    return probs
