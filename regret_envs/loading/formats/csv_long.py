"""A payoff table in long form: a row for each combination of moves, with the moves and then the payoffs."""

from __future__ import annotations

import itertools
import math
import re

import numpy as np

from regret_envs.loading.formats.cells import CellError, is_payoff, read_cells
from regret_envs.loading.formats.csv_rows import Row
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array
from regret_envs.util.text import located

_PAYOFF_HEADING = re.compile(r"pay-? ?off|utilit|profit|^u_?[0-9]$", re.IGNORECASE)
_MOVE_HEADING = re.compile(r"player|move|action|strateg|choice|^(?:row|col|column|p_?[0-9])$", re.IGNORECASE)

_SHAPE = "in long form, every row has one move for each player, then one payoff for each, and nothing else."
_OTHERWISE = "If every column is a move of the second player, pass layout='table'."


class LongTable:
    """The rows of a file, read as long form. Three columns are two moves and a number or a pair."""

    def __init__(self, path: PathLike, header: Row | None, body: list[Row]) -> None:
        self._path, self._headings = path, header.cells if header else []
        margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
        # pandas numbers the rows in a first column without a heading.
        indexed = self._headings[margin : margin + 1] == [""] and len(body[0].cells) - margin > 3
        margin += indexed and all(row.cells[margin] == str(i) for i, row in enumerate(body))
        self._headings, self._rows = self._headings[margin:], [Row(r.line, r.cells[margin:]) for r in body]
        self._width = len(self._rows[0].cells)
        self._players = max(2, self._width // 2)
        self._fits = self._width == 3 or (self._width > 3 and self._width % 2 == 0)
        self._fits &= all(len(row.cells) == self._width for row in self._rows)

    def is_long(self) -> bool:
        """Whether the file is surely in long form. If it only may be, this raises an error."""
        moves, payoffs = self._headings[: self._players], self._headings[self._players :]
        paid = [bool(_PAYOFF_HEADING.search(heading)) for heading in self._headings]
        repeats = len({row.cells[0] for row in self._rows}) < len(self._rows)
        if self._fits and payoffs and repeats and paid == [False] * len(moves) + [True] * len(payoffs):
            return True
        if any(paid) and any(
            _MOVE_HEADING.search(h) for h, p in zip(self._headings[1:], paid[1:], strict=True) if not p
        ):
            raise located(self._path, self._rows[0].line, f"{_SHAPE} {_OTHERWISE}")
        if not self._fits:
            return False
        names, count = self._names(), len(self._rows)
        if min(map(len, names)) < 2 or math.prod(map(len, names)) != count or len(self._cells()) != count:
            return False
        if not any(map(is_payoff, names[1])):
            return True
        hinted = moves and all(map(_MOVE_HEADING.search, moves))
        if hinted and not any(map(_MOVE_HEADING.search, payoffs)):
            return True
        counted = [[str(base + i) for i in range(len(names[1]))] for base in (0, 1)]
        if hinted or sorted(names[1], key=lambda name: (len(name), name)) in counted:
            raise located(
                self._path,
                self._rows[0].line,
                f"the first {self._players} columns list every combination of their values once. Pass "
                "layout='long' if they are the players' moves, or layout='table' if they are payoffs.",
            )
        return False

    def read(self, delimiter: str, decimal: str | None) -> tuple[Array, list[list[str]]]:
        """The payoffs [moves of each player..., 1 or players], and each player's names."""
        path, rows, players = self._path, self._rows, self._players
        if not self._fits:
            raise located(path, rows[0].line, _SHAPE)
        numbers_in = [re.findall("[0-9]+", heading) for heading in self._headings]
        if numbers_in[players:] != numbers_in[:players] and sorted(numbers_in[players:]) == sorted(
            numbers_in[:players]
        ):
            raise located(path, rows[0].line, "the headings put the payoffs in another order than the moves.")
        names, first_rows = self._names(), self._cells()
        for row in rows:
            if (first := first_rows[moves := tuple(row.cells[:players])]) is not row:
                raise located(path, row.line, f"the moves {', '.join(moves)} are on line {first.line} too.")
        for moves in itertools.product(*names):
            if moves not in first_rows:
                raise located(
                    path, rows[-1].line, f"there is no row for the moves {', '.join(moves)}. {_OTHERWISE}"
                )
        try:
            numbers = read_cells(
                dict.fromkeys(c for row in rows for c in row.cells[players:]), delimiter, decimal
            )
        except CellError as error:
            line = next(row.line for row in rows if error.cell in row.cells[players:])
            raise located(path, line, str(error)) from None
        table = np.array(
            [[numbers[c] for c in first_rows[m].cells[players:]] for m in itertools.product(*names)]
        )
        if table.shape[1] > 1 and table.shape[2] > 1:
            raise located(path, rows[0].line, "each player's column must hold one number, and not a pair.")
        return table.reshape(*map(len, names), -1), names

    def _names(self) -> list[list[str]]:
        return [list(dict.fromkeys(row.cells[seat] for row in self._rows)) for seat in range(self._players)]

    def _cells(self) -> dict[tuple[str, ...], Row]:
        """The first row of each combination of moves."""
        return {tuple(row.cells[: self._players]): row for row in reversed(self._rows)}
