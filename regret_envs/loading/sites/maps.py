"""A site from a map in text, or from a list of edges."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError, TooLargeError, suggest
from regret_envs.games.patrol.site import Site, graph_site, grid_site
from regret_envs.loading.formats.csv_rows import Row, filled
from regret_envs.loading.sites.sources import (
    TO_SKIP,
    Sheet,
    are_amounts,
    checked_name,
    heading,
    sheet_of,
    spare_columns,
    text_of,
)
from regret_envs.util.text import located, shorten

MAX_CELLS, MAX_PLACES, MAX_NEIGHBOURS = 10_000, 500, 100

_KEY = "Write . for open ground, # for a wall, D for the defender's start and A for an entrance."
_ENDS = [("from", "to"), ("source", "target"), ("origin", "destination"), ("start", "end"), ("u", "v")]
_NUMBERED_END = re.compile(r"(?:place|node|site|location)_?[12ab]")


def read_map(given: Any) -> tuple[Site, list[str]]:
    """The site, and the map's clean rows. `given` is a file, the text itself, or a list of rows."""
    if isinstance(given, list | tuple) and all(isinstance(row, str) for row in given):
        given = "\n".join(given) + "\n"
    if not isinstance(given, str | os.PathLike):
        raise InputTypeError(f"map must be a file or text, not {given!r:.80}. A graph goes in edges.")
    one_row = isinstance(given, str) and re.fullmatch(r"[.#DA ]*", given)
    source, text = text_of(f"{given}\n" if one_row else given, "map")
    # A spreadsheet, or a person who wants square cells, puts something between them.
    lines = [(n, re.sub(r'[\s,;"]', "", line)) for n, line in enumerate(text.split("\n"), 1)]
    lines = [
        (number, row.replace("d", "D").replace("a", "A").replace("…", "...")) for number, row in lines if row
    ]
    while lines and _is_title(lines[0][1], len(lines[-1][1])):
        del lines[0]
    if not lines:
        raise located(source, 1, f"there is no map. {_KEY}")
    rows, width = [row for _, row in lines], len(lines[0][1])
    for number, row in lines:
        if odd := re.search("[^.#DA]", row):
            raise located(source, number, f"{odd[0]!r}, in column {odd.start()}, is no part of a map. {_KEY}")
        if len(row) != width:
            cause = f"the map is ragged: this row has {len(row)} cells, and the first has {width}."
            raise located(source, number, f"{cause} Fill it out with #; a space is no cell.")
    if len(rows) * width > MAX_CELLS:
        raise TooLargeError(f"{source} has {len(rows) * width:,} cells, and the limit is {MAX_CELLS:,}.")
    cells = np.array([list(row) for row in rows])
    starts, entrances = ([(row, column) for row, column in np.argwhere(cells == m).tolist()] for m in "DA")
    if len(starts) > 1:
        raise located(source, lines[starts[1][0]][0], "here is a second D. The defender has one start.")
    for found, missing in (
        (starts, "start. Mark the defender's with D"),
        (entrances, "entrance. Mark one with A"),
    ):
        if not found:
            raise located(source, lines[-1][0], f"the map ends with no {missing}.")
    return grid_site(cells != "#", starts[0], entrances), rows


def _is_title(row: str, width: int) -> bool:
    """Whether a line is words, and not a row of the map with a slip in it."""
    words, ground = len(re.findall(r"[^\W_DA]", row)), len(re.findall("[.#]", row))
    return words > max(ground, 1) and not (ground and len(row) == width)


def read_graph(given: Any, start: Any, entrances: Any) -> tuple[Site, list[list[str]]]:
    """The site, and its clean edges. Names that differ only in case are one place."""
    sheet = sheet_of(given, "edges")
    spelled: dict[str, str] = {}
    first_line: dict[str, int] = {}
    edges: set[tuple[str, str]] = set()
    for line, cells in _pairs(sheet):
        names = [checked_name(sheet, line, cell) for cell in cells]
        one, other = sorted(spelled.setdefault(name.casefold(), name) for name in names)
        if one == other:
            raise sheet.fault(line, f"this edge joins {shorten(one)} to itself. Staying is always allowed.")
        first_line.update({name: line for name in (one, other) if name not in first_line})
        edges.add((one, other))
        if len(spelled) > MAX_PLACES:
            raise TooLargeError(f"{sheet.source} has more than {MAX_PLACES} places, which is the limit.")
    if not edges:
        raise sheet.fault(1, "there are no edges. Each is two names of places, as in 'Gate,Lake'.")

    def known(option: str, name: Any) -> str:
        if (found := spelled.get(" ".join(str(name).split()).casefold())) is None:
            raise InputError(
                f"{option} names {name!r:.80}, which no edge has. {suggest(name, spelled.values())}"
            )
        return found

    ways_in = list(entrances) if isinstance(entrances, list | tuple | set) else [entrances]
    if start is None or entrances is None or not ways_in:
        raise InputError(
            "A graph needs start, the defender's place, and entrances, a list of the attacker's."
        )
    site = graph_site(edges, known("start", start), [known("entrances", name) for name in ways_in])
    if site.moves.shape[1] - 1 > MAX_NEIGHBOURS:
        raise TooLargeError(f"{sheet.source} gives a place more than {MAX_NEIGHBOURS} neighbours, the limit.")
    if apart := [site.labels[place] for place in np.flatnonzero(np.isinf(site.distances([site.start])))]:
        name = min(apart, key=first_line.__getitem__)
        cause = f"no path joins {shorten(name)} to the start. Is it misspelt? Headings are 'from' and 'to'."
        raise sheet.fault(first_line[name], cause)
    return site, [list(edge) for edge in sorted(edges)]


def _pairs(sheet: Sheet) -> list[Row]:
    """The two ends in each row, below any title and headings."""
    for place, row in enumerate(sheet.rows[:10]):
        names = [heading(cell) for cell in row.cells]
        numbered = [column for column, name in enumerate(names) if _NUMBERED_END.fullmatch(name)]
        ends = next(([names.index(a), names.index(b)] for a, b in _ENDS if {a, b} <= set(names)), numbered)
        # Further down, or in a list, such words may well be places.
        titled = all(len(filled(above)) == 1 for above in sheet.rows[:place])
        if len(ends) == 2 and (row.line == 0 or (sheet.delimiter and (titled or "from" in names))):
            body = [below for below in sheet.rows[place + 1 :] if below.cells != row.cells]
            for title, cells in spare_columns(row, body, [at in ends for at in range(len(names))]):
                if are_amounts(cells) and set(cells) - {"1", "1.0"}:
                    raise sheet.fault(
                        row.line,
                        f"the column {shorten(title)} is not understood. Every edge is one move, so put "
                        f"places along a longer way. {TO_SKIP}",
                    )
            return [Row(line, ["".join(cells[at : at + 1]) for at in ends]) for line, cells in body]
    rows = [Row(row.line, filled(row)) for row in sheet.rows]
    while sheet.delimiter and len(rows) > 1 and len(rows[0].cells) == 1:
        del rows[0]
    for line, cells in rows:
        if len(cells) != 2:
            raise sheet.fault(line, f"an edge is two names of places, and here are {len(cells)}.")
    return [row for row in rows if row.line]
