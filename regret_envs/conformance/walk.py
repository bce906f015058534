"""Visits a game's states a level at a time, all of them or a sample, and remembers the way to each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from regret_envs.engines.playout import sample
from regret_envs.errors import BrokenRuleError
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.util.jit import Array

#: Sampled episodes come in families that make nearly the same moves, and so meet in information sets.
_FAMILY = 8
_SHOWN_MOVES = 60


class Node(NamedTuple):
    """The end of a history, linked to its start."""

    parent: Node | None
    mover: int
    action: int
    depth: int

    def moves(self) -> list[tuple[int, int]]:
        moves, node = [], self
        while node.parent is not None:
            moves.append((node.mover, node.action))
            node = node.parent
        return moves[::-1]

    def __str__(self) -> str:
        words = [f"{'chance' if mover == CHANCE else f'player_{mover}'}: {a}" for mover, a in self.moves()]
        if len(words) > _SHOWN_MOVES:
            words[_SHOWN_MOVES // 2 : -_SHOWN_MOVES // 2] = ["..."]
        return f"the history [{', '.join(words)}]"


ROOT = Node(None, CHANCE, 0, 0)


def fail(game: Game, rule: str, node: Node, detail: str) -> NoReturn:
    history = tuple(action for _, action in node.moves())
    raise BrokenRuleError(f"{game} breaks the rule that {rule}. After {node}, {detail}.", history)


class blame:
    """Adds the history to an error from a game's own code. A class, since a generator is slower."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, BrokenRuleError):
            history = tuple(action for _, action in self._node.moves())
            raise BrokenRuleError(f"{error} This is after {self._node}.", history) from error.__cause__
        if isinstance(error, Exception):
            error.add_note(f"This is after {self._node}.")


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


def levels(game: Game, episodes: int | None, rng: np.random.Generator) -> Iterator[Level]:
    """Every state, or those of some episodes. The rules about moves are checked on the way."""
    states = game.initial_batch(episodes or 1)
    size, seats = len(states), game.num_players
    nodes, family = [ROOT] * size, np.arange(size) // _FAMILY
    returns, reach, parents = np.zeros((size, seats)), np.ones(size), np.zeros(size, np.intp)
    while size := len(states):
        players = checked(game, "player", traced(game, nodes, game.player, states), np.int32, size)
        masks = traced(game, nodes, game.legal_mask, states)
        masks = checked(game, "legal_mask", masks, np.int8, size, game.num_actions)
        level = Level(nodes, states, players, masks, returns, reach, parents)
        probs = _move_probs(game, level)
        yield level
        if episodes is None:
            parents, actions = probs.nonzero()
        else:
            parents = np.flatnonzero(players != TERMINAL)
            strays = rng.random(len(parents)) < 1 / (nodes[0].depth + 3)
            draws = np.where(strays, rng.random(len(parents)), rng.random(episodes)[family[parents]])
            actions = sample(probs[parents], draws)
        moves = zip(parents.tolist(), players[parents].tolist(), actions.tolist(), strict=True)
        nodes = [Node(nodes[row], mover, action, nodes[row].depth + 1) for row, mover, action in moves]
        states = states.take(parents, axis=0)
        rewards = traced(game, nodes, game.apply, states, actions.astype(np.int32))
        returns = returns[parents] + checked(game, "apply", rewards, np.float64, len(states), seats)
        reach, family = reach[parents] * probs[parents, actions], family[parents]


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
