"""How an object reaches a job: as a fresh copy each time, and by value if it crosses to another process."""

from __future__ import annotations

import copy
import importlib
import io
import pickle
import secrets
import sys
import threading
import types
from functools import cached_property
from typing import Any, Literal

import cloudpickle

from regret_envs.errors import InputError
from regret_envs.util.digest import is_importable, is_users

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
        self._token = secrets.token_hex(16) if kind == "constant" else None
        #: The installed modules that opening it imports. They are known once it is pickled.
        self.libraries: set[str] = set()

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
        try:
            return _by_value(self._content, self.libraries)
        except Exception:
            try:
                return bytes(cloudpickle.dumps(self._content))
            except Exception as error:
                return f"This {type(self._content).__name__} cannot be sent to a worker ({error})."

    def __reduce__(self) -> tuple[Any, ...]:
        return _Received, (self.pickled, self.libraries, self._token)


class _Received:
    """A payload in another process. It is unpickled inside the job, so that a fault fails that job alone."""

    def __init__(self, pickled: bytes | str, libraries: set[str], token: str | None) -> None:
        self.pickled, self.libraries, self._token = pickled, libraries, token

    def open(self) -> Any:
        if isinstance(self.pickled, str):
            raise InputError(f"{self.pickled} Make it picklable, or run without workers.")
        if self._token is None:
            return pickle.loads(self.pickled)
        if (content := _constants.get(self._token)) is None:
            content = _constants[self._token] = pickle.loads(self.pickled)
            for old in list(_constants)[:-_KEPT_CONSTANTS]:
                _constants.pop(old, None)
        return content


def _is_plain_wrapper(item: Any) -> bool:
    """Whether an object has `__getattr__` and no rules of its own for being copied.

    `copy` and `pickle` look for those rules on the object. A wrapper that forwards such a look-up would be
    copied as the object inside it, or recurse without end while it is still empty.
    """
    kind: Any = type(item)
    return (
        hasattr(kind, "__getattr__")
        and not any(hasattr(kind, name) for name in ("__deepcopy__", "__setstate__"))
        and (kind.__reduce_ex__, kind.__reduce__) == (object.__reduce_ex__, object.__reduce__)
        and kind.__new__ is object.__new__
        and not any(vars(base).get("__slots__") for base in kind.__mro__)
    )


def own_copy(item: Any) -> Any:
    """A deep copy, which for a wrapper is a copy of the wrapper and not of what it forwards to."""
    if not _is_plain_wrapper(item):
        return copy.deepcopy(item)
    twin = object.__new__(type(item))
    _set_attributes(twin, copy.deepcopy(vars(item), {id(item): twin}))
    return twin


def _set_attributes(item: Any, attributes: dict[str, Any]) -> None:
    vars(item).update(attributes)


def _library_closure(function: types.FunctionType) -> tuple[Any, ...] | None:
    """How to pickle a library's closure, such as a decorator's wrapper. None for any other function.

    cloudpickle would copy the library's globals with it, and so cut it off from the library's own state.
    """
    home = function.__globals__.get("__name__", "")
    module = sys.modules.get(home)
    if is_users(module) or vars(module) is not function.__globals__ or is_importable(function):
        return None
    contents = [cell.cell_contents for cell in function.__closure__ or ()]
    names = (
        "__name__",
        "__qualname__",
        "__module__",
        "__doc__",
        "__defaults__",
        "__kwdefaults__",
        "__dict__",
    )
    state = contents, {name: getattr(function, name) for name in names}
    return _empty_function, (function.__code__, home), state, None, None, _fill_function


def _empty_function(code: types.CodeType, home: str) -> types.FunctionType:
    cells = tuple(types.CellType() for _ in code.co_freevars)
    return types.FunctionType(code, vars(importlib.import_module(home)), closure=cells)


def _fill_function(function: types.FunctionType, state: tuple[list[Any], dict[str, Any]]) -> None:
    contents, attributes = state
    for cell, content in zip(function.__closure__ or (), contents, strict=True):
        cell.cell_contents = content
    for name, value in attributes.items():
        setattr(function, name, value)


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
                if isinstance(item, types.FunctionType) and (reduced := _library_closure(item)):
                    return reduced
            elif _is_plain_wrapper(item):
                return object.__new__, (type(item),), item.__getstate__(), None, None, _set_attributes
            return super().reducer_override(item)

    with _by_value_lock, io.BytesIO() as buffer:
        try:
            Pickler(buffer).dump(content)
        finally:
            for module in carried:
                cloudpickle.unregister_pickle_by_value(module)
        return buffer.getvalue()
