"""Bet sizes as people write them: fractions of the pot such as 0.75, or percentages such as "75%"."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from regret_envs.errors import InputError, InputTypeError, check_real

MAX_SIZES, MAX_FRACTION = 100, 1000

#: Some sizes for all rounds, or for each round by name.
Sizes = Sequence[float | str] | Mapping[str, Sequence[float | str]]

_PERCENTAGE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*")


def is_list(value: Any) -> bool:
    """Whether an option was given as several values."""
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim == 1)


def check_sizes(name: str, given: Any) -> Any:
    """An option's sizes as a sorted tuple of fractions of the pot, or as a dict of such tuples by round."""
    by_round = {key: _listed(name, sizes) for key, sizes in _by_round(given).items()}
    checked = {key: tuple(sorted({_fraction(name, s) for s in sizes})) for key, sizes in by_round.items()}
    for size in _likely_percentages(by_round)[:1]:
        raise InputError(
            f"{name} are fractions of the pot, so {size:g} would bet {size:g} pots. Write '{size:g}%' or "
            f"{size / 100:g} for a percentage, or '{100 * size:g}%' if you do mean that much."
        )
    return (
        {str(key): sizes for key, sizes in checked.items()} if isinstance(given, Mapping) else checked[None]
    )


def as_written(sizes: Any) -> Any:
    """What `check_sizes` gave, in a form that it takes back."""
    by_round = _by_round(sizes)
    if not _likely_percentages(by_round):
        return sizes
    texts = {key: tuple(f"{Decimal(repr(s)).scaleb(2):f}%" for s in some) for key, some in by_round.items()}
    return texts if isinstance(sizes, Mapping) else texts[None]


def _by_round(given: Any) -> Mapping[Any, Any]:
    return given if isinstance(given, Mapping) else {None: given}


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, str) and "%" in given:
        given = re.findall(r".*?%|.+", re.sub(r"%[\s,;]+", "%", given))
    given = [given] if isinstance(given, numbers.Real) else given
    if not is_list(given):
        raise InputTypeError(f"{name} must be fractions of the pot, as in (0.5, '75%'), not {given!r}.")
    if len(given) > MAX_SIZES:
        raise InputError(f"{name} can have at most {MAX_SIZES} sizes. For every amount, use bets='any'.")
    return list(given)


def _fraction(name: str, size: Any) -> float:
    if isinstance(size, str):
        if not (percentage := _PERCENTAGE.fullmatch(size)):
            raise InputError(f"Each of {name} must be a number such as 0.75, or '75%', not {size!r}.")
        size = float(Decimal(percentage[1]).scaleb(-2))
    size = check_real(f"Each of {name}", size, 0, MAX_FRACTION, above=True)
    return int(size) if size.is_integer() else size


def _likely_percentages(by_round: Mapping[Any, Any]) -> list[float]:
    """The numbers that are hardly meant as so many pots, from the least up.

    No one bets 25 pots or more, and no one's smallest bet in a round is five pots, beside one of ten or more.
    """
    found = []
    for sizes in filter(is_list, by_round.values()):
        plain = [size for size in sizes if not isinstance(size, str)]
        all_large = min(plain, default=0) >= 5 and max(plain) >= 10
        found += [size for size in plain if all_large or size >= 25]
    return sorted(found)
