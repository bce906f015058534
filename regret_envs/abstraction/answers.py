"""What a user's function says about each information set, kept as a table so that it is asked only once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from regret_envs.errors import BrokenRuleError, as_index
from regret_envs.game import Game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, first_of_new

Function = Callable[[dict[str, Array]], Any]

# One for all tables, since a lock cannot be pickled with its game.
_GROWING = threading.RLock()


class BadAnswerError(BrokenRuleError):
    """A function's answer that cannot be used. `row` is the observation's place in its batch."""

    row = 0


class Answers:
    """A row of numbers for each observation that has been met.

    Once every observation of the game has been met, `function` is set to None, and the table is plain data.
    """

    def __init__(self, function: Function | None, dtype: Any, *shape: int) -> None:
        self.function, self.index, self.values = function, KeyIndex(), DynamicArray(dtype, *shape)

    def find(self, keys: Array, tensors: Array, masks: Array, read: Callable[[Any, int], Any]) -> Array:
        """Each observation's row, or -1 if a whole table lacks it. `read(answer, place)` makes a new row."""
        with _GROWING:
            rows = self.index.find(keys)
            if self.function is None or not len(new := np.flatnonzero(rows < 0)):
                return rows
            distinct = KeyIndex()
            for place in new[first_of_new(distinct.add(keys[new]), 0, len(distinct))].tolist():
                answer = self.function(
                    {"observation": tensors[place].copy(), "action_mask": masks[place].copy()}
                )
                try:
                    self.values.extend(np.array([read(answer, place)], self.values.array.dtype))
                except BadAnswerError as error:
                    error.row = place
                    raise
                self.index.add(keys[place : place + 1])
            return self.index.find(keys)

    def state_dict(self) -> dict[str, Any]:
        return {"keys": self.index.keys, "values": self.values.array}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.index, values = KeyIndex(np.array(state["keys"], np.uint64).ravel()), self.values.array
        if np.shape(state["values"]) != (len(self.index), *values.shape[1:]):
            raise ValueError("its abstraction's table has the wrong shape")
        self.function, self.values = None, DynamicArray(values.dtype, *values.shape[1:])
        self.values.extend(state["values"])


def read_actions(game: Game, answer: Any, legal: Array) -> Array:
    """The mask of the legal actions that an answer keeps, which may be a mask, numbers or names."""
    kept = np.zeros(len(legal), np.int8)
    listed = list(answer) if isinstance(answer, Iterable) and not isinstance(answer, str) else None
    if listed is not None and _is_mask(listed, len(legal)):
        kept[np.array(listed) != 0] = 1
    elif listed is not None:
        for action in listed:
            number = game.action_names.index(action) if action in game.action_names else as_index(action)
            if number is None or not 0 <= number < len(legal):
                raise BadAnswerError(f"actions= gave {action!r}, which is no action of {game}")
            kept[number] = 1
    else:
        raise BadAnswerError(f"actions= must give a list of actions or a boolean mask, and gave {answer!r}")
    if not (kept & legal).any():
        raise BadAnswerError(f"actions= keeps none of the legal actions {np.flatnonzero(legal).tolist()}")
    return kept & legal


def _is_mask(items: list[Any], actions: int) -> bool:
    """With two actions, 0 and 1 are taken for their numbers, unless they have the type of a mask."""
    if len(items) != actions or any(isinstance(item, str) or item not in (0, 1) for item in items):
        return False
    return len(set(items)) < len(items) or isinstance(
        items[0], bool | np.bool_ | np.int8 | float | np.floating
    )


def read_label(answer: Any) -> str:
    """A bucket's label as text, which is the same in every process."""

    def plain(item: Any) -> Any:
        item = item.tolist() if isinstance(item, np.ndarray | np.generic) else item
        if isinstance(item, list | tuple):
            return tuple(map(plain, item))
        if isinstance(item, bool | float) and float(item).is_integer():
            return int(item)
        if not isinstance(item, int | float | str | bytes):
            raise BadAnswerError(
                f"buckets= must give a number, text, or a tuple of those, and gave {answer!r}"
            )
        return item

    return repr(plain(answer))


def ask_where_moving(game: Game, states: Array, moving: Array, ask: Callable[[Array, Array], Array]) -> Array:
    """`ask(tensors, masks)` about some rows of a batch. An error is told the information set at fault."""
    states = states[moving]
    seats = game.player(states)
    try:
        return ask(game.observe(states, seats), game.legal_mask(states))
    except BadAnswerError as error:
        seat = int(seats[error.row])
        where = game.information_state(states[error.row], seat)
        error.args = (f"{error}, at player_{seat}'s information set {where!r}.",)
        raise
