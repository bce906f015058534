"""A payoff table in wide form: a row for each move of the first player, a column for each of the second."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from regret_envs.loading.formats.cells import CellError, counts_up, has_unit, is_payoff, read_cells
from regret_envs.loading.formats.csv_rows import Row, filled, has_payoffs
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array
from regret_envs.util.text import FormatError, located, shorten

#: A corner such as "us \ them".
_BOTH_PLAYERS = re.compile(r"[^\\]+\\[^\\]+")
_SUMMARY = re.compile(
    r"(?:grand )?totals?|sum|mean|average|maximin|minimax"
    r"|(?:row|col|column)\.? ?(?:totals?|sums?|means?|(?:min|max)(?:imum|ima)?)",
    re.IGNORECASE,
)


class Sheet:
    """Finds the table, and the names of its moves, among the rows of a file."""

    def __init__(self, path: PathLike, rows: list[Row], delimiter: str) -> None:
        self._path, self._rows, self._delimiter = path, rows, delimiter

    def read(
        self, decimal: str | None, row_names: bool | None, column_names: bool | None, layout: str | None
    ) -> tuple[Array, list[list[str]]]:
        """The payoffs [rows, columns, 1 or 2], and each player's names, which are empty if there are none."""
        header, body = self.find_table(column_names)
        margin = _margin(body)
        if header is None and column_names is None and self._numbered_header(body, margin, row_names):
            header, body = body[0], body[1:]
        if layout is None:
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
        sides = [row.cells[margin] if row_names else "" for row in body]
        if layout != "players":
            return payoffs, [sides, columns]
        half = len(body) // 2
        if _block_starts(body) != [half] or sides[:half] != sides[half:] or payoffs.shape[2] > 1:
            raise self._error(
                body[0],
                "layout='players' needs two like blocks of single numbers, with a blank row between.",
            )
        return np.concatenate((payoffs[:half], payoffs[half:]), axis=2), [sides[:half], columns]

    def _refuse_extras(self, header: Row | None, body: list[Row], margin: int) -> None:
        """What shares a sheet with a table, and would pass for more moves."""
        sides = [filled(row)[0] for row in body]
        for row, name in [(body[-1], sides[-1]), *([(header, header.cells[-1])] if header else [])]:
            if _SUMMARY.fullmatch(name):
                raise self._error(
                    row, f"{name!r} looks like a summary. Remove it, or rename it if it is a move."
                )
        for i, row in enumerate(body[1:], 1):
            same_columns = header is not None and row.cells[margin + 1 :] == header.cells[margin + 1 :]
            same_rows = 2 * i == len(body) and sides[:i] == sides[i:] and row.line > body[i - 1].line + 1
            if (same_columns and not has_payoffs(row)) or (same_rows and not is_payoff(sides[0])):
                raise self._error(
                    row, "a second table starts here. Give one table, with a pair like (3, 0) in each cell."
                )
        starts = _block_starts(body)
        heights = np.diff([0, *starts, len(body)])
        if np.count_nonzero(heights > 1) > 1 and all(map(is_payoff, sides)):
            raise self._error(
                body[starts[0]],
                "a second block of numbers starts here. Pass layout='players' if it holds the second "
                "player's payoffs, or layout='table' if the blocks are one table.",
            )

    def _width(self, header: Row | None, body: list[Row]) -> int:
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

    def find_table(self, column_names: bool | None) -> tuple[Row | None, list[Row]]:
        """The row of names, if it is plainly one, and the rows after it. What comes before is a title."""
        rows, widest = self._rows, max(len(filled(row)) for row in self._rows)
        start = next((i for i, row in enumerate(rows) if has_payoffs(row)), None)
        if start is None:
            raise self._error(rows[-1], "there are no payoffs. Write them like 3, -0.5, 1/3 or (3, 0).")
        # A title may end in a number, such as a year. The row of names after it gives it away.
        for i in range(start + 1, min(start + 4, len(rows) - 1)):
            titles = all(len(filled(row)) < widest and not is_payoff(filled(row)[0]) for row in rows[start:i])
            if titles and not has_payoffs(rows[i]) and len(filled(rows[i])) >= max(2, widest - 1):
                start = i + 1
                break
        above = rows[start - 1] if start else None
        if above is not None and column_names is not False and (len(filled(above)) > 1 or widest <= 2):
            lone_title = len(above.cells) == 1 and len(rows[start].cells) > 1
            sentence = len(filled(above)) < len(filled(rows[start])) - 1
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

    def _numbered_header(self, body: list[Row], margin: int, row_names: bool | None) -> bool:
        """Whether a first row that looks like payoffs holds the names of moves, such as bids."""
        corner, *names = body[0].cells[margin:]
        if len(body) > 1 and _BOTH_PLAYERS.fullmatch(corner):
            return True
        # pandas writes 0, 1, 2, ... above a table without names. Many 2 by 2 games start with 0, 1 too.
        numbered = [corner, *names] == list(map(str, range(len(names) + 1))) and len(body) > 1
        rest = (cell for row in body[1:] for cell in row.cells[margin + 1 :])
        if (numbered and names and len(names) + len(body) > 3) or (corner and _stands_out(names, rest)):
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

    def _has_row_names(self, header: Row | None, body: list[Row], margin: int) -> bool:
        sides = [row.cells[margin] for row in body]
        if header is not None:
            corner = header.cells[margin] if margin < len(header.cells) else ""
            one_short = len(filled(header)) == len(body[0].cells) - margin - 1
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
        rest = [cell for row in body for cell in row.cells[margin + 1 :]]
        if _numbers_rows(sides, rest, headed=header is not None) or _stands_out(sides, rest):
            raise self._error(
                header or body[0],
                f"column {margin + 1} can hold payoffs or the names of the rows. "
                "Pass row_names=True or row_names=False.",
            )
        return False

    def _column_names(self, header: Row, margin: int, first: int, width: int) -> list[str]:
        if len(header.cells) == width:
            return header.cells[first:]
        if first > margin and len(filled(header)) == width - first:
            return filled(header)
        raise self._error(
            header,
            f"there are {len(filled(header))} names for {width - first} columns of payoffs. Give each "
            "column one name, with a pair of payoffs in a single cell. If this line is a title, pass "
            "column_names=False.",
        )

    def _error(self, row: Row, cause: str) -> FormatError:
        return located(self._path, row.line, cause)


