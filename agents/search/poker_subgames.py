"""The subgames of `leduc` and `poker`. Each has every pair of hands, and all of the game's actions."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.search.betting_subgames import BettingSubgames, Cards, Turn
from agents.search.sequence_subgame import SequenceSubgame, check_nodes
from agents.search.subgames import Place, Settings, Solution
from regret_envs.abstraction.betting import PokerBetting
from regret_envs.engines.sequence_form.compiler import Roots
from regret_envs.engines.walk import Edges, Nodes, chance_moves, edges_from, join, walk
from regret_envs.game import TERMINAL, Game
from regret_envs.policy import Policy, ask
from regret_envs.util.jit import Array


class PokerSubgames(BettingSubgames):
    """A hand is one card."""

    betting: PokerBetting

    def __init__(self, game: Game, blueprint: Policy, settings: Settings) -> None:
        super().__init__(game, blueprint, settings)
        self.hands = np.arange(game.num_hands, dtype=np.int32)[:, None]
        self.first_ranges = [np.ones(game.num_hands)] * 2

    @classmethod
    def rounds(cls, game: Any) -> range:
        return range(1, len(PokerBetting(game, game).board_sizes) + 1)

    def possible(self, seat: int, board: Cards) -> Array:
        return self.betting.cards_left(board) > 0

    def subgame(self, place: Place) -> SequenceSubgame:
        turn, board = self.turn_at(place)
        check_nodes(len(self.hands) ** 2, self.settings.max_bytes)
        return SequenceSubgame(
            self.game, self._roots(turn.after, board), self.blueprint, self.settings.max_bytes
        )

    def _roots(self, state: Array, board: Cards) -> Roots:
        states, chances, hands = self.betting.every_deal(state, board)
        return Roots(states, chances / chances.max(), hands, (len(self.hands),) * 2)

    def known_values(
        self, turn: Turn, board: Cards, seat: int, reach: Array, above: Solution | None
    ) -> Array:
        game, (before, chances, hands, _), values = self.game, self._roots(turn.before, board), []
        for action in np.flatnonzero(ask(game, self.blueprint, before).any(axis=0)).tolist():
            states = before.copy()
            won = game.apply(states, np.full(len(states), action, np.int32))[:, 1 - seat]
            won += self._self_play_values(states, 1 - seat)
            values.append(np.bincount(hands[:, 1 - seat], won * chances * reach[hands[:, seat]], len(reach)))
        best: Array = np.max(values, axis=0)
        return best

    def _self_play_values(self, states: Array, seat: int) -> Array:
        """What a seat gets from each of some states on, if both seats play by the blueprint."""

        def played(game: Game, nodes: Nodes) -> Edges:
            rows = np.flatnonzero(nodes.players >= 0)
            probs = ask(game, self.blueprint, nodes.states[rows]) if len(rows) else np.empty((0, 1))
            return join(edges_from(rows, probs), chance_moves(game, nodes))

        values = np.zeros(len(states))
        for nodes in walk(self.game, states, moves=played):
            nodes.data = (
                np.arange(len(states)) if nodes.edges is None else nodes.parent_data[nodes.edges.rows]
            )
            won = nodes.weights * nodes.returns[:, seat] * (nodes.players == TERMINAL)
            values += np.bincount(nodes.data, won, len(values))
        return values
