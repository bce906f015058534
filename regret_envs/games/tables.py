"""`matrix_game`: from a table as people hold it in Python to a checked game."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError, TooLargeError, check_choice
from regret_envs.games.matrix import MatrixGame
from regret_envs.util.jit import Array

MAX_PAYOFFS = 50_000_000
MAX_PLAYERS = 24
#: Sums of such payoffs over any number of rounds and iterations stay finite.
MAX_PAYOFF = 1e100


def matrix_game(
    payoffs: Any,
    names: Sequence[str] | Sequence[Sequence[str]] | None = None,
    *,
    rounds: int = 1,
    memory: int | None = None,
    layout: str | None = None,
) -> MatrixGame:
    """The game of a payoff table.

    Args:
        payoffs: One matrix for a zero-sum game, with the row player's payoffs. Otherwise one table for
            each player, `(A, B)`, or one table whose cells are tuples. DataFrames serve too.
        names: The moves' names: a list for each player, or one list for all. A DataFrame brings its own.
        rounds: How many times the table is played in an episode.
        memory: How many of the last rounds an observation shows. By default, all.
        layout: "players" or "cells", where the shape fits both readings and the types do not tell.

    Returns:
        The game, which also has `payoffs` and `move_names`.

    Raises:
        RegretError: If the table is ragged, ambiguous or too large, or a payoff is not a finite number.

    Example:
        >>> import regret_envs
        >>> game = regret_envs.matrix_game([[(4, 4), (0, 3)], [(3, 0), (2, 2)]], ["stag", "hare"])
        >>> game.initial_state().child("stag").child("hare").returns().tolist()
        [0.0, 3.0]
    """
    labels = _frame_labels(payoffs)
    if _is_frame(payoffs) and np.asarray(payoffs).dtype == object:
        payoffs, layout = np.asarray(payoffs).tolist(), "cells"
    table = _by_player(_numbers(payoffs), payoffs, layout)
    return MatrixGame(table, _names(labels if names is None else names, table.shape[1:]), rounds, memory)


def check_table_size(players: int, cells: int, what: str = "This table") -> None:
    """Refuse a table with too many players or payoffs."""
    if players > MAX_PLAYERS:
        raise TooLargeError(f"{what} has {players:,} players, and the limit is {MAX_PLAYERS}.")
    if players * cells > MAX_PAYOFFS:
        raise TooLargeError(f"{what} has more than {MAX_PAYOFFS:,} payoffs, which is the limit.")


def _is_frame(item: Any) -> bool:
    return hasattr(item, "columns") and hasattr(item, "index")


def _frame_labels(payoffs: Any) -> list[list[Any]] | None:
    """The rows' and columns' names of a DataFrame, or of one for each player."""
    frames = filter(_is_frame, payoffs if isinstance(payoffs, list | tuple) else [payoffs])
    labels = [[list(frame.index), list(frame.columns)] for frame in frames]
    for other in labels[1:]:
        if other != labels[0]:
            raise InputError(
                f"One table has the rows and columns {reprlib.repr(labels[0])}, and another "
                f"{reprlib.repr(other)}. Give all the same, in the same order, with the first player in rows."
            )
    return labels[0] if labels else None


def _numbers(payoffs: Any) -> Array:
    if np.ma.isMaskedArray(payoffs) and payoffs.mask.any():
        raise InputError("The table has masked cells. Give a payoff for each.")
    try:
        table = np.asarray(payoffs)
    except ValueError:
        raise InputError(f"The table is ragged: {_ragged(payoffs)}. Make them equally long.") from None
    if table.ndim < 2 or not table.size:
        hint = " A file opens with load_game." if isinstance(payoffs, str) else ""
        raise InputError(f"A table needs rows and columns, and this has shape {table.shape}.{hint}")
    check_table_size(1, table.size)
    if table.dtype.kind not in "biuf":
        for place, value in np.ndenumerate(np.asarray(payoffs, dtype=object)):
            if not isinstance(value, numbers.Number) or isinstance(value, complex):
                raise InputTypeError(f"payoffs{_path(place)} is {value!r}. A payoff must be a real number.")
    try:
        table = table.astype(np.float64, copy=False)
    except OverflowError:
        raise InputError(f"A payoff is too large. The limit is {MAX_PAYOFF:g}.") from None
    if not (sound := np.abs(table) <= MAX_PAYOFF).all():
        place = np.unravel_index(sound.argmin(), table.shape)
        raise InputError(
            f"payoffs{_path(place)} is {table[place]}. A payoff must be finite, and within ±{MAX_PAYOFF:g}."
        )
    return table


def _path(place: Iterable[Any]) -> str:
    return "".join(f"[{index}]" for index in place)


def _ragged(payoffs: Any) -> str:
    """Two entries of one depth that differ in length."""
    level: list[tuple[tuple[int, ...], Any]] = [((), payoffs)]
    for _ in range(MAX_PLAYERS + 1):
        sizes = [f"has length {len(item)}" if _is_row(item) else "is one value" for _, item in level]
        for (place, _), size in zip(level, sizes, strict=True):
            if size != sizes[0]:
                return f"payoffs{_path(level[0][0])} {sizes[0]}, but payoffs{_path(place)} {size}"
        level = [((*place, i), part) for place, item in level if _is_row(item) for i, part in enumerate(item)]
    return "its rows differ in length or depth"


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _by_player(table: Array, given: Any, layout: str | None) -> Array:
    if layout is not None:
        check_choice("layout", layout, ("players", "cells"))
    if table.ndim == 2:
        check_table_size(2, table.size)
        return np.stack((table, -table))
    players = table.ndim - 1
    check_table_size(players, table.size // players)
    fits = [name for name, axis in (("players", 0), ("cells", -1)) if table.shape[axis] == players]
    fits = [name for name in fits if layout in (None, name)]
    if not fits:
        raise InputError(
            f"A table of shape {table.shape} has moves for {players} players, so it needs {players} payoffs "
            "for each cell: along the first axis (layout='players') or the last (layout='cells')."
        )
    if (chosen := fits[0] if len(fits) == 1 else _layout_by_types(given, players)) is None:
        raise InputError(
            f"A table of shape {table.shape} can be read in two ways. Pass layout='players' if it is one "
            "table for each player, or layout='cells' if each cell lists the players' payoffs."
        )
    return table if chosen == "players" else np.moveaxis(table, -1, 0)


def _layout_by_types(given: Any, players: int) -> str | None:
    """`(A, B)` and a list of arrays are tables, and tuples in lists are cells."""
    if not isinstance(given, list | tuple):
        return None
    if not isinstance(given[0], list | tuple):
        return "players"
    line = given
    for _ in range(players - 1):
        line = line[0]
    if isinstance(line, list) and isinstance(line[0], tuple):
        return "cells"
    return "players" if isinstance(given, tuple) and isinstance(given[0], list) else None


def _names(names: Any, moves: tuple[int, ...]) -> list[list[str]]:
    if names is None:
        return [[str(move) for move in range(count)] for count in moves]
    if not _is_listing(names):
        raise InputTypeError(f"names must be a list of names, or one such list for each player: {names!r}.")
    lists = list(names)
    if not all(map(_is_listing, lists)):
        lists = [lists] * len(moves)
    given = [[str(name) for name in own] for own in lists]
    if [len(own) for own in given] != list(moves):
        raise InputError(
            f"The players have {list(moves)} moves, but {[len(own) for own in given]} names. "
            "Give one list for each player, with one name for each move."
        )
    return [[name or str(move) for move, name in enumerate(own)] for own in given]


def _is_listing(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)
