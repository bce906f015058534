"""From the text of a spreadsheet's file to rows of cells, whatever parts the cells."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
from typing import NamedTuple

from regret_envs.games.tables import check_table_size
from regret_envs.loading.formats.cells import is_payoff
from regret_envs.util.files import PathLike
from regret_envs.util.text import located

_DELIMITERS = "\t;|, "
#: What is surely one cell, whatever marks it holds.
_CELL = re.compile(r'"[^"]*"|\([^()\n]*\)')
#: A quoted cell, or a pair in brackets, which people type without quotes.
_PROTECTED = re.compile(r'("[^"]*")|(?<![^\t;,|\n ])([(\[][^()\[\]\n"]*[)\]])(?=[ ]*(?:[\t;,|\n]|$))')

_NAME, _NUMBER = r"[^\W\d][^;,|\t\n]*", r"[-+.0-9]+"
_COMMA_PAIR, _PAIR = f"{_NUMBER},{_NUMBER}", f"{_NUMBER};{_NUMBER}"
#: Tables whose cells are pairs without quotes, and so hold a mark that does not part them.
_ROWS_OF_PAIRS = {
    # | 3, 3 | 0, 5 |   or   3;3|0;5
    "|": rf"(?:\|.*\n)+|(?:(?:{_NAME}|{_PAIR})(?:\|{_PAIR})+\n)+",
    # 3,3 0,5
    " ": rf"(?:(?:[^\W\d][^\s,]* )?{_COMMA_PAIR}(?: (?!0[0-9]){_COMMA_PAIR})+\n)+",
    # C,3;3,0;5. Without a name, a point or a sign after a comma, the commas mark decimals.
    ",": rf"(?s)(?=[^\W\d]|.*(?:,[-+ ]|\.))(?:(?:{_NAME}|{_PAIR})(?:, ?{_PAIR})+\n)+",
}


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


def delimiter_of(text: str) -> str:
    """What parts the cells. The later rows decide, since a title may hold anything."""
    lines = [line for line in _CELL.sub("x", text).split("\n") if re.search(r"\w", line)]
    lines = [re.sub(" +", " ", line.strip(" ")) for line in lines[len(lines) // 2 :][:20]]
    for delimiter, rows in _ROWS_OF_PAIRS.items():
        if re.fullmatch(rows, "\n".join([*lines, ""])):
            return delimiter
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Rows of different lengths show no delimiter together, but one of them does.
    for sample in (lines, lines[:1]):
        with contextlib.suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
    return ","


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
