"""Checks, while a user's game is compiled, every declaration that the tree's kernels will rely on."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.walk import Edges, Nodes
from regret_envs.errors import BrokenRuleError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, mix_array, observation_keys


class Declarations:
    """Each check raises a `BrokenRuleError` that names the declaration at fault.

    Args:
        game: The game that is being compiled.
        blocks: Whether its payoffs are stored as dense blocks over hands, which trusts `num_hands`.
    """

    def __init__(self, game: Game, blocks: bool) -> None:
        self._game, self._blocks = game, blocks
        self._public, self._movers = KeyIndex(), DynamicArray(np.int32)

    def check_nodes(self, nodes: Nodes, hands: Array, public: Array) -> None:
        """Check who moves in a batch, what has been dealt, and what the endings pay."""
        game, players = self._game, nodes.players
        if players.min() < TERMINAL or players.max() >= game.num_players:
            odd = players.min() if players.min() < TERMINAL else players.max()
            raise BrokenRuleError(
                f"{game} declares num_players = {game.num_players}, but player {odd} moves."
            )
        self.check_returns(nodes.returns[players == TERMINAL])
        if not self._blocks:
            return
        if hands.max() >= game.num_hands:
            raise self._false_hands(f"it deals hand {hands.max()}, and hands are numbered from 0")
        if nodes.depth < game.num_players:
            if (players != CHANCE).any():
                raise self._false_hands("it does not open with one chance move for each seat")
            return
        going, known = players != TERMINAL, len(self._public)
        slots = self._public.add(public[going])
        self._movers.grow_to(len(self._public))
        self._movers.array[slots[slots >= known]] = players[going][slots >= known]
        if (self._movers.array[slots] != players[going]).any():
            raise self._false_hands("whose turn it is depends on the hands")

    def check_chance(self, nodes: Nodes, edges: Edges) -> None:
        """Check that chance's moves from a batch are distributions."""
        totals = np.bincount(edges.rows, edges.probs, len(nodes.players))[nodes.players == CHANCE]
        if not ((np.abs(totals - 1) <= 1e-6).all() and (edges.probs > 0).all()):
            raise BrokenRuleError(
                f"In {self._game}, chance probabilities must be 0 or more and sum to 1, and some sum to "
                f"{totals[np.abs(totals - 1).argmax()]:g}. Is num_chance_outcomes large enough?"
            )

    def check_views(self, states: Array, rows: Array, seats: Array, keys: Array) -> None:
        """Check that the seats see no more than the information sets with these keys hold."""
        if self._blocks:
            game, states = self._game, states.take(rows, axis=0)
            wrong = observation_keys(game.observe(states, seats), game.legal_mask(states)) != keys
            if wrong.any():
                text = game.information_state(states[wrong.argmax()], int(seats[wrong.argmax()]))
                raise self._false_hands(f"at {text!r} a seat knows more than its hand and the later moves")

    def check_infosets(self, keys: Array, parents: Array) -> None:
        """Check that the seats can tell apart all the information sets that were found."""
        if self._blocks and len(np.unique(mix_array(keys + parents.astype(np.uint64)))) < len(keys):
            raise self._false_hands("a seat does not see its own hand, or one of the later moves")

    def check_returns(self, returns: Array) -> None:
        """Check what some endings pay."""
        game = self._game
        if not np.isfinite(returns).all():
            raise BrokenRuleError(f"{game} pays a reward that is not finite. check_game finds where.")
        # Blocks hold one seat's payoffs if the game is zero-sum, however that is declared.
        total = 0.0 if game.zero_sum else game.payoff_sum
        if total is not None and len(returns):
            wrong = np.abs(returns.sum(axis=1) - total) > 1e-6 * np.abs(returns).max() + 1e-12 * self._stake
            if wrong.any():
                raise BrokenRuleError(
                    f"{game} declares that returns add up to payoff_sum, {total:g}, but one episode pays "
                    f"{returns[wrong.argmax()].tolist()}. Correct that or remove it; check_game finds where."
                )

    @property
    def _stake(self) -> float:
        """The size of the game's payoffs, against which rounding is judged."""
        return max((abs(end) for end in self._game.payoff_range if np.isfinite(end)), default=0.0)

    def _false_hands(self, cause: str) -> BrokenRuleError:
        game = self._game
        return BrokenRuleError(
            f"{game} declares num_hands = {game.num_hands}, but {cause}. Correct or remove it."
        )
