"""Where a site's data comes from: a file, text, a DataFrame or a list, as numbered rows."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from regret_envs.errors import InputTypeError
from regret_envs.loading.formats.csv_rows import Row, delimiter_of, read_rows
from regret_envs.util.text import FormatError, located, read_text, shorten

MAX_NAME_LENGTH = 100

TO_SKIP = "To have a column skipped, start its heading with #."

#: Headings, as `heading` writes them, of columns that only identify a row or remark on it.
_INCIDENTAL = re.compile(
    r"(?:.*_)?id|no|nr|number|index|unnamed_0|lat(?:itude)?|lon(?:g|gitude)?|(?:note|comment|remark)s?"
)


class Sheet(NamedTuple):
    """Rows of cells. Unless they come from text, their line numbers count the entries from 1."""

    source: str
    rows: list[Row]
    #: None if the cells were never text, so that their numbers are surely in Python's form.
    delimiter: str | None

    def fault(self, line: int, cause: str) -> FormatError:
        """The error for a fault in one row. Line 0 is the headings of a DataFrame or a list."""
        if self.delimiter is not None:
            return located(self.source, line, cause)
        return FormatError(f"{self.source}{f', entry {line}' if line else ''}: {cause}")


def text_of(given: Any, what: str) -> tuple[str, str]:
    """What to call a source in messages, and its text. A string of several lines is the text itself."""
    if isinstance(given, str) and re.search(r"[\r\n]", given):
        return f"The {what}", re.sub(r"\r\n?", "\n", given).removeprefix("\ufeff")
    return os.fspath(given), read_text(given)


def sheet_of(given: Any, what: str) -> Sheet:
    """A table from CSV, a DataFrame, or a list of dicts or of rows."""
    if isinstance(given, str | os.PathLike):
        source, text = text_of(given, what)
        if not re.search(r"\w", text):
            raise located(source, 1, f"there are no {what}.")
        delimiter = delimiter_of(text)
        return Sheet(source, read_rows(source, text, delimiter), delimiter)
    headings: list[Any] | None = None
    if hasattr(given, "itertuples"):
        frame = given.reset_index() if given.index.name is not None else given
        headings = list(frame.columns)
        given = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    if not (isinstance(given, list | tuple) and all(isinstance(r, list | tuple | Mapping) for r in given)):
        raise InputTypeError(f"Give the {what} as a CSV file, a DataFrame or a list, not {given!r:.80}.")
    if given and all(isinstance(row, Mapping) for row in given):
        headings = list(dict.fromkeys(key for row in given for key in row))
        given = [[row.get(key) for key in headings] for row in given]
    numbered = [*([] if headings is None else [(0, headings)]), *enumerate(given, 1)]
    rows = [Row(line, ["" if cell is None else str(cell).strip() for cell in row]) for line, row in numbered]
    return Sheet(f"The {what}", [row for row in rows if any(row.cells)], None)


def heading(cell: str) -> str:
    """A column's heading, in lower case with underscores, and without a note in brackets."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*", "", cell).lower()).strip("_")


def spare_columns(header: Row, body: list[Row], used: list[bool]) -> Iterator[tuple[str, list[str]]]:
    """The heading and the filled cells of each column that is not used, and yet may be meant to count."""
    for column, title in enumerate(header.cells):
        cells = [row.cells[column] for row in body if column < len(row.cells) and row.cells[column]]
        skipped = title.startswith("#") or _INCIDENTAL.fullmatch(heading(title)) or not (title or column)
        if cells and not used[column] and not skipped:
            yield title, cells


def are_amounts(cells: list[str]) -> bool:
    """Whether most cells are numbers, with or without a unit."""
    amounts = [re.fullmatch(r"[^\w]{0,3}[0-9][0-9., ]*[^0-9]{0,8}", cell) for cell in cells]
    return 2 * sum(map(bool, amounts)) >= len(cells)


def checked_name(sheet: Sheet, line: int, cell: str) -> str:
    """A name, with single spaces."""
    name = " ".join(cell.split())
    if not name:
        raise sheet.fault(line, "a name is missing.")
    if len(name) > MAX_NAME_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise sheet.fault(
            line, f"{shorten(name)} must be plain text of at most {MAX_NAME_LENGTH} characters."
        )
    return name
