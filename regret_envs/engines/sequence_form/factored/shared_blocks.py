"""Dense blocks for a game that has both `num_hands` and `without_memory`, from a walk of a few deals.

A *public world* is the world of every deal after the same moves. Where there are few, each ending's block is
one of theirs, so the walk need only show each seat each of its hands.
"""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.factored.checks import check_episodes
from regret_envs.engines.sequence_form.packing import families_of, pack_blocks
from regret_envs.engines.sequence_form.payoffs import Payoffs, no_sparse
from regret_envs.engines.walk import Nodes
from regret_envs.game import Game, is_built_in
from regret_envs.games.state_keys import key_maker
from regret_envs.state import CHANCE, TERMINAL
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex

#: The most states in all the public worlds together.
_MOST_STATES = 2_000_000


class SharedBlocks:
    """Gathers the leaves of a walk from `roots`. Get one from `shared_blocks`."""

    def __init__(self, game: Game, states: Array, hands: Array, following: Array, values: Array) -> None:
        # Each hand is dealt against the next one up, where that can be.
        order = np.argsort((hands[:, 1] - hands[:, 0] - 1) % game.num_hands, kind="stable")
        walked = np.unique(
            np.concatenate([order[np.unique(own, return_index=True)[1]] for own in hands[order].T])
        )
        self.roots, self.hands, self._following, self._values = (
            states[walked],
            hands[walked],
            following,
            values,
        )
        self._deals, self._first_hands = len(states), len(np.unique(hands[:, 0]))
        self._lines, self._worlds = KeyIndex(), DynamicArray(np.int32)
        self._blocks, self._kinds = KeyIndex(), DynamicArray(np.int32)
        self._ends = DynamicArray(np.int32, 2, game.num_hands)

    def all_nodes(self, walked: int) -> int:
        """The nodes of the whole tree for which so many of the walk's stand."""
        return 1 + self._first_hands + walked * self._deals // len(self.roots)

    def add(self, nodes: Nodes, sequences: Array, hands: Array, public: Array) -> None:
        """Note the public world of each node of a batch, and the sequences that end in it."""
        worlds = np.zeros(len(nodes.states), np.int32)
        if nodes.edges is not None:
            before = self._worlds.array[self._lines.find(nodes.parent_data.public[nodes.edges.rows])]
            worlds = self._following[before, nodes.edges.actions]
        ended = nodes.players == TERMINAL
        for index, known, rows in ((self._lines, self._worlds, ~ended), (self._blocks, self._kinds, ended)):
            slots = index.add(public[rows])
            known.grow_to(len(index))
            known.array[slots] = worlds[rows]
        self._ends.grow_to(len(self._blocks))
        self._ends.array[slots[:, None], (0, 1), hands[ended]] = sequences[ended]

    def finish(self, new_sequence: Array, roots: Array, public_sequences: Array) -> Payoffs:
        ends, kinds = self._ends.array, self._kinds.array
        families = families_of(ends, public_sequences)
        return Payoffs(no_sparse(), pack_blocks(ends, self._values, families, new_sequence, kinds))


def shared_blocks(game: Game) -> SharedBlocks | None:
    """None if there are too many public worlds, or if chance or the hands affect the moves after the deal."""
    if game.num_hands**2 * 8 > _MOST_STATES or game.each_action_once:
        return None
    states, hands, chances = game.initial_batch(1), np.zeros((1, 0), np.int32), np.ones(1)
    for _ in range(2):
        if (game.player(states) != CHANCE).any():
            return None
        rows, dealt = (probs := game.chance_probs(states)).nonzero()
        hands, chances = (
            np.column_stack((hands[rows], dealt)).astype(np.int32),
            chances[rows] * probs[rows, dealt],
        )
        if dealt.max() >= game.num_hands or game.apply(states := states[rows], dealt.astype(np.int32)).any():
            return None
    if not is_built_in(game):
        check_episodes(game)
    found = _public_worlds(game, states, hands)
    if found is None:
        return None
    following, returns = found
    values = np.zeros((len(returns), 2, game.num_hands, game.num_hands))
    values[:, :, hands[:, 0], hands[:, 1]] = returns.transpose(0, 2, 1) * chances
    return SharedBlocks(game, states, hands, following, values)


def _public_worlds(game: Game, deals: Array, hands: Array) -> tuple[Array, Array] | None:
    """For each public world, the one that each action leads to, and each deal's rewards so far."""
    numbers: dict[object, int] = {}
    known: list[tuple[Array | None, Array]] = []

    def number(states: Array, rewards: Array) -> int:
        worlds = None if (game.player(states) == TERMINAL).any() else game.without_memory(states)
        key = worlds if worlds is None else tuple(worlds) if worlds.dtype == object else worlds.tobytes()
        if (place := numbers.setdefault((key, rewards.tobytes()), len(known))) == len(known):
            known.append((worlds, rewards))
        return place if len(np.unique(game.player(states))) == 1 else -1

    following, keys_of = [np.array([number(deals, np.zeros((len(deals), 2)))])], key_maker(game)
    for worlds, rewards in known:
        if following[-1].min() < 0 or len(known) * len(deals) > _MOST_STATES:
            return None
        following.append(after := np.zeros(game.num_actions, np.int32))
        if worlds is None:
            continue
        seats, masks, by_hand = (
            game.player(worlds),
            game.legal_mask(worlds),
            np.zeros(game.num_hands, np.uint64),
        )
        if seats[0] == CHANCE or (masks != masks[0]).any():
            return None
        by_hand[hands[:, seats[0]]] = keys = keys_of(worlds, seats, masks)
        if (by_hand[hands[:, seats[0]]] != keys).any():
            return None
        for action in np.flatnonzero(masks[0]).tolist():
            paid = game.apply(children := worlds.copy(), np.full(len(worlds), action, np.int32))
            after[action] = number(children, rewards + paid)
    if following[-1].min() < 0:
        return None
    return np.array(following[1:]), np.array([rewards for _, rewards in known])
