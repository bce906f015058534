"""A two-player payoff table, as a spreadsheet saves it."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regret_envs.errors import check_bool, check_choice
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.tables import check_table_size, matrix_game
from regret_envs.loading.formats.cells import CellError, counts_up, has_unit, is_payoff, read_cells
from regret_envs.loading.formats.text import FormatError, located, read_text, shorten
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array

_DELIMITERS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"|\([^()\n]*\)')
#: A quoted cell, or a pair in brackets, which people type without quotes.
_PROTECTED = re.compile(r'("[^"]*")|(?<![^\t;,|\n ])([(\[][^()\[\]\n"]*[)\]])(?=[ ]*(?:[\t;,|\n]|$))')
_COMMENT = re.compile(r"^[ \t]*(?:#(?: .*)?|```.*)$", re.MULTILINE)
#: A name, a comma and a number: the commas then part cells, whatever else the line holds.
_NAMED_ROW = re.compile(r"[^\W\d][^;,\t]*, *[-+]?[0-9]")
#: A corner such as "us \ them".
_BOTH_PLAYERS = re.compile(r"[^\\]+\\[^\\]+")
_SUMMARY = re.compile(
    r"(?:grand )?totals?|sum|mean|average|maximin|minimax"
    r"|(?:row|col|column)\.? ?(?:totals?|sums?|means?|(?:min|max)(?:imum|ima)?)",
    re.IGNORECASE,
)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_csv(
    path: PathLike,
    *,
    rounds: int = 1,
    memory: int | None = None,
    decimal: str | None = None,
    row_names: bool | None = None,
    column_names: bool | None = None,
) -> MatrixGame:
    """The last three options settle what the file leaves ambiguous."""
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    row_names = None if row_names is None else check_bool("row_names", row_names)
    column_names = None if column_names is None else check_bool("column_names", column_names)
    text = _COMMENT.sub("", read_text(path))
    if declared := re.match(r'"?sep=(.)"?[\t;, ]*(?=\n)', text):
        text = text[declared.end() :]
    errors = []
    for delimiter in [declared[1]] if declared else _delimiters(text):
        try:
            payoffs, names = _Sheet(path, text, delimiter).read(decimal, row_names, column_names)
        except FormatError as error:
            errors.append(error)
            continue
        # Almost any text is one column of something, so a second guess must do better than that.
        if not errors or payoffs.shape[1] > 1:
            table = payoffs if payoffs.shape[2] == 2 else payoffs[:, :, 0]
            return matrix_game(table, names, rounds=rounds, memory=memory, layout="cells")
    raise errors[0]


def _delimiters(text: str) -> list[str]:
    """The likeliest first. Later lines decide, since a title may hold anything."""
    lines = [line for line in _QUOTED.sub("x", text).split("\n") if re.search(r"\w", line)]
    lines = [line.strip(" ") for line in lines[len(lines) // 2 :][:20]]
    found = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) >= max(1, len(lines))]
    if "," in found and all(map(_NAMED_ROW.match, lines)):
        found.insert(0, ",")
    if "|" in found and all(line.startswith("|") for line in lines):
        return ["|"]
    return found or [" " if any(" " in line for line in lines) else ","]


class _Sheet:
    def __init__(self, path: PathLike, text: str, delimiter: str) -> None:
        self._path, self._delimiter = path, delimiter
        if "(" in text or "[" in text:
            text = _PROTECTED.sub(lambda match: self._protect(match, text), text)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows, line, count = list[_Row](), 1, 0
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                while cells and not cells[-1]:
                    cells.pop()
                # A rule, such as "---,---", may underline the names.
                if cells and (re.search(r"[^-=_:]", "".join(cells)) or any(map(_has_payoffs, rows[-1:]))):
                    rows.append(_Row(line, cells))
                line, count = reader.line_num + 1, count + len(cells)
                check_table_size(2, count, os.fspath(path))
        except csv.Error as error:
            raise located(path, line, f"{error}. Is a quote left open?") from None
        if not rows:
            raise located(path, 1, "the file is empty. It needs a row of payoffs for each move.")
        self._rows = rows

    def _protect(self, match: re.Match[str], text: str) -> str:
        before = text[max(0, match.start() - 40) : match.start()].rstrip(" ")[-1:]
        return (
            f'"{match[2]}"'
            if match[2] and (before in self._delimiter + "\n" or self._delimiter == " ")
            else match[0]
        )

    def read(
        self, decimal: str | None, row_names: bool | None, column_names: bool | None
    ) -> tuple[Array, list[list[str]]]:
        """The payoffs [rows, columns, 1 or 2], and each player's names, which are empty if there are none."""
        header, body = self._find_table(column_names)
        margin = _margin(body)
        if header is None and column_names is None and self._numbered_header(body, margin, row_names):
            header, body = body[0], body[1:]
        self._refuse_extras(header, body, margin)
        width = self._width(header, body)
        if row_names is None:
            row_names = self._has_row_names(header, body, margin)
        first = margin + row_names
        if first == width:
            raise self._error(body[0], "there are names here, but no payoffs.")
        columns = (
            [""] * (width - first) if header is None else self._column_names(header, margin, first, width)
        )
        cells = [cell for row in body for cell in row.cells[first:]]
        try:
            if "" in (distinct := dict.fromkeys(cells)):
                raise CellError("", "the cell is empty. Write 0 if that is the payoff.")
            numbers = read_cells(distinct, self._delimiter, decimal)
        except CellError as error:
            row_index, column = divmod(cells.index(error.cell), width - first)
            raise self._error(body[row_index], f"in column {first + column + 1}, {error}") from None
        payoffs = np.array([numbers[cell] for cell in cells]).reshape(len(body), width - first, -1)
        return payoffs, [[row.cells[margin] if row_names else "" for row in body], columns]

    def _refuse_extras(self, header: _Row | None, body: list[_Row], margin: int) -> None:
        """What shares a sheet with a table, and would pass for more moves."""
        sides = [_filled(row)[0] for row in body]
        for row, name in [(body[-1], sides[-1]), *([(header, header.cells[-1])] if header else [])]:
            if _SUMMARY.fullmatch(name):
                raise self._error(
                    row, f"{name!r} looks like a summary. Remove it, or rename it if it is a move."
                )
        for i, row in enumerate(body[1:], 1):
            same_columns = header is not None and row.cells[margin + 1 :] == header.cells[margin + 1 :]
            same_rows = 2 * i == len(body) and sides[:i] == sides[i:] and row.line > body[i - 1].line + 1
            if (same_columns and not _has_payoffs(row)) or (same_rows and not is_payoff(sides[0])):
                raise self._error(
                    row, "a second table starts here. Give one table, with a pair like (3, 0) in each cell."
                )

    def _width(self, header: _Row | None, body: list[_Row]) -> int:
        """The column in which every row ends. If they differ, the rarer length is blamed."""
        lengths = Counter(len(row.cells) for row in body)
        named = len(header.cells) if header else 0
        width = max(lengths, key=lambda length: (lengths[length], length == named))
        usual = next(row for row in body if len(row.cells) == width)
        for row in body:
            if len(row.cells) != width:
                raise self._error(
                    row,
                    f"the table is ragged. This row ends in column {len(row.cells)}, but line {usual.line} "
                    f"in column {width}. Fill in what is missing, or remove what is not part of the table.",
                )
        return width

    def _find_table(self, column_names: bool | None) -> tuple[_Row | None, list[_Row]]:
        """The row of names, if it is plainly one, and the rows after it. What comes before is a title."""
        rows, widest = self._rows, max(len(_filled(row)) for row in self._rows)
        start = next((i for i, row in enumerate(rows) if _has_payoffs(row)), None)
        if start is None:
            raise self._error(rows[-1], "there are no payoffs. Write them like 3, -0.5, 1/3 or (3, 0).")
        # A title may end in a number, such as a year. The row of names after it gives it away.
        for i in range(start + 1, min(start + 4, len(rows) - 1)):
            titles = all(
                len(_filled(row)) < widest and not is_payoff(_filled(row)[0]) for row in rows[start:i]
            )
            if titles and not _has_payoffs(rows[i]) and len(_filled(rows[i])) >= max(2, widest - 1):
                start = i + 1
                break
        above = rows[start - 1] if start else None
        if above is not None and column_names is not False and (len(_filled(above)) > 1 or widest <= 2):
            lone_title = len(above.cells) == 1 and len(rows[start].cells) > 1
            sentence = len(_filled(above)) < len(_filled(rows[start])) - 1
            if not lone_title and not (sentence and above.cells[0]):
                if start > 1 and _heads(rows[start - 2], above, rows[start]):
                    raise self._error(
                        above,
                        f"this row has no payoffs, though line {rows[start - 2].line} seems to name the "
                        "columns. Correct it, or if that line is a title, start it with '# '.",
                    )
                return above, rows[start:]
        if column_names and start + 1 == len(rows):
            raise self._error(rows[start], "there are names here, but no payoffs below them.")
        return (rows[start], rows[start + 1 :]) if column_names else (None, rows[start:])

    def _numbered_header(self, body: list[_Row], margin: int, row_names: bool | None) -> bool:
        """Whether a first row that looks like payoffs holds the names of moves, such as bids."""
        corner, *names = body[0].cells[margin:]
        if len(body) > 1 and _BOTH_PLAYERS.fullmatch(corner):
            return True
        if corner and _stands_out(names, (cell for row in body[1:] for cell in row.cells[margin + 1 :])):
            raise self._error(
                body[0],
                "this row can hold payoffs or the names of the columns. "
                "Pass column_names=True or column_names=False.",
            )
        if len(body) < 2 or is_payoff(corner):
            return False
        sides = [row.cells[margin] for row in body[1:] if len(row.cells) > margin]
        if not corner and (row_names or not any(map(is_payoff, sides))):
            return True
        if not all(map(is_payoff, sides)) or row_names:
            return False
        if not corner and counts_up(names) and counts_up(sides):
            return True
        raise self._error(
            body[0],
            f"the first cell, {shorten(corner)}, is no payoff, but those beside and below it are. Correct "
            "it, or if the first row and column hold names, pass row_names=True and column_names=True.",
        )

    def _has_row_names(self, header: _Row | None, body: list[_Row], margin: int) -> bool:
        sides = [row.cells[margin] for row in body]
        if header is not None:
            corner = header.cells[margin] if margin < len(header.cells) else ""
            one_short = len(_filled(header)) == len(body[0].cells) - margin - 1
            if not corner or one_short or _BOTH_PLAYERS.fullmatch(corner):
                return True
        named = [bool(side) and not is_payoff(side) for side in sides]
        if all(named) or (header is not None and 2 * sum(named) > len(named)):
            return True
        if any(named):
            odd = named.index(True)
            raise self._error(
                body[odd],
                f"this row starts with {shorten(sides[odd])}, which is no payoff, but others start with one. "
                "Correct it, or if the first column holds names, pass row_names=True.",
            )
        rest = (cell for row in body for cell in row.cells[margin + 1 :])
        if (header is not None and _numbers_rows(sides)) or _stands_out(sides, rest):
            raise self._error(
                header or body[0],
                f"column {margin + 1} can hold payoffs or the names of the rows. "
                "Pass row_names=True or row_names=False.",
            )
        return False

    def _column_names(self, header: _Row, margin: int, first: int, width: int) -> list[str]:
        if len(header.cells) == width:
            return header.cells[first:]
        if first > margin and len(_filled(header)) == width - first:
            return _filled(header)
        raise self._error(
            header,
            f"there are {len(_filled(header))} names for {width - first} columns of payoffs. Give each "
            "column one name, with a pair of payoffs in a single cell. If this line is a title, pass "
            "column_names=False.",
        )

    def _error(self, row: _Row, cause: str) -> FormatError:
        return located(self._path, row.line, cause)


