"""One cell of a payoff table: a number or a pair, with either decimal mark."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.loading.formats.text import parse_number
from regret_envs.util.text import shorten

_VULGAR = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_FULL_WIDTH = "".join(map(chr, range(0xFF08, 0xFF1C)))
_TYPED = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2044": "/"}
    | {sign: unicodedata.normalize("NFKC", sign).replace("\u2044", "/") for sign in _VULGAR + _FULL_WIDTH}
)
_BEFORE_VULGAR = re.compile(rf"(?<=\d)(?=[{_VULGAR}])")
#: A currency sign on either side of a number, or the space before a percent sign.
_UNIT = re.compile(r"(?<![0-9])[$€£¥₹] ?(?=[-+.0-9])|(?<=[0-9])(?: ?[$€£¥₹](?![-+.0-9])| (?=%))")
_SLASHED = re.compile(r"[-+]?[0-9]+ ?/ ?[-+]?[0-9]+")
#: No one writes a pair as "1 000" or "1 200 300", or with a space that does not break.
_SURELY_GROUPED = re.compile(r"[, ]0[0-9]|[, ][0-9]{3}[, ][0-9]{3}|[0-9][\u00a0\u202f\u2009][0-9]")
_NUMERIC = re.compile(r"[-+ .,;/|()\[\]]*[0-9](?:[-+0-9 .,;/|()\[\]%]|[eE][-+0-9])*")
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity|∞|n/a|na|null|#[a-z0-9/]+[!?]?)", re.IGNORECASE)
_MIXED = re.compile(r"([-+]?)([0-9]+) +([0-9]+/[0-9]+)")
_ONE_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?")
#: No one writes a pair as "1,05", "-0,5" or ",5".
_SURELY_DECIMAL = re.compile(r"[-+]?[0-9]*,0[0-9].*|-0,.*|[-+]?,.*|.*[eE].*")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+") for mark in ".,"}
_THOUSANDS = {
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[, ][0-9]{3})+(?:\.[0-9]*)?"),
    ",": re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[. ][0-9]{3})+(?:,[0-9]*)?"),
}


class CellError(ValueError):
    """A fault of one cell, whose place the reader of the file knows."""

    def __init__(self, cell: str, cause: str) -> None:
        super().__init__(cause)
        self.cell = cell


def is_payoff(cell: str) -> bool:
    """Whether a cell is meant as a payoff, be it a sound one or not."""
    return bool(_NUMERIC.fullmatch(_plain(cell)) or _NOT_FINITE.fullmatch(cell))


def has_unit(cell: str) -> bool:
    """Whether a cell is an amount of money or a percentage."""
    return bool(re.search("[$€£¥₹%]", cell)) and is_payoff(cell)


def _plain(cell: str) -> str:
    if cell.isascii() and "$" not in cell and "%" not in cell:
        return cell
    return _UNIT.sub("", _BEFORE_VULGAR.sub(" ", cell).translate(_TYPED))


def counts_up(cells: list[str]) -> bool:
    """Whether cells are numbers that rise, as bids or prices do."""
    try:
        values = [_number(_plain(cell).replace(",", "."), ".") for cell in cells]
    except ValueError:
        return False
    return len(values) > 1 and values == sorted(set(values))


def read_cells(cells: Collection[str], delimiter: str, decimal: str | None) -> dict[str, tuple[float, ...]]:
    """The numbers in each of a table's distinct cells: one for all of them, or two for all."""
    if decimal != "," and delimiter != ";" and (simple := _read_simple(cells)):
        return simple
    plain = {cell: _plain(cell) for cell in cells}
    _refuse_slashed_pairs(plain)
    mark = decimal or _decimal_mark(plain, delimiter)
    parts = {cell: _split(text, mark) for cell, text in plain.items()}
    grouped = [cell for cell in cells if len(parts[cell]) > 1 and _THOUSANDS[mark].fullmatch(plain[cell])]
    if len(grouped) == len(cells) and not any(map(_SURELY_GROUPED.search, cells)):
        if decimal is None:
            raise _pair_or_thousands(grouped[0])
    elif len(grouped) == len(cells) or any(len(own) == 1 for own in parts.values()):
        # Beside a lone number, "1 000" is no pair. Nor is "1,000", once the mark is certain.
        for cell in grouped:
            if decimal or mark in plain[cell] or "," not in plain[cell]:
                parts[cell] = [plain[cell]]
    numbers, first = {}, next(iter(parts))
    for cell, own in parts.items():
        try:
            numbers[cell] = tuple(_number(part, mark) for part in own)
        except ValueError as error:
            raise CellError(cell, f"{error}. Write payoffs like 3, -0.5, 1/3 or (3, 0).") from None
        if len(own) > 2:
            raise CellError(cell, f"{shorten(cell)} holds {len(own)} numbers. A cell holds one, or a pair.")
        if len(own) != len(parts[first]):
            raise CellError(
                cell,
                f"of {shorten(first)} and {shorten(cell)}, only one is a pair. Give one number in every "
                "cell, or two in every cell. If a comma is a decimal mark, pass decimal=','; if it marks "
                "thousands, '.'.",
            )
    return numbers


