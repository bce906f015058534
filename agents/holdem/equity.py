"""A rule-based hold'em player, which bets by its equity and calls by the pot odds."""

from __future__ import annotations

import math

import numpy as np

from agents.core.agent import Saveable
from regret_envs.errors import UnsupportedGameError
from regret_envs.game import cache_of
from regret_envs.holdem import showdowns
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import (
    BOARD,
    BOARD_SIZES,
    CALL,
    FOLD,
    HIGHEST,
    HOLE,
    PLAYER,
    RAISE,
    RAISES,
    ROUND,
    Rules,
    column,
    raise_column,
)
from regret_envs.holdem.rules import amount_of, card_set, chips_left, is_live, pot_raise, to_call
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import never_draws
from regret_envs.util.jit import Array, embedded, inline, kernel
from regret_envs.util.keys import mix

#: Showdowns sampled for an equity. Before the flop there are few hands, and the cache holds them all.
_SAMPLES, _PREFLOP_SAMPLES = 128, 4096

#: An entry of the cache is one word, so threads may share it: 48 bits of a hash, and the equity in 16.
_CACHE_ENTRIES, _LEVELS = 1 << 21, 0xFFFF

_BET_SIZE, _BLUFFS = 0.75, 0.12


@never_draws
class EquityAgent(Saveable):
    """A sound rule-based hold'em player for any number of seats: the opponent worth beating.

    It estimates its equity against as many random hands as are still in, and discounts that for each raise
    by the others. It raises by about three quarters of the pot when it is well ahead, calls when the pot odds
    allow, and sometimes bluffs against one opponent. Its samples are seeded by the cards that it sees, so it
    is a fixed policy. It does not know a spot's ranges.

    Args:
        game: `holdem`, `limit_holdem` or `flop_holdem`, with any options.

    Raises:
        RegretError: If the game is not hold'em.

    Example:
        >>> import agents, evaluation
        >>> players = [agents.EquityAgent("limit_holdem"), agents.RandomAgent()]
        >>> bool(evaluation.play_match("limit_holdem", players, 2000).mbb[0] > 500)
        True
    """

    game: HoldemGame

    def __init__(self, game: GameLike) -> None:
        loaded = load_game(game)
        if not isinstance(loaded, HoldemGame):
            raise UnsupportedGameError(
                f"EquityAgent plays holdem, limit_holdem and flop_holdem, and cannot play {loaded}."
            )
        self.game = loaded

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        if "equities" not in (cache := cache_of(self.game)):
            cache["equities"] = np.zeros(_CACHE_ENTRIES, np.uint64)
        states = self.game.states_from(np.ascontiguousarray(tensors, np.float32))
        probs = np.zeros(masks.shape)
        _decide(states, np.ascontiguousarray(masks, np.int8), self.game.rules, cache["equities"], probs)
        return probs


@embedded
def _equity(row: Array, rules: Rules, opponents: int, cache: Array) -> float:
    own = card_set(row, rules, column(row[PLAYER], HOLE), 2)
    board = card_set(row, rules, BOARD, 5)
    key = mix(mix(mix(np.uint64(own)) + np.uint64(board)) + np.uint64(opponents))
    slot, tag = key % np.uint64(_CACHE_ENTRIES), key & ~np.uint64(_LEVELS)
    entry = cache[slot]
    if entry & ~np.uint64(_LEVELS) != tag:
        samples, size = _SAMPLES if board else _PREFLOP_SAMPLES, BOARD_SIZES[rules.last_round]
        found = showdowns.equity_against_field(own, board, opponents, rules.card_bits, size, samples, key)
        entry = cache[slot] = tag | np.uint64(found * _LEVELS)
    return float(entry & np.uint64(_LEVELS)) / _LEVELS


@inline
def _ramp(lead: float) -> float:
    """From 0 to 1 as a lead passes 0, so that close decisions are mixed."""
    return min(max(0.5 + lead / 0.08, 0.0), 1.0)


@inline
def _nearest_raise(row: Array, rules: Rules, mask: Array) -> tuple[int, int]:
    """The legal raise that is nearest to the usual size, and its amount. The action is 0 if there is none."""
    wanted, best, amount = pot_raise(row, rules, _BET_SIZE), 0, 0
    for action in range(RAISE, len(mask)):
        if mask[action]:
            offered = amount_of(row, rules, action)
            if not best or abs(offered - wanted) < abs(amount - wanted):
                best, amount = action, offered
    return best, amount


@embedded
def _weigh_actions(row: Array, rules: Rules, mask: Array, cache: Array, probs: Array) -> None:
    seat = row[PLAYER]
    owed, opponents, final_pot, pressure = to_call(row, rules, seat), 0, rules.dead_pot, 0.0
    stake = rules.stacks[seat] - chips_left(row, rules, seat) + owed
    for other in range(rules.players):
        put_in = rules.stacks[other] - chips_left(row, rules, other)
        if is_live(row, other):
            opponents, put_in = opponents + (other != seat), rules.stacks[other]
        final_pot += min(put_in, stake)  # if all who are still in call
    odds = owed / max(final_pot, 1)
    for nth in range(row[RAISES]):
        record = row[raise_column(rules, nth)]
        if record & 15 != seat:
            pressure += 0.2 + odds if record >> 4 == row[ROUND] else 0.15
    equity = _equity(row, rules, opponents, cache) ** (1 + pressure / math.sqrt(max(opponents, 1)))
    fair = 1 / (opponents + 1)
    # In a crowd most players fold, and those who stay hold good hands, so a call needs a margin.
    staying = _ramp((equity - odds * (1.3 - 0.8 * fair)) / (2 * fair)) if owed else 1.0
    action, amount = _nearest_raise(row, rules, mask)
    # Only good hands call a bet of more than the pot.
    overbet = max(1 - (final_pot + 1) / (amount - row[HIGHEST] + 1), 0) if action else 0.0
    raising = _ramp((equity - fair - (0.04 + 0.04 * opponents + 0.25 * overbet) * fair) / (2 * fair))
    if opponents == 1 and not owed and not overbet and equity < 0.35:
        raising = _BLUFFS
    raising = min(raising, staying) if action else 0.0
    probs[action] = raising
    probs[FOLD], probs[CALL] = mask[FOLD] * (1 - staying), mask[CALL] * (staying - raising)


@kernel
def _decide(rows: Array, masks: Array, rules: Rules, cache: Array, probs: Array) -> None:
    for i in range(len(rows)):
        if rows[i, PLAYER] >= 0:
            _weigh_actions(rows[i], rules, masks[i], cache, probs[i])
        # A caller's own mask may rule out what the rules allow.
        total, legal = 0.0, 0
        for action in range(masks.shape[1]):
            total, legal = total + probs[i, action], legal + masks[i, action]
        for action in range(masks.shape[1]):
            probs[i, action] = probs[i, action] / total if total else masks[i, action] / legal