def _heads(upper: Row, row: Row, below: Row) -> bool:
    """Whether a row that passes for names may be the first of the moves, with `upper` as the true names."""
    count = len(filled(row))
    if count < 3 or count != len(filled(below)) or upper.line + 1 != row.line:
        return False
    return len(upper.cells) == len(row.cells) and all(upper.cells[1 - count :])


def _margin(body: list[Row]) -> int:
    """The columns before the table: blank ones, and one that only names the row player."""
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
    if len(body) < 2 or any(len(row.cells) < margin + 3 for row in body):
        return margin
    labels = [row.cells[margin] for row in body if row.cells[margin]]
    names = [row.cells[margin + 1] for row in body]
    return margin + (len(labels) == 1 and all(names) and not any(map(is_payoff, labels + names)))


def _stands_out(edge: list[str], rest: Iterable[str]) -> bool:
    """Whether a first row or column has prices or percentages, and the other cells have plain numbers."""
    return bool(edge) and all(map(has_unit, edge)) and set(map(has_unit, rest)) == {False}


def _numbers_rows(sides: list[str], rest: list[str], *, headed: bool) -> bool:
    """Whether a first column that reads 0, 1, 2, ... or 1, 2, 3, ... may be the index that pandas writes."""
    rows, whole = len(sides), [re.sub(r"[.,]0+$", "", side) for side in sides]
    if rows < 2 or not rest or all(whole != [str(i + base) for i in range(rows)] for base in (0, 1)):
        return False
    if rows > 2 and (headed or whole[0] == "0"):
        return True
    # Small games often start so. It takes a second sign: the other cells are square, or they alone are
    # decimals.
    return len(rest) == rows * rows or (whole == sides and all(re.search(r"[.,][0-9]", c) for c in rest))


def _block_starts(body: list[Row]) -> list[int]:
    """The rows that follow a gap."""
    return [i for i in range(1, len(body)) if body[i].line > body[i - 1].line + 1]
