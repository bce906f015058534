"""From the text of a spreadsheet's file to rows of cells, whatever parts the cells."""

from __future__ import annotations

import csv
import io
import os
import re
from typing import NamedTuple

from regret_envs.games.tables import check_table_size
from regret_envs.loading.formats.cells import is_payoff
from regret_envs.util.files import PathLike
from regret_envs.util.text import located

_DELIMITERS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"|\([^()\n]*\)')
#: A quoted cell, or a pair in brackets, which people type without quotes.
_PROTECTED = re.compile(r'("[^"]*")|(?<![^\t;,|\n ])([(\[][^()\[\]\n"]*[)\]])(?=[ ]*(?:[\t;,|\n]|$))')
#: A name, a comma and a number: the commas then part cells, whatever else the line holds.
_NAMED_ROW = re.compile(r"[^\W\d][^;,\t]*, *[-+]?[0-9]")
#: Cells such as "3,3 0,5": spaces part them, since each has a comma.
_SPACED_ROW = re.compile(r"(?:[^\W\d][^\s,]* +)?[-+.0-9]+,[-+.0-9]+(?: +(?!0[0-9])[-+.0-9]+,[-+.0-9]+)+")


class Row(NamedTuple):
    """A line of the file that has something in it, without its trailing empty cells."""

    line: int
    cells: list[str]


def filled(row: Row) -> list[str]:
    """The cells that are not empty."""
    return [cell for cell in row.cells if cell]


def has_payoffs(row: Row) -> bool:
    """Whether any cell is meant as a payoff."""
    return any(map(is_payoff, row.cells))


def likely_delimiters(text: str) -> list[str]:
    """The likeliest first. Later lines decide, since a title may hold anything."""
    lines = [line for line in _QUOTED.sub("x", text).split("\n") if re.search(r"\w", line)]
    lines = [line.strip(" ") for line in lines[len(lines) // 2 :][:20]]
    if lines and all(map(_SPACED_ROW.fullmatch, lines)):
        return [" "]
    found = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) >= max(1, len(lines))]
    if "," in found and all(map(_NAMED_ROW.match, lines)):
        found.insert(0, ",")
    if "|" in found and all(line.startswith("|") for line in lines):
        return ["|"]
    return found or [" " if any(" " in line for line in lines) else ","]


def read_rows(path: PathLike, text: str, delimiter: str) -> list[Row]:
    """The rows of a file's text, of which there is at least one."""
    if "(" in text or "[" in text:
        text = _PROTECTED.sub(lambda match: _protect(match, text, delimiter), text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line, count = list[Row](), 1, 0
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            # A rule, such as "---,---", may underline the names.
            if cells and (re.search(r"[^-=_:]", "".join(cells)) or any(map(has_payoffs, rows[-1:]))):
                rows.append(Row(line, cells))
            line, count = reader.line_num + 1, count + len(cells)
            check_table_size(2, count, os.fspath(path))
    except csv.Error as error:
        raise located(path, line, f"{error}. Is a quote left open?") from None
    if not rows:
        raise located(path, 1, "the file is empty. It needs a row of payoffs for each move.")
    return rows


def _protect(match: re.Match[str], text: str, delimiter: str) -> str:
    before = text[max(0, match.start() - 40) : match.start()].rstrip(" ")[-1:]
    return f'"{match[2]}"' if match[2] and (before in delimiter + "\n" or delimiter == " ") else match[0]
