"""How generic code asks a game for what only some games have, without knowing which those are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from regret_envs.game import Game, is_built_in

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class capability(Generic[P, R]):
    """Decorates a function of a game, for which a family of built-in games may offer its own.

    A user's subclass of such a game gets the general function, since the special one would ignore its rules.
    """

    def __init__(self, general: Callable[Concatenate[Game, P], R]) -> None:
        self.general, self.__doc__ = general, general.__doc__
        self._special: dict[type, Callable[..., R]] = {}

    def of(self, *kinds: type[Game]) -> Callable[[F], F]:
        """Decorate what these classes of games, and our subclasses of them, offer instead."""

        def offer(special: F) -> F:
            self._special |= dict.fromkeys(kinds, special)
            return special

        return offer

    def special_for(self, game: Game) -> Callable[..., R] | None:
        """What a game offers instead of the general function, if anything."""
        for kind, special in self._special.items():
            if kind in type(game).__mro__ and is_built_in(game):
                return special
        return None

    def __call__(self, game: Game, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self.special_for(game) or self.general)(game, *args, **kwargs)
