"""A range from a file: one that holds a single range, or Equilab's tree of named ranges."""

from __future__ import annotations

import os
import re
from typing import Any

from regret_envs.errors import InputError, suggest
from regret_envs.holdem.cards import Deck
from regret_envs.holdem.ranges import parse_range
from regret_envs.util.jit import Array
from regret_envs.util.text import read_text

#: No range has a point before a letter, so this is a file's name. After it may come the name of a range.
_FILE = re.compile(r"([^\n]*?\.[A-Za-z]{2,5})(?:#(.+))?")
#: A line of Equilab's file: a dot for each level of its tree, a name, and any range in braces.
_NODE = re.compile(r"^(\.+)([^{\n]*)(\{.*\})?", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#(?: .*)?$", re.MULTILINE)


def read_range(given: Any, deck: Deck, what: str = "range") -> Array:
    """float64[hands], from a file such as "button.txt" or "ranges.ini#Opens/BU", or by `parse_range`."""
    match = _FILE.fullmatch(os.fspath(given)) if isinstance(given, str | os.PathLike) else None
    if not (match or isinstance(given, os.PathLike)):
        return parse_range(given, deck, what)
    path, name = match.groups() if match else (given, None)
    text = _COMMENT.sub("", read_text(path, "range file"))
    if (named := _named_ranges(text)) or name:
        text = _chosen(named, name or "", str(path))
    return parse_range(text, deck, f"{what} ({os.fspath(given)})")


def _named_ranges(text: str) -> list[tuple[str, str]]:
    """Each range in Equilab's file, after its folders and name joined by slashes."""
    named, folders = [], list[str]()
    for dots, name, hands in _NODE.findall(text):
        folders[len(dots) - 1 :] = [name.strip()]
        named += [("/".join(folders), hands)] * bool(hands)
    return named


def _chosen(named: list[tuple[str, str]], wanted: str, path: str) -> str:
    """The one range whose name ends as `wanted` does, which may be empty if the file has only one."""
    ending = f"/{wanted.strip().casefold()}"
    found = [(name, hands) for name, hands in named if not wanted or f"/{name.casefold()}".endswith(ending)]
    if len(found) == 1:
        return found[0][1]
    count = f"{len(found) or 'no'} ranges{f' named {wanted!r}' * bool(wanted)}"
    raise InputError(
        f"{path} has {count}. Write a range's name after the file's and a #. "
        f"{suggest(wanted, (name for name, _ in found or named))}"
    )
