"""Drawing moves for a batch of states, and playing it to the end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regret_envs.errors import UnsupportedGameError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.policy import Policy, ask
from regret_envs.util.jit import Array, inline, kernel


def batch_rows(game: Game) -> int:
    """How many states to handle at once, so that no array over them is much above a million entries."""
    widest = max(game.num_actions, game.num_chance_outcomes, game.observation_size)
    return max(16, min(8192, (1 << 20) // widest))


def no_legal_action(game: Game, state: Array, seat: int) -> UnsupportedGameError:
    where = game.information_state(state, seat)
    return UnsupportedGameError(f"{game} gives player_{seat} no legal action at {where!r}.")


@inline
def pick(probs: Array, row: int, draw: float) -> int:
    """The entry of a row at which its running sum passes `draw`. Never one of probability zero."""
    chosen = 0
    for action in range(probs.shape[1]):
        if probs[row, action] > 0:
            chosen = action
            draw -= probs[row, action]
            if draw < 0:
                break
    return chosen


@kernel
def _pick_rows(probs: Array, draws: Array, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = pick(probs, row, draws[row])


def sample(probs: Array, draws: Array) -> Array:
    """One int32 action for each row of float64 probabilities, from one uniform draw a row."""
    actions = np.empty(len(probs), np.int32)
    _pick_rows(probs, draws, actions)
    return actions


def play_chance(game: Game, states: Array, rng: np.random.Generator) -> Array:
    """Make every pending chance move in place. Returns the rewards, float64[n, num_players]."""
    rewards = np.zeros((len(states), game.num_players))
    while len(rows := np.flatnonzero(game.player(states) == CHANCE)):
        if len(rows) == len(states):
            rewards += game.apply(states, sample(game.chance_probs(states), rng.random(len(rows))))
        else:
            moving = states.take(rows, axis=0)
            rewards[rows] += game.apply(moving, sample(game.chance_probs(moving), rng.random(len(rows))))
            states[rows] = moving
    return rewards


def play_out(game: Game, players: Sequence[Policy], episodes: int, rng: np.random.Generator) -> Array:
    """The returns, float64[episodes, num_players], of fresh episodes between fixed policies."""
    returns = np.zeros((episodes, game.num_players))
    step = batch_rows(game)
    for start in range(0, episodes, step):
        live = np.arange(start, min(start + step, episodes))
        states = game.initial_batch(len(live))
        while len(live):
            seats = game.player(states)
            actions = np.empty(len(live), np.int32)
            for seat in (CHANCE, *range(game.num_players)):
                if len(rows := np.flatnonzero(seats == seat)):
                    moving = states.take(rows, axis=0)
                    probs = game.chance_probs(moving) if seat == CHANCE else ask(game, players[seat], moving)
                    actions[rows] = sample(probs, rng.random(len(rows)))
            going = np.flatnonzero(seats != TERMINAL)
            live, states = live[going], states.take(going, axis=0)
            returns[live] += game.apply(states, actions[going])
    return returns
