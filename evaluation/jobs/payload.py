"""How games and agents reach a job: as a fresh copy each time, and by value if they cross a process."""

from __future__ import annotations

import copy
import io
import pickle
import sys
import threading
import types
from functools import cached_property
from typing import Any

import cloudpickle

from evaluation.tournament.identity import is_users
from regret_envs.errors import InputError
from regret_envs.policy import is_adaptive

_registry = threading.Lock()


class Payload:
    """No job can change what the next one gets, so results do not depend on the order of the jobs."""

    def __init__(self, content: Any) -> None:
        self._content = content
        #: The installed modules that opening it imports, once it is sealed.
        self.libraries: set[str] = set()

    def open(self) -> Any:
        try:
            return copy.deepcopy(self._content)
        except Exception:
            if is_adaptive(self._content):
                raise
            # A fixed policy may hold a connection or a lock, and promises not to change.
            return self._content

    @cached_property
    def sealed(self) -> bytes | str:
        """The pickle, or why there is none."""
        try:
            return _by_value(self._content, self.libraries)
        except Exception:
            try:
                return bytes(cloudpickle.dumps(self._content))
            except Exception as error:
                return f"This {type(self._content).__name__} cannot be sent to a worker ({error})."

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sealed, (self.sealed,)


class _Sealed:
    def __init__(self, sealed: bytes | str) -> None:
        self._sealed = sealed

    def open(self) -> Any:
        if isinstance(self._sealed, str):
            raise InputError(f"{self._sealed} Make it picklable, or run without workers.")
        return pickle.loads(self._sealed)


def _by_value(content: Any, libraries: set[str]) -> bytes:
    """A pickle that carries the user's own modules, which a cluster's machines do not have."""
    carried = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, type | types.FunctionType | types.ModuleType):
                name = item.__name__ if isinstance(item, types.ModuleType) else item.__module__
                module = sys.modules.get(name)
                if module and not is_users(module):
                    libraries.add(name)
                elif module and name not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(module)
                    carried.append(module)
            return super().reducer_override(item)

    with _registry, io.BytesIO() as buffer:
        try:
            Pickler(buffer).dump(content)
        finally:
            for module in carried:
                cloudpickle.unregister_pickle_by_value(module)
        return buffer.getvalue()
