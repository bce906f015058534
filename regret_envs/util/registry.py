"""A table of named factories. Games have one, and agents another."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

from regret_envs.errors import InputError, InputTypeError

#: A class or a function, or "module:name" of one, which is imported on first use.
Factory: TypeAlias = str | Callable[..., Any]

E = TypeVar("E")


class Registry(Generic[E]):
    """The names that are built in, registered by the user, or offered by installed packages.

    Args:
        noun: What it holds: "game" or "agent". Packages offer theirs as entry points `regret_envs.<noun>s`.
        built_in: Our own entries, which cannot be replaced.
        entry_for: Makes the entry for a name and a factory that are being registered.
    """

    def __init__(self, noun: str, built_in: dict[str, E], entry_for: Callable[[str, Factory], E]) -> None:
        self.group = f"regret_envs.{noun}s"
        self.registered: dict[str, E] = {}
        self._noun, self._built_in, self._entry_for = noun, built_in, entry_for
        self._searched = False

    def register(self, name: str, factory: Factory) -> None:
        """Add a name, or replace one that is not built in."""
        if not _is_name(name):
            raise InputError(
                f"A name has letters, digits and underscores, such as 'my_{self._noun}', not {name!r}."
            )
        if name in self._built_in:
            raise InputError(f"{name!r} is a built-in {self._noun}. Choose another name.")
        if not (isinstance(factory, str) or callable(factory)):
            raise InputTypeError(
                f"Register a class, or a function that makes the {self._noun}, not {factory!r}."
            )
        self.registered[name] = self._entry_for(name, factory)

    def entries(self) -> dict[str, E]:
        """Every name's entry."""
        if not self._searched:
            for point in importlib.metadata.entry_points(group=self.group):
                if _is_name(point.name) and point.name not in self._built_in | self.registered:
                    self.register(point.name, f"{point.module}:{point.attr or ''}")
            self._searched = True
        return self._built_in | self.registered

    def find(self, name: str) -> E | None:
        """A name's entry, if it has one. Installed packages are searched last, since that takes a while."""
        return self._built_in.get(name) or self.registered.get(name) or self.entries().get(name)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isascii() and name.isidentifier()
