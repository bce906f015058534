"""A payoff table, as a spreadsheet saves it."""

from __future__ import annotations

import re

from regret_envs.errors import check_bool, check_choice
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.tables import matrix_game
from regret_envs.loading.formats.csv_long import LongTable
from regret_envs.loading.formats.csv_rows import Row, delimiter_of, read_rows
from regret_envs.loading.formats.csv_sheet import Sheet
from regret_envs.util.files import PathLike
from regret_envs.util.text import read_text

_COMMENT = re.compile(r"^[ \t]*(?:#(?: .*)?|```.*)$", re.MULTILINE)
#: What pandas calls an index that it wrote and then read back as a column.
_OLD_INDEX = re.compile(r"Unnamed: 0(?:\.[0-9]+)*")


def read_csv(
    path: PathLike,
    *,
    rounds: int = 1,
    memory: int | None = None,
    decimal: str | None = None,
    row_names: bool | None = None,
    column_names: bool | None = None,
    layout: str | None = None,
) -> MatrixGame:
    """The game in a file. The last four options settle what the file leaves ambiguous."""
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    if layout is not None:
        check_choice("layout", layout, ("table", "long", "players"))
    row_names = None if row_names is None else check_bool("row_names", row_names)
    column_names = None if column_names is None else check_bool("column_names", column_names)
    text = _COMMENT.sub("", read_text(path))
    if declared := re.match(r'"?sep=(.)"?[\t;, ]*(?=\n)', text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else delimiter_of(text)
    sheet = Sheet(path, _with_one_index(read_rows(path, text, delimiter)), delimiter)
    long = LongTable(path, *sheet.find_table(column_names))
    if layout == "long" or (layout is None and row_names is None and long.is_long()):
        payoffs, names = long.read(delimiter, decimal)
    else:
        payoffs, names = sheet.read(decimal, row_names, column_names, layout)
    table = payoffs if payoffs.shape[-1] > 1 else payoffs[:, :, 0]
    return matrix_game(table, names, rounds=rounds, memory=memory, layout="cells")


def _with_one_index(rows: list[Row]) -> list[Row]:
    """pandas adds an index each time it reads and writes a table. Only the oldest, on the right, is kept."""
    line, headings = rows[0]
    old = [column for column, heading in enumerate(headings) if _OLD_INDEX.fullmatch(heading)]
    if not old or len(old) < sum(map(bool, headings[: old[-1] + 1])):
        return rows
    body = [Row(row.line, row.cells[old[-1] :]) for row in rows[1:]]
    return [row for row in (Row(line, ["", *headings[old[-1] + 1 :]]), *body) if any(row.cells)] or rows
