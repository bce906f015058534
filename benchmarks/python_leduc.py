"""Leduc poker in plain Python, with the tree of the built-in game."""

from typing import NamedTuple

from regret_envs import CHANCE, TERMINAL, PythonGame

FOLD, CALL, RAISE = range(3)


class Hand(NamedTuple):
    cards: tuple = ()
    rounds: tuple = ("",)
    stakes: tuple = (1, 1)


def _is_closed(moves):
    return len(moves) > 1 and moves.endswith("c")


class Leduc(PythonGame):
    action_names = ("fold", "call", "raise")

    def start(self):
        return Hand()

    def to_move(self, hand):
        moves = hand.rounds[-1]
        if moves.endswith("f") or (_is_closed(moves) and len(hand.rounds) == 2):
            return TERMINAL
        return CHANCE if len(hand.cards) < 2 or _is_closed(moves) else len(moves) % 2

    def chance_outcomes(self, hand):
        left = [(rank, 2 - hand.cards.count(rank)) for rank in range(3)]
        return [(rank, count / (6 - len(hand.cards))) for rank, count in left if count]

    def legal_actions(self, hand):
        raises = hand.rounds[-1].count("r")
        return [FOLD] * bool(raises) + [CALL] + [RAISE] * (raises < 2)

    def next_state(self, hand, action):
        if (seat := self.to_move(hand)) == CHANCE:
            return Hand((*hand.cards, action), hand.rounds + ("",) * (len(hand.cards) == 2), hand.stakes)
        stakes = list(hand.stakes)
        if action != FOLD:
            stakes[seat] = max(stakes) + (2 * len(hand.rounds) if action == RAISE else 0)
        return Hand(hand.cards, (*hand.rounds[:-1], hand.rounds[-1] + "fcr"[action]), tuple(stakes))

    def payoffs(self, hand):
        if hand.rounds[-1].endswith("f"):
            sign = -1 if len(hand.rounds[-1]) % 2 else 1
        else:
            first, second = (card + 3 * (card == hand.cards[2]) for card in hand.cards[:2])
            sign = (first > second) - (first < second)
        return sign * min(hand.stakes), -sign * min(hand.stakes)

    def information_state(self, hand, seat):
        return f"{hand.cards[seat : seat + 1]} {hand.cards[2:]} {'/'.join(hand.rounds)}"
