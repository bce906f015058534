"""Turns the steps of games in which the seats take turns into each seat's own transitions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError
from regret_envs.util.jit import Array

_NEEDED = ("player", "rewards", "terminated")
_ADDED = ("reward", "return", "next", "next_observation")

#: The player of a move that an earlier call has given out already.
_USED = -1


def seat_transitions(steps: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Each seat's transitions, from one of its moves to its next, out of the steps of `self_play_env`.

    A move is credited with all that its seat was paid until its next move, or until the end of the episode,
    whoever was moving then. A seat's first move also gets what it was paid earlier, so that its rewards add
    up to its return. Only finished episodes are given out.

    Args:
        steps: A dict for each step, in order, whose values have one row for each game. "player" is the seat
            that chose the action, which is `info["player"]` from before the step. "rewards" and "terminated"
            are what the step returned. Any other entry, such as "observation", "action" or a log
            probability, is carried along. It may be an array or a dict of arrays.

    Returns:
        The transitions, and the steps of the unfinished episodes. Append the next steps to that list, and no
        move is lost or given twice.

        The transitions are a dict of arrays with one row for each move, in the order of play. It has "player"
        and your own entries, and "reward"; "return", the sum of the seat's rewards from this move on;
        "terminated", whether this was the seat's last move; and "next", the row of its next move, or -1. If
        you gave "observation", "next_observation" is the seat's at its next move. After its last move that
        repeats "observation", so that a masked maximum stays finite.

    Raises:
        RegretError: If an entry is missing, or the shapes disagree.

    Example:
        >>> import regret_envs
        >>> bet = {"player": [0], "rewards": [[0, 0]], "terminated": [False]}
        >>> fold = {"player": [1], "rewards": [[1, -1]], "terminated": [True]}
        >>> transitions, unfinished = regret_envs.seat_transitions([bet, fold, bet])
        >>> transitions["reward"].tolist(), len(unfinished)
        ([1.0, -1.0], 1)
    """
    columns = _checked(steps)
    players, rewards, ended = (columns.pop(name) for name in _NEEDED)
    finished = np.logical_or.accumulate(ended[::-1])[::-1]
    given = finished & (players != _USED)
    reward, total, following = (column[given] for column in _credit(players, rewards, ended))
    last = following < 0
    following = np.where(last, -1, given.cumsum()[following] - 1)

    transitions = _map(lambda column: column[given], columns | {"player": players})
    transitions |= {"reward": reward, "return": total, "terminated": last, "next": following}
    if "observation" in transitions:
        rows = np.where(last, np.arange(len(last)), following)
        transitions["next_observation"] = _map(lambda column: column[rows], transitions["observation"])
    columns |= {"player": np.where(finished, _USED, players), "rewards": rewards, "terminated": ended}
    start = int(finished.all(axis=1).sum())
    return transitions, [_row(columns, step) for step in range(start, len(players))]


def _credit(players: Array, rewards: Array, ended: Array) -> tuple[Array, Array, Array]:
    """For each step and game: the mover's reward, its return, and the flat place of its next move."""
    steps, games, seats = rewards.shape
    reward, total, following = np.zeros((steps, games)), np.zeros((steps, games)), np.empty_like(players)
    # Going backwards: what each seat is owed, and its earliest move so far in the episode.
    owed, earliest = np.zeros((games, seats)), np.full((games, seats), -1)
    rows = np.arange(games)
    for step in reversed(range(steps)):
        mover = rows, players[step].clip(0)
        owed += rewards[step]
        reward[step], following[step] = owed[mover], earliest[mover]
        total[step] = reward[step] + np.where(following[step] >= 0, total.take(following[step]), 0)
        owed[mover], earliest[mover] = 0, step * games + rows
        starting = ended[step - 1] if step else np.ones(games, bool)
        first = starting[:, None] & (earliest >= 0)
        for column in (reward, total):
            column.reshape(-1)[earliest[first]] += owed[first]
        owed[starting], earliest[starting] = 0, -1
    return reward, total, following


def _checked(steps: Any) -> dict[str, Any]:
    """The steps as arrays whose first two axes are steps and games."""
    if not isinstance(steps, Sequence) or not steps or not all(isinstance(step, Mapping) for step in steps):
        raise InputTypeError("steps must be a list of one or more dicts, one for each step of the games.")
    if missing := [name for name in _NEEDED if name not in steps[0]]:
        raise InputError(f"Each step needs {', '.join(map(repr, _NEEDED))}, and {missing[0]!r} is missing.")
    if taken := [name for name in _ADDED if name in steps[0]]:
        raise InputError(f"A step cannot have the entry {taken[0]!r}, which is computed for each seat.")
    columns: dict[str, Any] = _stack(steps, "The steps")
    players, rewards, ended = (np.asarray(columns[name]) for name in _NEEDED)
    if rewards.ndim != 3 or not players.shape == ended.shape == rewards.shape[:2]:
        raise InputError(
            "In a step, 'player' and 'terminated' have the shape (games,), and 'rewards' (games, seats). "
            f"These have {players.shape[1:]}, {ended.shape[1:]} and {rewards.shape[1:]}."
        )
    if players.dtype.kind not in "iu" or ((players < _USED) | (players >= rewards.shape[2])).any():
        raise InputError(f"'player' must hold seats, which are whole numbers below {rewards.shape[2]}.")

    def check_rows(column: Array) -> None:
        if column.shape[:2] != players.shape:
            raise InputError(
                f"Each entry of a step needs one row for each of the {players.shape[1]} games, and one has "
                f"the shape {column.shape[1:]}."
            )

    _map(check_rows, columns)
    return columns | {"player": players.astype(np.int64), "terminated": ended.astype(bool)}


def _stack(values: Sequence[Any], name: str) -> Any:
    if isinstance(values[0], Mapping):
        if not all(isinstance(value, Mapping) and value.keys() == values[0].keys() for value in values):
            raise InputError(f"{name} must have the same keys every time: {list(values[0])}.")
        return {key: _stack([value[key] for value in values], repr(key)) for key in values[0]}
    try:
        return np.stack([np.asarray(value) for value in values])
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of the same shape in every step: {error}") from error


def _row(columns: dict[str, Any], step: int) -> Any:
    return _map(lambda column: column[step].copy(), columns)


def _map(change: Callable[[Array], Any], value: Any) -> Any:
    return (
        {key: _map(change, part) for key, part in value.items()} if isinstance(value, dict) else change(value)
    )
