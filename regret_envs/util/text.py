"""Users' text, made safe to print."""

from __future__ import annotations


def printable(text: str) -> str:
    """The text with each control character written as an escape, so that a terminal only shows it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
