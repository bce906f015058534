"""Ranges in the usual notation, such as "QQ+, AKs, A5s-A2s:0.5, AsKh", as a weight for each hand."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError
from regret_envs.holdem.cards import RANKS, Deck, plain_notation
from regret_envs.util.jit import Array

MAX_RANGE_LENGTH = 200_000

_EXAMPLE = "'QQ+, AKs, A5s-A2s:0.5, KQo, 77-22, AsKh'"
_RANK, _CARD = "[2-9tjqka]", "(?:[2-9tjqka]|10)[cdhs]"
_GROUP = f"({_RANK})({_RANK})([so]?)"
_EVERY_HAND = ("any", "random", "*")

#: Two ranks with the higher first, and "s" for suited, "o" for offsuit, or "" for both.
_Group = tuple[int, int, str]


def parse_range(given: Any, deck: Deck, what: str = "range") -> Array:
    """float64[hands], from text, a dict of weights by entry, a weight for each hand, or None for all."""
    weights = np.zeros(len(deck.hands))
    if given is None:
        return weights + 1
    if isinstance(given, list | tuple) and given and all(isinstance(entry, str) for entry in given):
        given = ",".join(given)
    if isinstance(given, str):
        for entry, weight in _entries(given, what):
            weights[_hands_of(entry, deck, what)] = 1.0 if weight is None else _weight(weight, entry, what)
    elif isinstance(given, Mapping):
        for key, weight in given.items():
            for entry, own in _entries(str(key), what):
                if own is not None:
                    raise InputError(f"{key!r} in the {what} has two weights. Remove the one after ':'.")
                weights[_hands_of(entry, deck, what)] = _weight(weight, entry, what)
    else:
        weights = _listed(given, deck, what)
    if not weights.any():
        shown = f" {given[:80]!r}" if isinstance(given, str) else ""
        raise InputError(f"The {what}{shown} is empty: no hand of the deck has a weight above 0.")
    return weights


def range_text(weights: Array, deck: Deck, free: Array) -> str:
    """Text that `parse_range` reads back to the same digits. A whole group, such as AKs, is one entry.

    Only the hands that are `free`, and not blocked by the board, are sure to keep their weights.
    """
    if (weights[free] == 1).all():
        return "any"
    entries = []
    for high in reversed(range(deck.ranks)):
        for low in reversed(range(high + 1)):
            for kind in [""] if high == low else ["s", "o"]:
                hands = [hand for hand in _hands_in((high, low, kind), deck) if free[hand]]
                if len(set(weights[hands])) == 1:
                    named = [(RANKS[high] + RANKS[low] + kind, weights[hands[0]])]
                else:
                    named = [(deck.hand_name(hand), weights[hand]) for hand in hands]
                entries += [name if w == 1 else f"{name}:{float(w)!r}" for name, w in named if w]
    return ",".join(entries)


def _entries(text: str, what: str) -> Iterator[tuple[str, str | None]]:
    if len(text) > MAX_RANGE_LENGTH:
        raise InputError(f"The {what} can have at most {MAX_RANGE_LENGTH:,} characters.")
    text = " ".join(plain_notation(text).split())
    text = re.sub(r" ?[-\u2013\u2014] ?", "-", re.sub(r" ?: ?", ":", re.sub(r" ([+%])", r"\1", text)))
    text = re.sub(rf"(?<![^ ,;])({_CARD}) ({_CARD})(?![^ ,;:])", r"\1\2", text)
    if comma := re.search(r"[^ ,;]+:0,(?!([2-9])\1(?!\d))\d+%?(?![^ ,;])", text):
        raise InputError(
            f"{comma[0]!r} in the {what} has a decimal comma. Write weights with a point, as in 0.5, or put "
            "a space after a comma that parts entries."
        )
    for entry in filter(None, re.split(r"[ ,;]", text)):
        hands, colon, weight = entry.partition(":")
        yield hands, weight if colon else None


def _weight(given: Any, entry: str, what: str) -> float:
    try:
        percent = isinstance(given, str) and given.endswith("%")
        weight = float(given[:-1]) / 100 if percent else float(given)
    except (TypeError, ValueError):
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"The weight {given!r} of {entry!r} in the {what} must be a number of at least 0.")
    return weight


def _hands_of(written: str, deck: Deck, what: str) -> list[int]:
    entry = written.replace("10", "t")
    if entry in _EVERY_HAND:
        return list(range(len(deck.hands)))
    if re.fullmatch(_CARD * 2, entry):
        first, second = deck.parse(entry, f"{what}'s hand")
        return [int(deck.hand_numbers[first, second])]
    match = re.fullmatch(rf"{_GROUP}(?:(\+)|-{_GROUP})?", entry)
    groups = match and _groups(match)
    if not groups:
        raise InputError(f"Cannot read {written[:40]!r} in the {what}. Write entries as in {_EXAMPLE}.")
    return [hand for group in groups for hand in _hands_in(group, deck)]


def _groups(match: re.Match[str]) -> list[_Group]:
    """The groups of an entry, or none if its parts do not go together."""

    def group(first: str, second: str, kind: str) -> _Group:
        low, high = sorted(RANKS.index(rank.upper()) for rank in (first, second))
        return high, low, kind

    high, low, kind = start = group(*match.group(1, 2, 3))
    if match[4]:
        # Pairs and connectors climb to the ace. Other hands keep the top card, and the kicker climbs.
        end = (12, 12 - high + low, kind) if high - low <= 1 else (high, high - 1, kind)
    else:
        end = group(*match.group(5, 6, 7)) if match[5] else start
    (high, low, _), (top, top_low, _) = sorted((start, end))
    if kind != end[2] or (high == low and kind) or (high == low) != (top == top_low):
        return []
    if high == top:
        return [(high, kicker, kind) for kicker in range(low, top_low + 1)]
    return [(high + i, low + i, kind) for i in range(top - high + 1)] if top - high == top_low - low else []


def _hands_in(group: _Group, deck: Deck) -> list[int]:
    high, low, kind = group
    suits = range(deck.suits if high < deck.ranks else 0)
    pairs = [
        (a, b) for a in suits for b in suits if (a < b or high > low) and kind != ("o" if a == b else "s")
    ]
    return [int(deck.hand_numbers[deck.suits * high + a, deck.suits * low + b]) for a, b in pairs]


def _listed(given: Any, deck: Deck, what: str) -> Array:
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputTypeError(f"The {what} must be text such as {_EXAMPLE}, a dict, or weights.") from None
    if weights.shape != (len(deck.hands),):
        raise InputError(
            f"The {what} has weights of shape {weights.shape}, and needs one for each of the "
            f"{len(deck.hands):,} hands. Or write it as text, such as {_EXAMPLE}."
        )
    for hand in np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[:1]:
        _weight(float(weights[hand]), deck.hand_name(hand), what)
    return weights
