"""The arguments and the output that commands share."""

from __future__ import annotations

import argparse
import ast
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from regret_envs.errors import InputError

GAME_HELP = (
    "a name with any options, such as 'leduc(ranks=13)'; a .csv, .efg or .nfg file; module:Class; "
    "openspiel:NAME; or pettingzoo:ID"
)
AGENT_HELP = "an agent file, a built-in agent such as 'random', or module:factory"


def count(text: str) -> int:
    """An argparse type for whole numbers, which may be written as 1e7 or 10_000."""
    try:
        number = int(text) if text.strip().isdigit() else float(text)
    except ValueError:
        number = math.nan
    if not (number >= 0 and number % 1 == 0):
        raise argparse.ArgumentTypeError(f"expected a whole number, such as 1000 or 1e6, not {text!r}")
    return int(number)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=count, default=0, help="fixes all that is random (default: 0)")


def add_max_nodes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-nodes", type=count, metavar="N", help="the largest tree to compile (default: 1e8)"
    )


def parse_options(pairs: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE words. A value is a Python literal, true or false, or else text."""
    options: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and name.isidentifier()):
            raise InputError(f"Write an option as NAME=VALUE, such as k=5, not {pair!r}.")
        if name in options:
            raise InputError(f"The option {name!r} is given twice. Remove one.")
        try:
            options[name] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            options[name] = text
    return options


def on_terminal() -> bool:
    """Whether to show progress."""
    return sys.stderr.isatty()


def emit(args: argparse.Namespace, document: Any, text: str) -> None:
    """Print a command's result, as JSON if that was asked for."""
    print(json.dumps(document, indent=2, allow_nan=False) if args.json else text)
