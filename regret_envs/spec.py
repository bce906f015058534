"""From what users write, such as "leduc(ranks=13)", to a game."""

from __future__ import annotations

import ast
import inspect
import os
import re
from typing import Any, TypeAlias

from regret_envs.errors import InputError, InputTypeError, check_keywords, suggest
from regret_envs.game import Game
from regret_envs.registry import BUILT_IN, Entry

#: A game, a spec, or one of our environments.
GameLike: TypeAlias = Any

MAX_SPEC_LENGTH = 10_000

_SPEC = re.compile(r"\s*(?:regret_envs/)?([A-Za-z_]\w*)(?:-v0)?\s*(\(.*\))?\s*", re.DOTALL)


def load_game(game: GameLike, /, **options: Any) -> Game:
    """The game that a spec names: `load_game("leduc(ranks=13)")`, or `load_game("leduc", ranks=13)`.

    A game, or one of our environments, gives that game.
    """
    if isinstance(game, str | os.PathLike):
        return load_built_in(os.fspath(game), **options)
    # `vars` and not `getattr`, since a wrapper forwards attributes and may have changed the game.
    found = game if isinstance(game, Game) else getattr(game, "__dict__", {}).get("_own_game")
    if not isinstance(found, Game):
        raise InputTypeError(f"Expected a game, a spec such as 'leduc' or one of our environments: {game!r}.")
    if options:
        raise InputError(f"{found} is already made, so it takes no options. Pass its name with them.")
    return found


def load_built_in(spec: str, /, **options: Any) -> Game:
    """A built-in game. This reads no file and imports nothing that the spec names."""
    name, arguments, keywords = parse_call(spec, "game", "leduc(ranks=13)")
    if name not in BUILT_IN:
        raise InputError(f"Unknown game {name!r}. {suggest(name, BUILT_IN)}")
    if twice := sorted(keywords.keys() & options.keys()):
        raise InputError(f"The option {twice[0]!r} is given twice, in {spec!r} and beside it. Remove one.")
    return _make(name, BUILT_IN[name], arguments, keywords | options)


def _make(name: str, entry: Entry, arguments: list[Any], options: dict[str, Any]) -> Game:
    factory = entry.load()
    signature = inspect.signature(factory)
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        check_keywords(name, options, signature.parameters)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{name}: {error}. Its options are: {', '.join(signature.parameters)}.") from None
    return factory(*arguments, **options)


def parse_call(spec: str, what: str, example: str) -> tuple[str, list[Any], dict[str, Any]]:
    """The name, arguments and keywords in text of the form of `example`. Nothing is evaluated."""
    if len(spec) > MAX_SPEC_LENGTH:
        raise InputError(f"The {what}'s spec can have at most {MAX_SPEC_LENGTH:,} characters.")
    unreadable = InputError(
        f"Cannot read the {what} {spec!r}. Write a name, with any options as plain values: {example!r}."
    )
    if not (match := _SPEC.fullmatch(spec)):
        raise unreadable
    try:
        call = ast.parse(f"game{match[2] or '()'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise unreadable
        keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        arguments = [ast.literal_eval(argument) for argument in call.args]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise unreadable from None
    if len(keywords) < len(call.keywords):
        raise InputError(f"An option is given twice in {spec!r}. Remove one.")
    return match[1], arguments, keywords
