"""Remembers the options that an agent was made with, so that its file can make it again."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from agents.core.registry import game_parameter, signature_of
from regret_envs.errors import InputTypeError

#: Options that say where an agent runs and not what it is. A file leaves them out, so it opens anywhere.
_LOCAL = ("device",)


class _Unsaveable(NamedTuple):
    """Stands in for a value that is code or an object, so that an agent does not keep that value alive."""

    type_name: str


def snapshot(value: Any, depth: int = 0) -> Any:
    """A copy of a plain value that later changes to lists and dicts do not reach. Arrays are shared."""
    if value is None or type(value) in (bool, int, float, str, bytes) or isinstance(value, np.generic):
        return value
    if isinstance(value, np.ndarray | getattr(sys.modules.get("torch"), "Tensor", np.ndarray)):
        return value
    if depth < 16 and type(value) in (list, tuple, dict):
        given = [*value, *value.values()] if isinstance(value, dict) else value
        items = [snapshot(item, depth + 1) for item in given]
        if opaque := [item for item in items if isinstance(item, _Unsaveable)]:
            return opaque[0]
        if isinstance(value, dict):
            return dict(zip(items[: len(value)], items[len(value) :], strict=True))
        return type(value)(items)
    return _Unsaveable(type(value).__name__)


def options_given(kind: type, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a class's `__init__` by name, without the game.

    Plain defaults are included, so that a later change of a default does not change a saved agent.
    """
    signature = signature_of(kind)
    given, options = signature.bind(*args, **kwargs).arguments, {}
    for name, parameter in signature.parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            options.update(given.get(name, {}))
        elif parameter.kind == parameter.VAR_POSITIONAL:
            if len(given.get(name, ())) > (name == game_parameter(signature)):
                raise InputTypeError(f"A {kind.__name__} can be saved only if its options are given by name.")
        elif name in given:
            options[name] = given[name]
        elif not isinstance(default := snapshot(parameter.default), _Unsaveable):
            options[name] = default
    for name in ("game", game_parameter(signature) or "", *_LOCAL):
        options.pop(name, None)
    for name, value in options.items():
        if isinstance(value, _Unsaveable):
            raise InputTypeError(
                f"The option {name} of this {kind.__name__} holds a {value.type_name}, which an agent file "
                "cannot. Make it a plain value, such as a name, or define saved_options and from_saved."
            )
    return options
