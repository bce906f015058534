"""What the readers share: a file as text, numbers as people write them, and errors that give the line."""

from __future__ import annotations

import html
import re

from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.util.files import PathLike
from regret_envs.util.text import read_text, shorten

MAX_NUMBER_LENGTH = 1000
MAX_EXPONENT = 400

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE]([+-]?[0-9]+))?")
_FRACTION = re.compile(r"([+-]?[0-9]+)/([0-9]+)")


def gambit_text(text: str) -> str:
    """The game inside a workbook of Gambit's, on the same lines. Any other text stays as it is."""
    start = re.search("<([en]fgfile)>", text) if text.lstrip().startswith("<") else None
    if start is None:
        return text
    inside = text[start.end() :].partition(f"</{start[1]}>")[0]
    return "\n" * text.count("\n", 0, start.end()) + html.unescape(inside)


def gambit_format(path: PathLike) -> str | None:
    """The ending, ".efg" or ".nfg", that suits a file's content, if one does."""
    found = re.match(r"\s*([EN]FG)\s+[0-9]\s+[A-Z]\s", gambit_text(read_text(path)))
    return f".{found[1].lower()}" if found else None


def parse_number(text: str) -> float:
    """An integer, a decimal with any exponent, or a fraction. A ValueError's message is the cause."""
    if len(text) > MAX_NUMBER_LENGTH:
        raise ValueError(f"{shorten(text)} is longer than {MAX_NUMBER_LENGTH:,} characters, a number's limit")
    if match := _DECIMAL.fullmatch(text):
        if match[1] and abs(int(match[1])) > MAX_EXPONENT:
            raise ValueError(f"the exponent of {shorten(text)} is past the limit of ±{MAX_EXPONENT}")
        value = float(text)
    elif match := _FRACTION.fullmatch(text):
        above, below = int(match[1]), int(match[2])
        if not below:
            raise ValueError(f"{shorten(text)} divides by zero")
        value = above / below if abs(above) <= below * 10**300 else float("inf")
    else:
        raise ValueError(f"{shorten(text)} is not a finite number")
    if abs(value) > MAX_PAYOFF:
        raise ValueError(f"{shorten(text)} is past the limit of ±{MAX_PAYOFF:g}")
    return value + 0.0
