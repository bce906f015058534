"""Names in the form that every version of Gambit accepts.

Fingerprints use this form too, so that a game is equal to its export. It must therefore never change.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable


def portable(name: str) -> str:
    """Printable ASCII with single spaces, and no backslash, which Gambit cannot always read back."""
    if not (name.isascii() and name.isprintable()):
        letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        name = "".join(c if " " <= c <= "~" or c.isspace() else f"U+{ord(c):04X}" for c in letters)
    return " ".join(name.replace("\\", "/").split())


def portable_moves(names: Iterable[str]) -> list[str]:
    """Portable names of moves, none of them empty."""
    return [portable(name) or "_" for name in names]


def distinct(names: Iterable[str], owners: Iterable[int]) -> list[str]:
    """Portable names, of which each owner has none twice. Empty ones stay empty."""
    taken: dict[int, dict[str, int]] = {}
    result = []
    for name, owner in zip(map(portable, names), owners, strict=True):
        uses = taken.setdefault(owner, {})
        chosen = name
        while chosen and chosen in uses:
            uses[name] += 1
            chosen = f"{name} ({uses[name]})"
        uses[chosen] = 1
        result.append(chosen)
    return result
