"""A game of your own in plain Python: checked, solved, measured, and written for Gambit."""

from typing import NamedTuple

import agents
import evaluation
import regret_envs
from regret_envs import CHANCE, TERMINAL


class Hand(NamedTuple):
    cards: tuple[int, ...] = ()
    moves: str = ""


class MyKuhn(regret_envs.PythonGame):
    """Kuhn poker: one card each from J, Q and K, an ante of 1, and at most one bet of 1."""

    action_names = ("pass", "bet")

    def start(self):
        return Hand()

    def to_move(self, hand):
        if len(hand.cards) < 2:
            return CHANCE
        return TERMINAL if hand.moves.endswith(("pp", "bp", "bb")) else len(hand.moves) % 2

    def chance_outcomes(self, hand):
        left = [card for card in range(3) if card not in hand.cards]
        return [(card, 1 / len(left)) for card in left]

    def next_state(self, hand, action):
        if len(hand.cards) < 2:
            return hand._replace(cards=(*hand.cards, action))
        return hand._replace(moves=hand.moves + "pb"[action])

    def payoffs(self, hand):
        if hand.moves.endswith("bp"):
            won = 1 if hand.moves == "bp" else -1
        else:
            won = (2 if "b" in hand.moves else 1) * (1 if hand.cards[0] > hand.cards[1] else -1)
        return won, -won

    def information_state(self, hand, seat):
        card = "JQK"[hand.cards[seat]] if seat < len(hand.cards) else "no card"
        return f"{card} {hand.moves}".strip()


game = MyKuhn()
print(regret_envs.check_game(game))

solver = agents.CFRAgent(game).learn(target=1e-5)
print(solver.average_policy())
print(f"The first player's value is {evaluation.expected_returns(game, solver)[0]:.5f}, or -1/18.")
print(evaluation.play_match(game, [solver, agents.RandomAgent()]))

regret_envs.export_game(game, "my_kuhn.efg")
print(f"Read back from my_kuhn.efg: {regret_envs.check_game('my_kuhn.efg')}")
