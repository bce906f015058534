"""What the readers share: Gambit's workbooks, and numbers."""

from __future__ import annotations

import html
import math
import re
from fractions import Fraction

from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.util.files import PathLike
from regret_envs.util.text import read_text, shorten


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
    try:
        value = float(Fraction(text) if "/" in text else text)
    except ZeroDivisionError:
        raise ValueError(f"{shorten(text)} divides by zero") from None
    except (ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value) or "_" in text:
        raise ValueError(f"{shorten(text)} is not a finite number")
    if abs(value) > MAX_PAYOFF:
        raise ValueError(f"{shorten(text)} is past the limit of ±{MAX_PAYOFF:g}")
    return value + 0.0
