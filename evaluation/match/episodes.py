"""Plays a batch of episodes on given deals, between agents that are fixed or that adapt."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from evaluation.jobs.blame import blaming
from evaluation.jobs.payload import own_copy
from evaluation.match.histories import Histories
from regret_envs.engines.playout import fixed_deals, play
from regret_envs.engines.seats import Seat, Table
from regret_envs.game import Game
from regret_envs.policy import is_adaptive
from regret_envs.util.jit import Array


class TimedSeat(Seat):
    """One of a match's players in one seat. It times the agent, and marks the agent's errors as its own.

    An adaptive agent takes the seat as it was given, as a copy for each of the `rows`.
    """

    def __init__(
        self, game: Game, seat: int, agent: Any, rng: np.random.Generator, player: int, rows: int
    ) -> None:
        self.player, self.seconds, self.decisions = player, 0.0, 0
        with blaming(player):
            copies = [own_copy(agent) for _ in range(rows * is_adaptive(agent))]
        super().__init__(game, seat, copies or [agent], rng)

    def probs(self, states: Array, rows: Array, returns: Array) -> Array:
        started = time.perf_counter()
        with blaming(self.player):
            probs = super().probs(states, rows, returns)
        self.seconds += time.perf_counter() - started
        self.decisions += len(rows)
        return probs

    def finish(self, states: Array, returns: Array) -> None:
        if self.adaptive:
            started = time.perf_counter()
            with blaming(self.player):
                super().finish(states, returns)
            self.seconds += time.perf_counter() - started


def play_deals(
    game: Game, seats: Sequence[Seat], deals: Array, histories: Histories | None = None
) -> tuple[Array, Array]:
    """Play one episode for each uint64 deal. Returns each seat's returns, and the leaves of `histories`."""
    table, states, nodes = Table(seats), game.initial_batch(len(deals)), np.zeros(len(deals), np.intp)

    def follow(rows: Array, actions: Array) -> None:
        if histories is not None:
            nodes[rows] = histories.child(nodes[rows], actions)

    returns = play(game, states, table.move, fixed_deals(deals), watch=follow)
    table.finish(states, returns)
    return returns, nodes
