"""The errors that a user's mistake raises, and the checks shared by every public entry point."""

from __future__ import annotations

import difflib
import math
import numbers
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

_MOST_LISTED = 40


class RegretError(Exception):
    """Base of every error that a user's mistake raises. Each one is also the fitting built-in."""


class InputError(RegretError, ValueError):
    """A value that makes no sense where it was given."""


class InputTypeError(InputError, TypeError):
    """A value of the wrong type."""


class OrderError(InputError, RuntimeError):
    """A call at the wrong time, such as a step before `reset`."""


class TooLargeError(InputError):
    """A job past a stated limit."""


class UnsupportedGameError(InputError):
    """A game that lacks something the job needs, such as perfect recall."""


class BrokenRuleError(InputError):
    """A game that does not keep the contract. `history` holds the actions that lead to the fault."""

    def __init__(self, message: str, history: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.history = history


class FileError(RegretError, OSError):
    """A file that cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file that does not exist."""


class MissingExtraError(RegretError, ImportError):
    """An optional dependency that is not installed."""


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, then the others, or the first of very many."""
    known = list(known)
    nearest = difflib.get_close_matches(str(word).lower(), known, n=1, cutoff=0.5)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    more = f" and {len(known) - _MOST_LISTED} more" if len(known) > _MOST_LISTED else ""
    return guess + (
        f"Choose from: {', '.join(known[:_MOST_LISTED])}{more}."
        if known
        else "There are none to choose from."
    )


def check_choice(name: str, value: Any, choices: Iterable[str]) -> str:
    """One of some words, or an error that suggests the nearest."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. {suggest(value, choices)}")
    return value


def check_bool(name: str, value: Any) -> bool:
    """True or False, and nothing that merely converts to one."""
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_index(value: Any) -> int | None:
    """A Python or numpy integer as an int; None for anything else, booleans included."""
    if type(value) is int:
        return value
    if isinstance(value, bool | np.bool_):
        return None
    try:
        return operator.index(value)
    except TypeError:
        return None


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """A whole number in range. Whole floats pass, so that budgets can be written as 1e7."""
    number = int(value) if isinstance(value, float) and value.is_integer() else as_index(value)
    if number is not None and number >= low and (high is None or number <= high):
        return number
    wanted = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    if number is None:
        raise InputTypeError(f"{name} must be a whole number {wanted}, not {value!r}.")
    raise InputError(f"{name} must be a whole number {wanted}, not {number}.")


def check_real(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number in range; with `above`, the low end is excluded."""
    wanted = "a finite number"
    if low > -math.inf:
        wanted += f" above {low:g}" if above else f" of at least {low:g}"
    if high < math.inf:
        wanted += f" and at most {high:g}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be {wanted}, not {value!r}.")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    return number


def check_keywords(owner: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Refuse an option that `owner` does not have."""
    known = list(known)
    for name in given:
        if name not in known:
            raise InputError(f"{owner} has no option {name!r}. {suggest(name, known)}")
