"""Visits a game's states a level at a time, all of them or a sample, and remembers the way to each."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.playout import sample
from regret_envs.engines.walk import Edges, Nodes, edges_from, walk
from regret_envs.errors import BrokenRuleError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.history import ROOT, Node, blame, fail
from regret_envs.util.jit import Array

#: Sampled episodes come in families that make nearly the same moves, and so meet in information sets.
_FAMILY = 8


def traced(game: Game, nodes: list[Node], method: Callable[..., Any], *columns: Array) -> Any:
    """A batch method's answer. If it raises, the states are tried one by one, to find the history."""
    spare = [column.copy() for column in columns]
    try:
        return method(*columns)
    except Exception as error:
        failure = error
    for row, node in enumerate(nodes if game.branchable else []):
        with blame(node):
            method(*(column[row : row + 1] for column in spare))
    raise failure


class Level(NamedTuple):
    """The states of one depth, with what the checks need to know of them."""

    nodes: list[Node]
    states: Array
    players: Array
    masks: Array
    returns: Array
    reach: Array  #: under uniform play; only where every state is visited
    parents: Array  #: each state's row in the level before

    def require(self, game: Game, rule: str, holds: Any, detail: Callable[[int], str]) -> None:
        if not holds.all():
            row = int(holds.argmin())
            fail(game, rule, self.nodes[row], detail(row))


def checked(game: Game, method: str, answer: Any, dtype: type, *shape: int) -> Array:
    """The answer of a batch method, which kernels will trust."""
    if not (isinstance(answer, np.ndarray) and answer.dtype == dtype and answer.shape == shape):
        got = f"{answer.dtype}{list(answer.shape)}" if isinstance(answer, np.ndarray) else repr(answer)
        raise BrokenRuleError(f"{game}: {method} must give {np.dtype(dtype)}{list(shape)}, and gave {got}.")
    return answer


class _CheckedRules:
    """The batch methods that a walk calls, with their answers checked and their errors traced."""

    def __init__(self, game: Game, size: int) -> None:
        self._game, self.num_players = game, game.num_players
        #: The histories of the batch in hand.
        self.nodes = [ROOT] * size

    def player(self, states: Array) -> Array:
        answer = traced(self._game, self.nodes, self._game.player, states)
        return checked(self._game, "player", answer, np.int32, len(states))

    def apply(self, states: Array, actions: Array) -> Array:
        answer = traced(self._game, self.nodes, self._game.apply, states, actions)
        return checked(self._game, "apply", answer, np.float64, len(states), self.num_players)


def levels(game: Game, episodes: int | None, rng: np.random.Generator) -> Iterator[Level]:
    """Every state, or those of some episodes, a level at a time. The rules about moves are checked."""
    size = episodes or 1
    rules: Any = _CheckedRules(game, size)

    def moves(_: Game, batch: Nodes) -> Edges:
        probs, family = batch.data
        if episodes is None:
            edges = edges_from(np.arange(len(probs)), probs)
        else:
            rows = np.flatnonzero(batch.players != TERMINAL)
            strays = rng.random(len(rows)) < 1 / (batch.depth + 3)
            draws = np.where(strays, rng.random(len(rows)), rng.random(episodes)[family[rows]])
            edges = Edges(rows, sample(probs[rows], draws), np.ones(len(rows)))
        steps = zip(
            edges.rows.tolist(), batch.players[edges.rows].tolist(), edges.actions.tolist(), strict=True
        )
        rules.nodes = [Node(rules.nodes[row], mover, action, batch.depth + 1) for row, mover, action in steps]
        return edges._replace(labels=family[edges.rows])

    for batch in walk(rules, game.initial_batch(size), moves=moves, width=sys.maxsize):
        masks = traced(game, rules.nodes, game.legal_mask, batch.states)
        masks = checked(game, "legal_mask", masks, np.int8, len(batch.states), game.num_actions)
        parents = np.zeros(size, np.intp) if batch.edges is None else batch.edges.rows
        level = Level(rules.nodes, batch.states, batch.players, masks, batch.returns, batch.weights, parents)
        family = np.arange(size) // _FAMILY if batch.edges is None else batch.edges.labels
        batch.data = _move_probs(game, level), family
        yield level


def _move_probs(game: Game, level: Level) -> Array:
    """Chance's probabilities, or uniform ones, for every state that is not terminal."""
    players, masks = level.players, level.masks
    known = (players >= TERMINAL) & (players < game.num_players)
    level.require(game, "a seat or chance moves", known, lambda row: f"the player is {players[row]}")
    rule = "a seat to move has a legal action, and no one else has"
    sound = (masks.any(axis=1) == (players >= 0)) & ((masks == 0) | (masks == 1)).all(axis=1)
    level.require(game, rule, sound, lambda row: f"player {players[row]} has the mask {masks[row]}")
    probs = np.zeros((len(players), max(game.num_actions, game.num_chance_outcomes)))
    probs[:, : game.num_actions] = masks / np.maximum(masks.sum(axis=1, keepdims=True), 1)
    if len(rows := np.flatnonzero(players == CHANCE)):
        answer = traced(game, [level.nodes[row] for row in rows], game.chance_probs, level.states[rows])
        width = game.num_chance_outcomes
        probs[rows, :width] = checked(game, "chance_probs", answer, np.float64, len(rows), width)
        sound = (players != CHANCE) | ((np.abs(probs.sum(axis=1) - 1) < 1e-9) & (probs >= 0).all(axis=1))
        rule = "chance probabilities are not negative and sum to 1"
        level.require(game, rule, sound, lambda row: f"they are {probs[row, :width]}")
    return probs