def _read_simple(cells: Collection[str]) -> dict[str, tuple[float, ...]]:
    """A shortcut for the large tables that programs write. Empty unless all are ordinary decimals."""
    if max(map(len, cells)) > 40 or re.search(r"[^-+.0-9eE]|[eE][-+]?[0-9]{3}", "+".join(cells)):
        return {}
    try:
        values = list(map(float, cells))
    except ValueError:
        return {}
    return (
        dict(zip(cells, zip(values, strict=True), strict=True)) if max(map(abs, values)) <= MAX_PAYOFF else {}
    )


def _decimal_mark(cells: dict[str, str], delimiter: str) -> str:
    commas = [cell for cell, text in cells.items() if "," in text]
    if not commas:
        points = [cell for cell, text in cells.items() if "." in text]
        if delimiter == ";" and points and all(_GROUPED["."].fullmatch(cells[cell]) for cell in points):
            raise _ambiguous(points[0], "a decimal or a number in the thousands", "a decimal")
        return "."
    if all(_GROUPED[","].fullmatch(cells[cell]) for cell in commas):
        if len(commas) == len(cells) and not any(map(_SURELY_GROUPED.search, cells)):
            raise _pair_or_thousands(commas[0])
        if delimiter == ";" and not any("." in text for text in cells.values()):
            return ","
        raise _ambiguous(commas[0], "a decimal or a number in the thousands", "thousands")
    split = [_split(text, ",") for text in cells.values()]
    if any(len(own) == 1 and " " not in own[0] for own in split):
        split = [[text] if _THOUSANDS[","].fullmatch(text) else _split(text, ",") for text in cells.values()]
    parts = [part for own in split for part in own]
    if len({len(own) for own in split}) > 1 or not all(map(_fits_decimal_comma, parts)):
        return "."
    if any(text[0] in "([" for text, own in zip(cells.values(), split, strict=True) if len(own) == 1):
        return "."
    if len(split[0]) > 1 or any("," in part and _SURELY_DECIMAL.fullmatch(part) for part in parts):
        return ","
    if delimiter == ",":
        return "."
    if len(commas) == len(cells):
        raise _ambiguous(commas[0], "a decimal or a pair of payoffs", "pairs")
    return ","


def _fits_decimal_comma(part: str) -> bool:
    if "," in part:
        return bool(_ONE_COMMA.fullmatch(part) or _THOUSANDS[","].fullmatch(part))
    return "." not in part or bool(_GROUPED["."].fullmatch(part))


def _ambiguous(cell: str, readings: str, with_point: str) -> CellError:
    return CellError(
        cell,
        f"{shorten(cell)} is ambiguous: it can be {readings}. Pass decimal='.' for {with_point}, or "
        "decimal=',' for the other reading.",
    )


def _pair_or_thousands(cell: str) -> CellError:
    return CellError(
        cell,
        f"{shorten(cell)} is ambiguous: it can be one number or a pair of payoffs. Pass decimal='.' for "
        "pairs, or decimal=',' if a comma marks decimals. Write thousands with nothing between the digits.",
    )


def _refuse_slashed_pairs(cells: dict[str, str]) -> None:
    """Some books write a pair as 3/0. It shows where every cell has a slash, and some would need none."""
    if not all(map(_SLASHED.fullmatch, cells.values())):
        return
    for cell, text in cells.items():
        above, below = (part.strip() for part in text.lstrip("+-").split("/"))
        if above in ("0", below) or below in ("0", "1") or below[0] == "-":
            raise CellError(
                cell,
                f"{shorten(cell)} is ambiguous: it can be a fraction or a pair of payoffs. Write pairs like "
                "(3, 0), and whole numbers without a slash.",
            )


def _split(text: str, mark: str) -> list[str]:
    bracketed = text[:1] + text[-1:] in ("()", "[]")
    inner = text[1:-1].strip() if bracketed else text
    for separator in (";", "|", ", ", ",") if mark == "." else (";", "|", ", "):
        if separator in inner:
            return [part.strip() for part in inner.split(separator)]
    words = [inner] if _MIXED.fullmatch(inner) else inner.replace(" /", "/").replace("/ ", "/").split()
    # Accountants write -3 as (3), so brackets round one number stay, and are refused.
    return words if len(words) > 1 else [text] if bracketed or not words else words


def _number(text: str, mark: str) -> float:
    if text.endswith("%") and text[-2:-1].isdigit():
        return _number(text[:-1], mark) / 100
    if text[:1] + text[-1:] == "()":
        raise ValueError(f"{shorten(text)} can be a negative number or half a pair")
    if match := _MIXED.fullmatch(text):
        return (parse_number(match[2]) + parse_number(match[3])) * (-1 if match[1] == "-" else 1)
    if _THOUSANDS[mark].fullmatch(text):
        text = text.replace(" ", "").replace("," if mark == "." else ".", "")
    elif mark == "," and "." in text:
        raise ValueError(f"{shorten(text)} has a point, but the decimal mark is a comma")
    return parse_number(text.replace(mark, "."))
