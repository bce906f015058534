"""External-sampling MCCFR for heads-up hold'em with buckets in every round.

The betting of such a game is one small tree, whatever the cards. So a whole deal is drawn first and put in
its buckets, and the traversals then run on flat arrays with no simulator. That is the usual way to build a
poker blueprint, and many times faster than `MCCFRAgent`, which finds every node anew since deals never
repeat.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from agents.core.learner import Learner, locked, within_learn
from agents.core.rules import matched, positive_sum
from agents.core.storage import checked_array
from regret_envs.abstraction.buckets import CardGame
from regret_envs.engines.exact import is_heads_up_holdem
from regret_envs.errors import InputError, TooLargeError, check_int
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.holdem.buckets import HoldemBuckets
from regret_envs.holdem.evaluator import strengths
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import BOARD_SIZES, FOLDED, PLAYER, ROUND
from regret_envs.holdem.public_tree.lookup import as_strategy
from regret_envs.holdem.public_tree.size import size_text
from regret_envs.util.draws import uniform_draw
from regret_envs.util.jit import Array, allocating_kernel
from regret_envs.util.keys import KeyIndex, mix, observation_keys

_DEALS = 2048

_MOST_NODES, _MOST_BYTES = 5_000_000, 4 << 30

#: A node of the betting. At an ending, `stake` is what seat 0 wins: by the fold, or if it has the better
#: hand.
_NODE = np.dtype(
    [
        ("seat", "i1"),
        ("round", "i1"),
        ("actions", "i2"),
        ("child", "i4"),
        ("cell", "i8"),
        ("stake", "f4"),
        ("shown", "?"),
    ],
    align=True,
)


class _Deals(NamedTuple):
    buckets: Array  #: int64[n, 2, rounds]
    winners: Array  #: 1 where seat 0 has the better hand, -1 where seat 1 has, and 0 for a tie
    streams: Array


@allocating_kernel
def _traverse(nodes: Array, deals: _Deals, weight: float, regrets: Array, average: Array) -> int:
    """For each deal and seat, try all its moves and draw the other's. Returns the nodes entered."""
    visits, children = np.empty(len(nodes), np.int32), np.empty(len(nodes), np.int32)
    values, entered = np.empty(len(nodes)), 0
    for deal in range(len(deals.winners)):
        buckets, stream = deals.buckets[deal], deals.streams[deal]
        for seat in range(2):
            visits[0], count, at = 0, 1, 0
            while at < count:
                node = nodes[visits[at]]
                children[at], at, actions = count, at + 1, int(node.actions)
                if node.seat == seat:
                    for action in range(actions):
                        visits[count], count = node.child + action, count + 1
                elif node.seat >= 0:
                    first, stream = node.cell + buckets[node.seat, node.round] * actions, mix(stream)
                    total, draw, chosen = positive_sum(regrets, first, actions), uniform_draw(stream), 0
                    for action in range(actions):
                        prob = matched(regrets[first + action], total, actions)
                        average[first + action] += weight * prob
                        chosen = action if prob > 0 and draw >= 0 else chosen
                        draw -= prob
                    visits[count], count = node.child + chosen, count + 1
            for at in range(count - 1, -1, -1):
                node, below = nodes[visits[at]], children[at]
                if node.seat == seat:
                    actions, mean = int(node.actions), 0.0
                    first = node.cell + buckets[seat, node.round] * actions
                    total = positive_sum(regrets, first, actions)
                    for action in range(actions):
                        mean += matched(regrets[first + action], total, actions) * values[below + action]
                    for action in range(actions):
                        regrets[first + action] += weight * (values[below + action] - mean)
                    values[at] = mean
                elif node.seat >= 0:
                    values[at] = values[below]
                else:
                    values[at] = (1 - 2 * seat) * node.stake * (deals.winners[deal] if node.shown else 1)
            entered += count
    return entered


def can_sample_deals(game: Game) -> TypeGuard[CardGame]:
    """Whether `DealSampler` serves a game."""
    if not (isinstance(game, CardGame) and is_heads_up_holdem(game.inner) and game.inner.spot is None):
        return False
    return all(table is not None for table in game.buckets.tables)


