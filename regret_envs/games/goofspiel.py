"""Goofspiel for two with hidden bids: each sees only who won a prize."""

from __future__ import annotations

from typing import Any

import numpy as np

from regret_envs.errors import check_int
from regret_envs.game import TERMINAL, built_in
from regret_envs.games.base import KernelGame, Kernels
from regret_envs.util.jit import Array, kernel

# A row: the player; the rounds finished; seat 0's lead in points; the seats' bids of each round in turn, as
# card + 1.
ROUND, LEAD, BIDS = 1, 2, 3

Rules = tuple[int]


@kernel
def _legal(rows: Array, rules: Rules, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i, 0] >= 0:
            for card in range(rules[0]):
                out[i, card] = 1
            for past in range(rows[i, ROUND]):
                out[i, rows[i, BIDS + 2 * past + rows[i, 0]] - 1] = 0


@kernel
def _apply(rows: Array, actions: Array, rules: Rules, out: Array) -> None:
    (cards,) = rules
    for i in range(len(rows)):
        seat, bids = rows[i, 0], BIDS + 2 * rows[i, ROUND]
        rows[i, bids + seat] = actions[i] + 1
        rows[i, 0] = 1 - seat
        if seat == 0:
            continue
        rows[i, LEAD] += np.sign(rows[i, bids] - rows[i, bids + 1]) * (cards - rows[i, ROUND])
        rows[i, ROUND] += 1
        if rows[i, ROUND] == cards - 1:
            for bidder in range(2):
                left = cards * (cards + 1) // 2
                for past in range(cards - 1):
                    left -= rows[i, BIDS + 2 * past + bidder]
                rows[i, bids + 2 + bidder] = left
            rows[i, LEAD] += np.sign(rows[i, bids + 2] - rows[i, bids + 3])
            rows[i, ROUND] = cards
            rows[i, 0] = TERMINAL
            out[i, 0], out[i, 1] = np.sign(rows[i, LEAD]), np.sign(-rows[i, LEAD])


@kernel
def _observe(rows: Array, seats: Array, rules: Rules, out: Array) -> None:
    """It sets no entry twice, and reads none, as `state_keys` needs."""
    (cards,) = rules
    for i in range(len(rows)):
        seat = seats[i]
        out[i, seat] = 1
        for past in range(min(rows[i, ROUND] + 1, cards)):
            own, other = rows[i, BIDS + 2 * past + seat], rows[i, BIDS + 2 * past + 1 - seat]
            if own:
                out[i, 2 + past * (cards + 3) + own - 1] = 1
            if past < rows[i, ROUND]:
                out[i, 2 + past * (cards + 3) + cards + 1 + np.sign(own - other)] = 1


@built_in
class Goofspiel(KernelGame):
    """Goofspiel: bid one card for each prize, from the highest prize down. The most points win."""

    name = "goofspiel"
    num_players = 2
    payoff_range = (-1.0, 1.0)
    payoff_sum = 0.0
    simultaneous = True
    kernels = Kernels(_legal, None, _apply, _observe)
    _writes_entries_once = True

    def __init__(self, cards: int = 4) -> None:
        cards = check_int("cards", cards, 2, 100)
        self.identify({"cards": cards})
        self.action_names = tuple(f"bid {card + 1}" for card in range(cards))
        self.observation_size = 2 + cards * (cards + 3)
        self.rules = (cards,)
        self.start = np.zeros(BIDS + 2 * cards, np.int32)

    def _observation_parts(self) -> dict[str, int]:
        return {"seat": 2, "rounds": self.observation_size - 2}

    def information_state(self, state: Any, seat: int) -> str:
        cards, bids = self.num_actions, state[BIDS:].reshape(-1, 2)
        parts = []
        for past in range(min(state[ROUND] + 1, cards)):
            own, other = bids[past, seat], bids[past, 1 - seat]
            text = f"prize {cards - past}: " + (f"bid {own}" if own else "open")
            if past < state[ROUND]:
                text += ", won" if own > other else ", lost" if own < other else ", tied"
            parts.append(text)
        return "; ".join(parts)
