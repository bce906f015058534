"""A site's targets, from a table."""

from __future__ import annotations

import re
from typing import Any

from regret_envs.errors import suggest
from regret_envs.games.patrol.site import RAID_STEPS, Site, Target
from regret_envs.loading.formats.cells import CellError, read_cells
from regret_envs.loading.formats.csv_rows import Row
from regret_envs.loading.formats.text import parse_number
from regret_envs.loading.sites.sources import (
    TO_SKIP,
    Sheet,
    are_amounts,
    checked_name,
    heading,
    sheet_of,
    spare_columns,
)
from regret_envs.util.text import shorten

_COLUMNS = ("name", "row", "column", "place", "value", "attacker_value", "steps")
_AMOUNTS = ("value", "attacker_value")

#: Other headings that can mean only one thing, as `heading` writes them.
_SYNONYMS = {
    "column": r"col",
    "steps": r"(?:steps?|turns)_(?:to|per|of|for)_(?:a_)?raid|raid_(?:steps|turns)",
    "attacker_value": r"attacker(?:_?s)?_?(?:value|gain|payoff)|value_(?:to|for)_(?:the_)?attacker",
}


def read_targets(given: Any, site: Site, decimal: str | None) -> tuple[Target, ...]:
    """The targets, in the order of their places."""
    sheet = sheet_of(given, "targets")
    records = _records(sheet, site)
    numbers = _numbers(sheet, records, decimal)
    targets: dict[int, Target] = {}
    lines: dict[str, int] = {}
    for line, record in records.items():
        name = checked_name(sheet, line, record["name"])
        if (first := lines.setdefault(name.casefold(), line)) != line:
            where = "entry" if sheet.delimiter is None else "line"
            raise sheet.fault(line, f"the name {shorten(name)} is repeated from {where} {first}.")
        place = _place(sheet, line, record, site)
        if place in targets:
            raise sheet.fault(
                line, f"{shorten(name)} is in the same place as {shorten(targets[place].name)}."
            )
        if site.grid is not None and name in site.labels and name != site.labels[place]:
            raise sheet.fault(line, f"{shorten(name)} is the name of another cell.")
        if not record["value"]:
            raise sheet.fault(line, f"{shorten(name)} has no value.")
        value, gain = numbers[record["value"]], numbers[record.get("attacker_value") or record["value"]]
        if min(value, gain) < 0:
            raise sheet.fault(
                line, f"the values of {shorten(name)} must be at least 0. Give the size of the loss."
            )
        steps = _whole(sheet, line, record, "steps") if record.get("steps") else RAID_STEPS
        if not 1 <= steps <= 1000:
            raise sheet.fault(
                line, f"a raid on {shorten(name)} must take from 1 to 1,000 steps, not {steps}."
            )
        targets[place] = Target(place, name, value, gain, steps)
    return tuple(sorted(targets.values()))


def _headings(row: Row) -> list[str]:
    return [
        next((known for known, others in _SYNONYMS.items() if re.fullmatch(others, name)), name)
        for name in map(heading, row.cells)
    ]


def _records(sheet: Sheet, site: Site) -> dict[int, dict[str, str]]:
    """By line, the cells of the known columns, below the row that has the most of the needed headings."""
    needed = ["name", *["row", "column"] * (site.grid is not None), "value"]
    header = max(sheet.rows, key=lambda row: len({*needed} & {*_headings(row)}), default=Row(0, []))
    names = _headings(header)
    for name in needed:
        if name not in names:
            raise sheet.fault(header.line, f"there is no column {name!r}. Targets need: {', '.join(needed)}.")
    for name in _COLUMNS:
        if names.count(name) > 1:
            raise sheet.fault(header.line, f"there are two columns {name!r}.")
    records, body = {}, [row for row in sheet.rows if row.line > header.line and row.cells != header.cells]
    for line, cells in body:
        if len(cells) > len(names):
            cause = f"this row has {len(cells)} cells, under {len(names)} headings."
            raise sheet.fault(line, f"{cause} Put quotes round a cell that holds {sheet.delimiter or ','!r}.")
        records[line] = dict(zip(names, cells + [""] * len(names), strict=False))
    if not records:
        raise sheet.fault(header.line, "there are no targets below the headings.")
    places = {label.casefold() for label in site.labels} if site.grid is None and "place" not in names else ()
    for title, cells in spare_columns(header, body, [name in _COLUMNS for name in names]):
        meanings = [name for name in ("steps", "attacker_value") if name not in names and are_amounts(cells)]
        meanings += ["place"] * all(cell.casefold() in places for cell in cells)
        if meanings:
            raise sheet.fault(
                header.line,
                f"the column {shorten(title)} is not understood. If it holds "
                f"{' or '.join(map(repr, meanings))}, give it that heading. {TO_SKIP}",
            )
    return records


def _numbers(sheet: Sheet, records: dict[int, dict[str, str]], decimal: str | None) -> dict[str, float]:
    """The number in each cell that holds a value. They are read together, since they share a decimal mark."""
    lines = {r[name]: line for line, r in reversed(records.items()) for name in _AMOUNTS if r.get(name)}
    delimiter, decimal = sheet.delimiter or ",", decimal if sheet.delimiter else decimal or "."
    if any(re.search(r"\d,(\d\d?|\d{4,})(?![\d,.])", cell) for cell in lines):
        delimiter = ";"  # no cell is a pair here, so such a comma marks decimals
    try:
        # The lone number rules out the pairs that a table of payoffs may hold.
        return {cell: own[0] for cell, own in read_cells(["0", *lines], delimiter, decimal).items()}
    except CellError as error:
        known = "ambiguous" in str(error) or "decimal mark is" in str(error)
        cause = (
            str(error).partition(" Write payoffs")[0]
            if known
            else f"the value {shorten(error.cell)} is no number."
        )
        raise sheet.fault(lines[error.cell], cause) from None


def _whole(sheet: Sheet, line: int, record: dict[str, str], name: str) -> int:
    try:
        number = parse_number(re.sub(r",00?$", "", record[name]))
    except ValueError:
        number = 0.5
    if number % 1:
        raise sheet.fault(line, f"the {name} must be a whole number, not {shorten(record[name])}.")
    return int(number)


def _place(sheet: Sheet, line: int, record: dict[str, str], site: Site) -> int:
    name = shorten(record["name"])
    if site.grid is None:
        wanted = " ".join((record.get("place") or record["name"]).split())
        places = {label.casefold(): place for place, label in enumerate(site.labels)}
        if wanted.casefold() not in places:
            raise sheet.fault(
                line, f"no edge has the place {shorten(wanted)}. {suggest(wanted, site.labels)}"
            )
        return places[wanted.casefold()]
    row, column = (_whole(sheet, line, record, axis) for axis in ("row", "column"))
    rows, columns = site.grid.shape
    if not (0 <= row < rows and 0 <= column < columns):
        extent = f"whose rows are 0 to {rows - 1} and columns 0 to {columns - 1}"
        raise sheet.fault(line, f"{name}, at row {row} and column {column}, is off the map, {extent}.")
    if site.grid[row, column] < 0:
        raise sheet.fault(line, f"{name}, at row {row} and column {column}, is on a wall. Both count from 0.")
    return int(site.grid[row, column])
