"""Plays a batch of episodes on given deals, between agents that are fixed or that adapt."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from evaluation.match.histories import Histories
from regret_envs.engines.playout import sample
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy, ask, ask_observed, is_adaptive
from regret_envs.util.jit import Array
from regret_envs.util.keys import mix_array


@contextmanager
def blaming(player: int) -> Iterator[None]:
    """Mark any error with the place of the agent that caused it, which `culprit` reads."""
    try:
        yield
    except (Exception, SystemExit) as error:
        vars(error)["_player"] = player
        raise


def culprit(error: BaseException) -> int | None:
    return vars(error).get("_player")


class Seated:
    """One of a match's players in one seat. One that adapts is there as a fresh copy for each row."""

    def __init__(self, game: Game, agent: Policy, player: int, seat: int, rows: int) -> None:
        self.game, self.agent, self.player, self.seat = game, agent, player, seat
        self.seconds, self.decisions = 0.0, 0
        with blaming(player):
            self._copies: list[Any] = [copy.deepcopy(agent) for _ in range(rows * is_adaptive(agent))]
            for fresh in self._copies:
                fresh.reset()
        self._told = np.zeros(len(self._copies))

    def probs(self, states: Array, rows: Array, returns: Array) -> Array:
        started = time.perf_counter()
        with blaming(self.player):
            if self._copies:
                probs = self._ask_copies(states, rows, returns)
            else:
                probs = ask(self.game, self.agent, states)
        self.seconds += time.perf_counter() - started
        self.decisions += len(rows)
        return probs

    def finish(self, states: Array, rows: Array, returns: Array) -> None:
        if self._copies:
            started = time.perf_counter()
            with blaming(self.player):
                self._tell(states, rows, returns, done=True)
            self._told[rows] = 0
            self.seconds += time.perf_counter() - started

    def _ask_copies(self, states: Array, rows: Array, returns: Array) -> Array:
        tensors, masks = self._tell(states, rows, returns, done=False)
        probs = np.empty(masks.shape)
        for place, row in enumerate(rows.tolist()):
            one, agent = slice(place, place + 1), self._copies[row]
            probs[one] = ask_observed(self.game, agent, tensors[one], masks[one], states[one])
        return probs

    def _tell(self, states: Array, rows: Array, returns: Array, *, done: bool) -> tuple[Array, Array]:
        """Returns the observations. The agents get copies, which they may keep or change."""
        tensors = self.game.observe(states, np.full(len(rows), self.seat, np.int32))
        rewards = (returns[rows, self.seat] - self._told[rows]).tolist()
        self._told[rows] = returns[rows, self.seat]
        masks = self.game.legal_mask(states)
        for row, tensor, mask, reward in zip(
            rows.tolist(), tensors.copy(), masks.copy(), rewards, strict=True
        ):
            self._copies[row].observe({"observation": tensor, "action_mask": mask}, reward, done)
        return tensors, masks


def play_deals(
    game: Game,
    table: Sequence[Seated],
    deals: Array,
    rngs: Sequence[np.random.Generator],
    histories: Histories | None = None,
) -> tuple[Array, Array]:
    """One episode for each uint64 deal. Returns each seat's returns, and the leaves of any `histories`.

    A deal fixes the draw of an episode's first chance move, of its second, and so on, however the players
    move in between. `rngs` has one generator for each player.
    """
    returns, nodes = np.zeros((len(deals), game.num_players)), np.zeros(len(deals), np.intp)
    deals, live, states = deals.copy(), np.arange(len(deals)), game.initial_batch(len(deals))
    while True:
        seats = game.player(states)
        if len(over := (seats == TERMINAL).nonzero()[0]):
            ended = states.take(over, axis=0)
            for seated in table:
                seated.finish(ended, live[over], returns)
            going = (seats != TERMINAL).nonzero()[0]
            if not len(going):
                return returns, nodes
            live, seats, states = live[going], seats[going], states.take(going, axis=0)
        actions = np.empty(len(live), np.int32)
        if len(rows := (seats == CHANCE).nonzero()[0]):
            deals[live[rows]] = bits = mix_array(deals[live[rows]])
            draws = (bits >> np.uint64(11)) * 2.0**-53
            actions[rows] = sample(game.chance_probs(states.take(rows, axis=0)), draws)
        for seated in table:
            if len(rows := (seats == seated.seat).nonzero()[0]):
                probs = seated.probs(states.take(rows, axis=0), live[rows], returns)
                actions[rows] = sample(probs, rngs[seated.player].random(len(rows)))
        rewards = game.apply(states, actions)
        if len(paid := (rewards.ravel() != 0).nonzero()[0]):
            row, seat = np.divmod(paid, game.num_players)
            returns[live[row], seat] += rewards[row, seat]
        if histories is not None:
            nodes[live] = histories.child(nodes[live], actions)
