"""Asks a blueprint about all hands at a decision, with one question for each of its buckets."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.search.lifting import LiftedAgent
from agents.search.sizes import SizeTranslator
from regret_envs.abstraction.betting import betting_of
from regret_envs.abstraction.buckets import CardGame
from regret_envs.holdem.layout import BOARD_SIZES, ROUND
from regret_envs.policy import ask, is_exactly
from regret_envs.util.jit import Array


def plays_by_bucket(policy: Any) -> bool:
    """Whether a policy's answers surely depend on the cards only through their buckets."""
    return (
        is_exactly(policy, LiftedAgent)
        and isinstance(policy.agent.game, CardGame)
        and (policy.translator is None or isinstance(policy.translator, SizeTranslator))
    )


class BucketAnswers:
    """Such a policy's probabilities for some `cards`, which are rows of a board and a hand."""

    def __init__(self, policy: Any, cards: Array) -> None:
        self._policy, self._cards, self._small = policy, cards, policy.agent.game
        self._betting: Any = betting_of(self._small)
        #: By round: one hand of each bucket, and each hand's place among those.
        self._distinct: dict[int, tuple[Array, Array]] = {}

    def __call__(self, state: Array, mask: Array) -> Array:
        """float64[hands, actions] at one decision of the real game."""
        if self._policy.translator is None:
            return self._ask(state)
        tensor = self._policy.game.observe(state[None], state[:1])[0]
        probs: Array = self._policy.translator.line_probs(tensor, mask, self._ask, len(self._cards))
        return probs

    def _ask(self, state: Array) -> Array:
        if (round_ := int(state[ROUND])) not in self._distinct:
            cards = self._cards.copy()
            cards[:, BOARD_SIZES[round_] : 5] = -1
            buckets = self._small.buckets.of_cards(cards)[1]
            kinds = np.where(buckets >= 0, buckets, np.arange(len(cards)))
            _, firsts, like = np.unique(kinds, return_index=True, return_inverse=True)
            self._distinct[round_] = cards[firsts], like
        cards, like = self._distinct[round_]
        self._betting.put_cards(states := state[None].repeat(len(cards), axis=0), cards)
        return ask(self._small, self._policy.agent, states, fixed=True)[like]
