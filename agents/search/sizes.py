"""Action translation in betting games, by the pseudo-harmonic rule (Ganzfried and Sandholm 2013).

That rule takes a size that the small game lacks for one of its two neighbours, at random. An agent that drew
once and remembered would not be a function of its observation. So this one follows every *reading* of the
real line as a line of the small game, and weighs each by its chance, times the chance that it would have
made its own moves there. By Kuhn's theorem the two play alike.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from agents.search.memory import Memory, groups_of
from regret_envs.abstraction.betting import CALL, RAISE, Betting
from regret_envs.engines.playout import batch_rows
from regret_envs.policy import Policy, ask
from regret_envs.util.jit import Array

#: The most readings of one line. Past this the least likely are dropped.
_MOST_READINGS = 32

_KEPT_BYTES = 64 << 20


def pseudo_harmonic(smaller: float, larger: float, size: float) -> float:
    """The chance that a size is taken for the smaller of its neighbours. All are fractions of the pot."""
    return (larger - size) * (1 + smaller) / ((larger - smaller) * (1 + size))


class _Reading(NamedTuple):
    chance: float
    #: The small game's state, or None once it has no decision that matches the real one.
    state: Array | None
    #: The seat's own decisions on the way: each one's state, and its action there.
    own: tuple[tuple[Array, int], ...]


class _Plan(NamedTuple):
    """How to answer one line of betting, whatever the cards."""

    states: Array  #: the small game's states to ask about
    chances: Array  #: of each reading
    steps: list[list[tuple[int, int]]]  #: for each reading, a place in `states` and the action taken there
    #: For each reading: the place of its last state, or -1 to call; its actions; and the real action for each.
    ends: list[tuple[int, Array, Array]]


class SizeTranslator:
    """Plays the `real` betting with a policy for the `small` one."""

    def __init__(self, real: Betting, small: Betting, policy: Policy) -> None:
        self._real, self._small, self._policy, self._plans = real, small, policy, Memory(_KEPT_BYTES)

    def probs(self, tensors: Array, masks: Array) -> Array:
        """The probabilities for a batch of real observations."""
        keys, cards = self._real.keys(tensors, masks), self._real.cards_in(tensors)
        lines = [
            (
                rows,
                self._plans.get(int(keys[rows[0]]), lambda row=rows[0]: self._plan(tensors[row], masks[row])),
            )  # type: ignore[misc]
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
                plan, own.reshape(len(plan.states), len(rows), game.num_actions), masks.shape[1]
            )
        return probs

    def first_unknown(self, moves: list[int]) -> int | None:
        """The place of the first of some real moves that the small game lacks, if there is one."""
        real, small = self._real.start(), self._small.start()
        for place, move in enumerate(moves):
            actions, chips = self._in_real_chips(real, small)
            same = np.flatnonzero(chips == self._chips(real, move))
            if not len(same):
                return place
            real, small = self._real.after(real, move), self._small.after(small, int(actions[same[0]]))
        return None

    def _plan(self, tensor: Array, mask: Array) -> _Plan:
        moves, real = self._real.moves_in(tensor), [self._real.start()]
        for move in moves:
            real.append(self._real.after(real[-1], move))
        readings = [_Reading(1.0, self._small.start(), ())]
        for move, before, after in zip(moves, real, real[1:], strict=False):
            own = before[0] == real[-1][0]
            readings = [new for old in readings for new in self._follow(old, move, before, after, own=own)]
            readings = sorted(readings, key=lambda reading: -reading.chance)[:_MOST_READINGS]
        places: dict[bytes, int] = {}

        def place(state: Array) -> int:
            return places.setdefault(state.tobytes(), len(places))

        steps, ends = [], []
        for _, state, taken in readings:
            # A single reading needs no weight.
            steps.append([(place(earlier), action) for earlier, action in taken if len(readings) > 1])
            if state is None:
                ends.append((-1, np.zeros(0, np.intp), np.array([CALL if mask[CALL] else mask.argmax()])))
            else:
                actions, chips = self._in_real_chips(real[-1], state)
                ends.append((place(state), actions, self._nearest(real[-1], mask, chips)))
        states = np.frombuffer(b"".join(places), np.int32).reshape(len(places), len(self._small.start()))
        return _Plan(states, np.array([reading.chance for reading in readings]), steps, ends)

    def _follow(
        self, reading: _Reading, move: int, before: Array, after: Array, *, own: bool
    ) -> list[_Reading]:
        """What a reading may become with one more real move."""
        if (state := reading.state) is None:
            return [reading]
        actions, chips = self._in_real_chips(before, state)
        played = self._nearest(before, self._real.game.legal_mask(before[None])[0], chips) == move
        if own and played.any():
            choices = [(action, 1.0, (*reading.own, (state, action))) for action in actions[played].tolist()]
        else:
            choices = [
                (int(actions[i]), share, reading.own) for i, share in self._neighbours(before, move, chips)
            ]
        followed = []
        for action, share, taken in choices:
            small = self._small.after(state, action)
            in_step = small[0] == after[0] and self._small.rounds(small[None]) == self._real.rounds(
                after[None]
            )
            followed.append(_Reading(reading.chance * share, small if in_step else None, taken))
        return followed

    def _neighbours(self, state: Array, move: int, chips: Array) -> list[tuple[int, float]]:
        """The places among `chips` that a real move is taken for, and the chance of each."""
        size, above = self._chips(state, move), int(np.searchsorted(chips, self._chips(state, move), "right"))
        # A raise is never taken for a call if there is any to take it for, since the turn would not come back.
        if above in (0, len(chips)) or chips[above - 1] == size:
            return [(max(above - 1, 0), 1.0)]
        if chips[above - 1] <= 0:
            return [(above, 1.0)]
        pot = float(self._real.pots(state[None])[0])
        lower = pseudo_harmonic(chips[above - 1] / pot, chips[above] / pot, size / pot)
        return [(above - 1, lower), (above, 1 - lower)]

    def _chips(self, state: Array, move: int) -> int:
        """The size of a real move, with -1 for a fold and 0 for a call."""
        return (
            move - CALL
            if move < RAISE
            else int(self._real.raises(state[None], np.array([move], np.int32))[0])
        )

    def _in_real_chips(self, real: Array, small: Array) -> tuple[Array, Array]:
        """The small game's actions, and the size that each stands for in the real pot, as `_chips` has it."""
        mask = self._small.game.legal_mask(small[None])[0]
        (raises, chips), passive = self._small.offered(small, mask), np.flatnonzero(mask[:RAISE])
        least, most = self._real.span(real)
        scaled = np.floor(chips * self._real.pots(real[None]) / self._small.pots(small[None]) + 0.5)
        scaled = np.where(self._small.is_all_in(small, chips), most, np.clip(scaled, least, most))
        return np.concatenate((passive, raises)), np.concatenate((passive - CALL, np.maximum(scaled, 0)))

    def _nearest(self, state: Array, mask: Array, chips: Array) -> Array:
        """The action of a real mask for each size. A raise stays a raise if there is one, and a fold may be free."""
        (raises, offered), passive = self._real.offered(state, mask), np.flatnonzero(mask[:RAISE])
        actions, sizes = np.concatenate((passive, raises)), np.concatenate((passive - CALL, offered))
        distances = np.abs(chips[:, None] - sizes) + 1e9 * ((chips[:, None] > 0) != (sizes > 0))
        nearest: Array = actions[distances.argmin(axis=1)]
        return nearest


def _mix(plan: _Plan, answers: Array, num_actions: int) -> Array:
    """The real probabilities of some hands, from the small game's `answers[state, hand, action]`."""
    weights = plan.chances[:, None].repeat(answers.shape[1], axis=1)
    for weight, steps in zip(weights, plan.steps, strict=True):
        for place, action in steps:
            weight *= answers[place, :, action]
    # A hand that would never have come this way counts every reading by its chance alone.
    weights = np.where(weights.any(axis=0), weights, plan.chances[:, None])
    probs = np.zeros((answers.shape[1], num_actions))
    for weight, (place, actions, real_actions) in zip(weights / weights.sum(axis=0), plan.ends, strict=True):
        if place < 0:
            probs[:, real_actions[0]] += weight
        for action, real_action in zip(actions.tolist(), real_actions.tolist(), strict=False):
            probs[:, real_action] += weight * answers[place, :, action]
    return probs
