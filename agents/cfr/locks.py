"""Locks: decisions at which the solver keeps a given strategy."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.lines import choose_move, split_line, states_after
from regret_envs.engines.sequence_form import Tree
from regret_envs.errors import InputError, InputTypeError, suggest
from regret_envs.game import Game
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import PLAYER
from regret_envs.holdem.lines import Line, boards_of, follow_line
from regret_envs.holdem.public_tree.engine import Layout
from regret_envs.holdem.ranges import parse_range
from regret_envs.policy import SUM_TOLERANCE
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys
from regret_envs.util.vectors import WIDTH


class Lock(NamedTuple):
    """A strategy that `CFRAgent` keeps at one decision, while it solves the rest of the game.

    Attributes:
        line: The moves that lead to the decision, such as "check, bet 33", or "" for the first. Board cards
            may stand where they are dealt, as in "check, check / 2h, check"; without them the lock holds on
            every card. Outside hold'em, the text of one information set serves too.
        strategy: The name of the move to make, or a dict of probabilities by name.
        hands: Lock only these hands of the seat to move: a range in hold'em, and otherwise the names of
            private hands, such as "J, Q". By default, all of them. A hand with any weight in the range is
            locked wholly.

    Example:
        >>> import agents
        >>> never_bluffs = agents.Lock("", "check", hands="J")
        >>> agents.CFRAgent("kuhn", locks=[never_bluffs]).learn(100).average_policy()["J, no moves yet"]
        {'check': 1.0, 'bet': 0.0}
    """

    line: str | Sequence[str]
    strategy: str | Mapping[str, float]
    hands: Any = None


def check_locks(locks: Any) -> list[Lock]:
    """Locks from `Lock`s, or from the dicts or tuples that a file or a command line has.

    They are copies, so that an agent's file has the locks that it solved under, whatever the caller changes.
    """
    locks = [locks] if isinstance(locks, Lock | Mapping) else locks
    try:
        given = [Lock(**lock) if isinstance(lock, Mapping) else Lock(*_parts(lock)) for lock in locks]
        return [Lock._make(dict(p) if isinstance(p, Mapping) else copy.copy(p) for p in one) for one in given]
    except TypeError:
        raise InputTypeError(
            f"locks must be a list of agents.Lock(line, strategy, hands), not {locks!r}."
        ) from None


def _parts(lock: Any) -> Sequence[Any]:
    if not isinstance(lock, list | tuple):
        raise TypeError
    return lock


def _probabilities(game: Game, batch: Array, lock: Lock) -> Array:
    """A lock's probability for each legal action in a batch of one."""
    mix = {lock.strategy: 1.0} if isinstance(lock.strategy, str) else lock.strategy
    if not (
        isinstance(mix, Mapping)
        and all(
            isinstance(name, str) and isinstance(p, numbers.Real) and float(p) >= 0 for name, p in mix.items()
        )
        and math.isclose(sum(mix.values()), 1, abs_tol=SUM_TOLERANCE)
    ):
        raise InputError(
            f"A lock's strategy is a move's name, or probabilities by name that sum to 1, not "
            f"{lock.strategy!r}."
        )
    probs = np.zeros(game.num_actions)
    for name, prob in mix.items():
        probs[choose_move(game, batch, name, split_line(lock.line))] += prob
    legal: Array = probs[game.legal_mask(batch)[0] != 0]
    return legal / float(legal.sum())


class HoldemLock(NamedTuple):
    """A lock, read for a hold'em game."""

    given: Lock
    line: Line
    hands: Array  #: bool[hands]
    probs: Array

    @classmethod
    def of(cls, game: HoldemGame, lock: Lock) -> HoldemLock:
        line = follow_line(game, lock.line)
        hands = parse_range(lock.hands, game.deck, "lock's range") > 0
        return cls(lock, line, hands, _probabilities(game, line.state[None], lock))

    def cards(self, game: HoldemGame, boards: Array) -> Iterator[Array]:
        """For each board, int32[n, 7]: the board, and each locked hand that it does not block."""
        hands = game.deck.hands[self.hands]
        for board in boards:
            free = hands[~np.isin(hands, board).any(axis=1)]
            yield np.column_stack((board[None].repeat(len(free), axis=0), free))


