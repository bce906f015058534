"""Asks a blueprint about the decisions of a hold'em subgame, which may lack some of the game's bets."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.search.lifting import LiftedAgent
from agents.search.memory import groups_of
from agents.search.sizes import SizeTranslator
from regret_envs.abstraction.betting import HoldemBetting, rules_of
from regret_envs.abstraction.buckets import CardGame
from regret_envs.holdem.game import HoldemGame
from regret_envs.holdem.layout import BOARD_SIZES, RAISE, ROUND
from regret_envs.policy import Policy, ask, ask_observed, is_exactly
from regret_envs.util.jit import Array


def onto_offered(probs: Array, mask: Array) -> Array:
    """Rows of probabilities at one decision, with each raise that a mask lacks moved to its nearest raise."""
    moved, raises = probs * mask, RAISE + np.flatnonzero(mask[RAISE:])
    for action in np.flatnonzero(probs.any(axis=0) & (mask == 0)).tolist():
        moved[:, raises[np.abs(raises - action).argmin()]] += probs[:, action]
    return np.asarray(moved)


class OnOffered:
    """Asks a policy with the real masks of any amount, and answers within narrower ones."""

    def __init__(self, game: HoldemGame, policy: Policy) -> None:
        self._betting, self._game, self._policy = HoldemBetting(game, game), game, policy

    def action_probs(self, observation: Any) -> Array:
        """The probabilities for a dict that holds a batch."""
        game, tensors, masks = self._game, observation["observation"], observation["action_mask"]
        probs = np.empty(masks.shape)
        for rows in groups_of(self._betting.keys(tensors, masks)):
            legal = game.legal_mask(game.states_from(tensors[rows[:1]])).repeat(len(rows), axis=0)
            probs[rows] = onto_offered(
                ask_observed(game, self._policy, tensors[rows], legal, None), masks[rows[0]]
            )
        return probs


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
        self._betting = HoldemBetting(self._small, rules_of(self._small))  # type: ignore[arg-type]
        #: By round: one hand of each bucket, and each hand's place among those.
        self._distinct: dict[int, tuple[Array, Array]] = {}

    def __call__(self, state: Array, mask: Array) -> Array:
        """float64[hands, actions] at one decision of the real game."""
        if self._policy.translator is None:
            return onto_offered(self._ask(state), mask)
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
        probs: Array = ask(self._small, self._policy.agent, states)[like]
        return probs