def _filled(row: _Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _has_payoffs(row: _Row) -> bool:
    return any(map(is_payoff, row.cells))


def _heads(upper: _Row, row: _Row, below: _Row) -> bool:
    """Whether a row that passes for names may be the first of the moves, with `upper` as the true names."""
    filled = len(_filled(row))
    if filled < 3 or filled != len(_filled(below)) or upper.line + 1 != row.line:
        return False
    return len(upper.cells) == len(row.cells) and all(upper.cells[1 - filled :])


def _margin(body: list[_Row]) -> int:
    """The columns before the table: blank ones, and one that only names the row player."""
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
    if len(body) < 2 or any(len(row.cells) < margin + 3 for row in body):
        return margin
    labels = [row.cells[margin] for row in body if row.cells[margin]]
    names = [row.cells[margin + 1] for row in body]
    return margin + (len(labels) == 1 and all(names) and not any(map(is_payoff, labels + names)))


def _stands_out(edge: list[str], rest: Iterator[str]) -> bool:
    """Whether a first row or column has prices or percentages, and the other cells have plain numbers."""
    return bool(edge) and all(map(has_unit, edge)) and set(map(has_unit, rest)) == {False}


def _numbers_rows(sides: list[str]) -> bool:
    """Whether a column reads 0, 1, 2, ... or 1, 2, 3, ..., as payoffs seldom do."""
    return len(sides) > 2 and any(sides == [str(i + base) for i in range(len(sides))] for base in (0, 1))