def _holds_nowhere(lock: Lock) -> InputError:
    return InputError(f"The seat to move after {lock.line!r} never holds any of the hands {lock.hands!r}.")


def locked_entries(layout: Layout, locks: Sequence[HoldemLock]) -> list[tuple[Array, Array]]:
    """For each seat, the locked places of its public-tree table, and their probabilities. Later locks win."""
    (tree, lookup), game = layout, layout.tree.game
    found: list[list[tuple[Array, Array]]] = [
        [(np.zeros(0, np.int64), np.zeros(0, np.float32))] for _ in range(2)
    ]
    for lock in locks:
        batch, seat = lock.line.state[None], int(lock.line.state[PLAYER])
        (decision,) = lookup.decisions_of(game.observe(batch, game.player(batch)), game.legal_mask(batch))
        # Where suits are renamed and no card is named, the kept boards stand for all of them.
        anywhere = game.spot is None and not any(lock.line.deals)
        kept = tree.boards.cards[tree.boards.tables.depth == lookup.decisions[decision, 1]]
        if anywhere:
            images = tree.boards.symmetries[:, game.deck.hands[lock.hands]]
            hands = np.isin(
                np.arange(len(lock.hands)), game.deck.hand_numbers[images[..., 0], images[..., 1]]
            )
            lock = lock._replace(hands=hands)
        batches = lock.cards(game, kept if anywhere else boards_of(game, lock.line))
        places = np.unique(np.concatenate([lookup.places(np.full(len(c), decision), c) for c in batches]))
        if not len(places := places[places >= 0]):
            raise _holds_nowhere(lock.given)
        entries = places[:, None] + WIDTH * np.arange(len(lock.probs))
        found[seat].append((entries.ravel(), np.tile(lock.probs.astype(np.float32), len(places))))
    result = []
    for parts in found:
        entries, probs = (np.concatenate(column)[::-1] for column in zip(*parts, strict=True))
        entries, last = np.unique(entries, return_index=True)
        result.append((entries, probs[last]))
    return result


def locked_sequences(tree: Tree, locks: Sequence[Lock]) -> Array:
    """For each sequence of a tree, its locked probability or -1. It is empty if there are no locks."""
    game, locked = tree.game, np.full(tree.num_sequences if locks else 0, -1.0)
    for lock in locks:
        states = _holdem_states(game, lock) if isinstance(game, HoldemGame) else _states(tree, lock)
        keys = observation_keys(game.observe(states, game.player(states)), game.legal_mask(states))
        infosets = np.unique(tree.index.find(keys))
        if not len(infosets := infosets[infosets >= 0]):
            raise _holds_nowhere(lock)
        starts, sequences = tree.sequences_at(infosets)
        for infoset, start, stop in zip(infosets, starts, starts[1:], strict=False):
            locked[sequences[start:stop]] = _probabilities(game, tree.states[infoset : infoset + 1], lock)
    return locked


def _holdem_states(game: HoldemGame, given: Lock) -> Array:
    lock = HoldemLock.of(game, given)
    cards = np.concatenate(list(lock.cards(game, boards_of(game, lock.line))))
    states = lock.line.state[None].repeat(len(cards), axis=0)
    game.boards(states)[:], game.holes(states)[:, lock.line.state[PLAYER]] = cards[:, :5], cards[:, 5:]
    return states


def _states(tree: Tree, lock: Lock) -> Array:
    game = tree.game
    try:
        states, hands = states_after(game, split_line(lock.line))
    except InputError:
        seats = game.player(tree.states).tolist()
        named = [game.information_state(*pair) == lock.line for pair in zip(tree.states, seats, strict=True)]
        if lock.hands is not None or not any(named):
            raise
        if sum(named) > 1:
            raise InputError(
                f"{sum(named)} information sets are called {lock.line!r}. Give a line."
            ) from None
        return tree.states.compress(named, axis=0)
    if lock.hands is None:
        return states
    if not game.num_hands:
        raise InputError(f"{game} has no private hands to name. Lock an information set by its text instead.")
    held, wanted = hands[np.arange(len(states)), game.player(states)], split_line(lock.hands)
    for name in set(wanted) - set(held):
        raise InputError(
            f"No hand is called {name!r} after {lock.line!r}. {suggest(name, dict.fromkeys(held))}"
        )
    return states[np.isin(held, wanted)]
