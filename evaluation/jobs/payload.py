"""How an object reaches a job: as a fresh copy each time, and by value if it crosses to another process."""

from __future__ import annotations

import copy
import pickle
import secrets
import sys
import threading
from functools import cached_property
from typing import Any, Literal

import cloudpickle

from regret_envs.errors import InputError
from regret_envs.util.imports import is_users

#: cloudpickle's list of the modules that travel by value is global.
_by_value_lock = threading.Lock()

#: The constants that this worker opened last, by token.
_constants: dict[str, Any] = {}
_KEPT_CONSTANTS = 4


class Payload:
    """An input of jobs. No job can change what the next one gets, so the order of the jobs does not matter.

    Args:
        content: The object.
        kind: "changing" is always copied. "steady" promises not to change, and is shared if it cannot be
            copied, as when it holds a lock. "constant" is never copied, and a worker keeps it between jobs,
            along with whatever it has cached.
    """

    def __init__(self, content: Any, kind: Literal["changing", "steady", "constant"] = "steady") -> None:
        self._content, self._kind = content, kind
        self.token = secrets.token_hex(16) if kind == "constant" else None

    def open(self) -> Any:
        """The content, for one job."""
        try:
            return self._content if self._kind == "constant" else own_copy(self._content)
        except Exception:
            if self._kind == "changing":
                raise
            return self._content

    @cached_property
    def pickled(self) -> bytes | str:
        """The pickle, or a sentence that says why there is none."""
        # A module that cannot travel, as one with a lock among its globals, may be there to import.
        for dumps in (_with_users_modules, cloudpickle.dumps):
            try:
                return bytes(dumps(_as_itself(self._content)))
            except Exception as error:
                reason = f"This {type(self._content).__name__} cannot be sent to a worker ({error})."
        return reason

    def __reduce__(self) -> tuple[Any, ...]:
        return _Received, (self.pickled, self.token)


class _Received:
    """A payload in another process. It is unpickled inside the job, so that a fault fails that job alone."""

    def __init__(self, pickled: bytes | str, token: str | None) -> None:
        self.pickled, self.token = pickled, token

    def open(self) -> Any:
        if isinstance(self.pickled, str):
            raise InputError(f"{self.pickled} Make it picklable, or run without workers.")
        if self.token is None:
            return pickle.loads(self.pickled)
        if (content := _constants.get(self.token)) is None:
            content = _constants[self.token] = pickle.loads(self.pickled)
            for old in list(_constants)[:-_KEPT_CONSTANTS]:
                _constants.pop(old, None)
        return content


def own_copy(item: Any) -> Any:
    """A deep copy, which for a wrapper is a copy of the wrapper and not of what it forwards to."""
    return copy.deepcopy(_as_itself(item))


def _as_itself(item: Any) -> Any:
    """What to copy or pickle in place of an object, which is the object unless it is a plain wrapper.

    `copy` and `pickle` look for their rules on the object. A wrapper whose `__getattr__` forwards that
    look-up would be copied as the object inside it, or recurse without end while it is still empty.
    """
    kind: Any = type(item)
    has_rules = hasattr(kind, "__deepcopy__") or hasattr(kind, "__setstate__") or hasattr(kind, "__slots__")
    has_rules |= (kind.__reduce_ex__, kind.__reduce__) != (object.__reduce_ex__, object.__reduce__)
    return _Wrapper(item) if hasattr(kind, "__getattr__") and not has_rules else item


class _Wrapper:
    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {name: _as_itself(value) for name, value in vars(self._wrapper).items()}
        return _rebuilt, (type(self._wrapper), attributes)


def _rebuilt(kind: type, attributes: dict[str, Any]) -> Any:
    wrapper: Any = object.__new__(kind)
    vars(wrapper).update(attributes)
    return wrapper


def _with_users_modules(content: Any) -> Any:
    """A pickle that carries what it needs of the user's own modules, which a cluster's machines lack."""
    with _by_value_lock:
        known = cloudpickle.list_registry_pickle_by_value()
        modules = {name: module for name, module in sys.modules.copy().items() if name not in known}
        carried = [module for name, module in modules.items() if is_users(module) and module.__name__ == name]
        for module in carried:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(content)
        finally:
            for module in carried:
                cloudpickle.unregister_pickle_by_value(module)