class DealSampler(Learner):
    """Linear MCCFR, in which an iteration is a batch of deals. `BlueprintAgent` makes one."""

    game: CardGame

    def __init__(self, game: Game, *, seed: int = 0) -> None:
        super().__init__(game)
        if not can_sample_deals(game):
            raise InputError(f"{game} is not heads-up hold'em with buckets in every round.")
        rules: Any = game.inner
        buckets: Any = game.buckets
        self._rules: HoldemGame = rules
        self._buckets: HoldemBuckets = buckets
        self._seed, self._split = check_int("seed", seed, 0), game.observation_layout["bucket"].start
        self._nodes, keys = self._list_betting()
        self._decisions, self._index = np.flatnonzero(self._nodes["seat"] >= 0), KeyIndex(keys)
        cells = (
            self._nodes["actions"]
            * np.array([buckets.count(r) for r in buckets.rounds])[self._nodes["round"]]
        )
        if 16 * cells.sum() > _MOST_BYTES:
            raise TooLargeError(
                f"The tables of {game} need {size_text(16 * cells.sum())}, and the limit is "
                f"{size_text(_MOST_BYTES)}. Use fewer buckets or sizes."
            )
        self._nodes["cell"] = cells.cumsum() - cells
        self._regrets, self._average = np.zeros(cells.sum()), np.zeros(cells.sum())

    def _list_betting(self) -> tuple[Array, Array]:
        """The nodes, level by level, and the key of each decision. All cards are blank."""
        rules, levels, keys, listed = self._rules, [], [], 0
        states, won = rules.initial_batch(1), np.zeros(1)
        while len(states):
            while len(dealing := np.flatnonzero(states[:, PLAYER] == CHANCE)):
                rules.apply(dealt := states[dealing], np.full(len(dealt), -1, np.int32))
                states[dealing] = dealt
            masks, level = rules.legal_mask(states), np.zeros(len(states), _NODE)
            counts, listed, moving = masks.sum(axis=1), listed + len(states), states[:, PLAYER] != TERMINAL
            if listed + counts.sum() > _MOST_NODES:
                raise TooLargeError(
                    f"{self.game} has over {_MOST_NODES:,} lines of betting. Use fewer sizes or smaller "
                    f"stacks."
                )
            level["seat"], level["round"], level["actions"] = states[:, PLAYER], states[:, ROUND], counts
            level["child"], level["shown"] = listed + counts.cumsum() - counts, states[:, FOLDED] == 0
            level["stake"] = np.where(level["shown"], rules.spent(states).min(axis=1), won)
            levels.append(level)
            tensors = rules.observe(states[moving], states[moving, PLAYER])
            keys.append(self._keys(tensors[:, self._buckets.columns.stop :], masks[moving]))
            rows, actions = masks.nonzero()
            states = states[rows]
            won = rules.apply(states, actions.astype(np.int32))[:, 0]
        return np.concatenate(levels, dtype=_NODE), np.concatenate(keys)

    def _keys(self, tensors: Array, masks: Array) -> Array:
        return observation_keys(np.ascontiguousarray(tensors[:, : self._split]), masks)

    @within_learn
    def step(self) -> int:
        return _traverse(self._nodes, self._deal(), self.iterations + 1.0, self._regrets, self._average)

    def _deal(self) -> _Deals:
        rng, deck, rounds = (
            np.random.default_rng([self._seed, self.iterations]),
            self._rules.deck,
            self._buckets.rounds,
        )
        size, rows = BOARD_SIZES[rounds[-1]], np.arange(_DEALS)
        decks = np.tile(np.arange(deck.size, dtype=np.int32), (_DEALS, 1))
        for place in range(4 + size):
            drawn = rng.integers(place, deck.size, _DEALS)
            decks[:, place], decks[rows, drawn] = decks[rows, drawn], decks[:, place].copy()
        hands, board = decks[:, :4].reshape(-1, 2, 2), decks[:, 4 : 4 + size]
        cards = np.full((_DEALS, 2, len(rounds), 7), -1, np.int32)
        for round_ in rounds:
            cards[:, :, round_, : BOARD_SIZES[round_]] = board[:, None, : BOARD_SIZES[round_]]
        cards[..., 5:] = hands[:, :, None]
        sets = deck.bits[hands].sum(axis=2) + deck.bits[board].sum(axis=1, keepdims=True)
        strengths(sets.ravel(), made := np.empty(sets.size, np.int32))
        buckets = self._buckets.of_cards(cards.reshape(-1, 7))[1].reshape(cards.shape[:3])
        return _Deals(buckets, np.sign(made[::2] - made[1::2]), rng.integers(0, 2**64, _DEALS, np.uint64))

    @locked
    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        found = self._index.find(self._keys(tensors, masks))
        if (found < 0).any():
            raise InputError(f"This observation is of no information set of {self.game}.")
        nodes, weights = self._nodes[self._decisions[found]], np.zeros(masks.shape)
        firsts = nodes["cell"] + tensors[:, self._split :].argmax(axis=1) * nodes["actions"]
        weights[masks != 0] = self._average[(firsts[:, None] + masks.cumsum(axis=1) - 1)[masks != 0]]
        return as_strategy(weights, masks, regrets=False)

    def state_dict(self) -> dict[str, Any]:
        return {"regrets": self._regrets, "average": self._average}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        size = len(self._regrets)
        self._regrets, self._average = (
            checked_array(state, name, np.float64, size) for name in ("regrets", "average")
        )
