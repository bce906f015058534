"""A digest of Python code and data, which is the same in every process and changes when either does.

A pickle cannot serve for this: it holds an imported class by its name alone, and its bytes vary between runs.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import io
import itertools
import os
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

_OUR_PACKAGES = ("regret_envs", "agents", "evaluation")

#: Entries of a class that do not affect its behaviour.
_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__slotnames__"),
    *("__firstlineno__", "__static_attributes__", "__dataclass_fields__", "_abc_impl"),
    *("__abstractmethods__", "__annotate_func__", "__annotations_cache__"),
}

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")

#: Code that uses one of these names, or one that starts with "read_", may depend on outside data.
_OUTSIDE_READS = {
    *("open", "read", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "urlopen", "connect"),
    *("environ", "getenv", "input", "exec", "globals", "__import__", "import_module"),
}


class UndigestibleError(Exception):
    """Part of an object is hidden from the digest. A `stand_in` may raise this too."""


def digest(thing: Any, stand_in: Callable[[Any], Any] = lambda item: item) -> str | None:
    """Digest an object with all that it holds, and the user's own code with the globals that it reads.

    An installed library's classes and functions count by their names, module and version.

    Args:
        thing: Any object.
        stand_in: Called on every object that is met. Returns the object, or what to digest in its place.

    Returns:
        32 hex digits, or None if something cannot be looked into, such as a handle or code that reads a file.
    """
    try:
        return _Digester(type(thing), stand_in).run(thing)
    except Exception:  # looking into a stranger's object can raise anything
        return None


def is_users(module: Any) -> bool:
    """Whether a module is the user's own work, which may be edited, and not an installed library."""
    name, path = getattr(module, "__name__", ""), getattr(module, "__file__", None)
    if name.partition(".")[0] in _OUR_PACKAGES:
        return False
    return module is None or name == "__main__" or (isinstance(path, str) and not _is_installed(path))


def is_importable(item: Any) -> bool:
    """Whether a class or a function is the one that its module holds under its name."""
    found: Any = sys.modules.get(item.__module__)
    for name in item.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is item


@functools.cache
def _is_installed(path: str) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found = Path(path).resolve()
    # Another environment's packages may be on the path too, as a cluster's shared ones often are.
    if {"site-packages", "dist-packages"} & set(found.parts):
        return True
    return any(found.is_relative_to(os.path.realpath(root)) for root in roots)


class _Digester:
    def __init__(self, kind: type, stand_in: Callable[[Any], Any]) -> None:
        self._constructed, self._stand_in = kind.__mro__, stand_in
        # The object's own package may be upgraded, so its code is read even if it is installed.
        self._packages = {kind.__module__.partition(".")[0]} - {*_OUR_PACKAGES, *sys.stdlib_module_names}

    def run(self, thing: Any) -> str:
        total = hashlib.blake2b(digest_size=16)
        # Each object is kept alive, so that its id is not used again for another.
        seen: dict[int, tuple[int, Any]] = {}
        stack = [thing]
        while stack:
            item = stack.pop()
            if isinstance(item, bytes):
                total.update(b"b%d:" % len(item) + item)
            elif type(item) is int:
                total.update(b"i%x;" % item)
            elif item is None or type(item) in (bool, float, complex, str):
                total.update(ascii(item).encode() + b";")
            elif id(item) in seen:
                total.update(b"@%d;" % seen[id(item)][0])
            else:
                # Whether two equal tuples are one object is an accident of how the code was compiled.
                if not isinstance(item, tuple | frozenset | types.CodeType | np.dtype):
                    seen[id(item)] = (len(seen), item)
                other = self._stand_in(item)
                parts = list(self._parts(item)) if other is item else [other]
                total.update(b"%s(%d" % (type(item).__name__.encode(), len(parts)))
                stack += reversed(parts)
        return total.hexdigest()

    def _is_read(self, module: Any) -> bool:
        return is_users(module) or getattr(module, "__name__", "").partition(".")[0] in self._packages

    def _parts(self, item: Any) -> Iterator[Any]:
        if type(item) in (list, tuple):
            yield from item
        elif type(item) in (dict, types.MappingProxyType):
            yield from item.items()
        elif type(item) in (set, frozenset):
            yield from sorted(map(self.run, item))
        elif type(item) in (np.ndarray, np.memmap):
            yield from (
                str(item.dtype),
                item.shape,
                item.tolist() if item.dtype.hasobject else item.tobytes(),
            )
        elif isinstance(item, types.CodeType):
            yield from (item.co_code, item.co_consts, item.co_names, item.co_exceptiontable)
            # The parameters' names decide where a keyword argument goes.
            yield item.co_varnames[: item.co_argcount + item.co_kwonlyargcount]
        elif isinstance(item, types.ModuleType):
            yield from self._module(item)
        elif isinstance(item, type):
            yield from self._class(item)
        elif isinstance(item, types.FunctionType):
            yield from self._function(item)
        elif isinstance(item, staticmethod | classmethod):
            yield item.__func__
        elif isinstance(item, types.MethodType):
            yield from (item.__func__, item.__self__)
        elif isinstance(item, property):
            yield from (item.fget, item.fset)
        elif isinstance(item, functools.cached_property):
            yield item.func
        elif isinstance(item, types.MemberDescriptorType | types.GetSetDescriptorType):
            yield item.__name__
        elif isinstance(item, getattr(sys.modules.get("torch"), "Tensor", ())):
            tensor: Any = item
            flat = tensor.detach().cpu().to_dense().resolve_conj().contiguous().reshape(-1)
            yield from (str(tensor.dtype), tuple(tensor.shape))
            yield flat.view(sys.modules["torch"].uint8).numpy().tobytes()
        elif isinstance(wrapped := getattr(item, "__dict__", {}).get("__wrapped__"), types.FunctionType):
            yield wrapped
            # A numba kernel or an lru_cache adds nothing to its function, but a wrapper of the user's may.
            if self._is_read(sys.modules.get(type(item).__module__)):
                yield from (type(item), vars(item))
        else:
            yield from _pickled_state(item)
            # The user's `__getstate__` may drop what matters here.
            if self._is_read(sys.modules.get(type(item).__module__)):
                yield getattr(item, "__dict__", None)

    def _module(self, module: types.ModuleType) -> Iterator[Any]:
        """A module that is held as data, of which any part may be used."""
        if self._is_read(module):
            yield from sorted((name, value) for name, value in vars(module).items() if name[:2] != "__")
        else:
            yield _library(module.__name__)

    def _class(self, kind: type) -> Iterator[Any]:
        module = sys.modules.get(kind.__module__)
        yield kind.__qualname__
        # A class that is made by a call, as `type(...)` makes one, may claim a library's module.
        is_python = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
        if not (self._is_read(module) or (is_python and not is_importable(kind))):
            yield _library(kind.__module__)
            return
        yield kind.__bases__
        # The constructors of the object in hand have run, and what they read is among its attributes.
        skipped = _BOOKKEEPING | {"__init__"} if kind in self._constructed else _BOOKKEEPING
        yield from sorted((name, value) for name, value in vars(kind).items() if name not in skipped)

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        yield function.__qualname__
        for cell in function.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:
                yield None
        if not self._is_read(sys.modules.get(function.__globals__.get("__name__", ""))):
            yield _library(function.__module__ or "")
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
        names, read, imported, whole = _names_in(function.__code__)
        if names & _OUTSIDE_READS or "eval" in read or any(n.startswith("read_") for n in names):
            raise UndigestibleError
        pending = [function.__globals__[name] for name in sorted(read) if name in function.__globals__]
        for name in sorted(imported):
            if name not in sys.modules:
                raise UndigestibleError
            pending.append(sys.modules[name])
        # A module that is passed on, as to `getattr` or to a helper, may have any of its attributes read.
        for name in sorted(whole):
            value = (
                sys.modules.get(name) if name in imported or "." in name else function.__globals__.get(name)
            )
            if isinstance(value, types.ModuleType):
                yield value
        visited = set()
        while pending:
            value = pending.pop()
            if not (isinstance(value, types.ModuleType) and self._is_read(value)):
                yield value
            elif value not in visited:
                # Any attribute name in the code may be read from one of the user's modules.
                visited.add(value)
                pending += [vars(value)[name] for name in sorted(names) if name in vars(value)]


def _library(module: str) -> tuple[str, str]:
    package = module.partition(".")[0]
    if package in _OUR_PACKAGES or package in sys.stdlib_module_names:
        return module, ""
    # A package can be installed again under the same version, so the module's own source counts too.
    version = getattr(sys.modules.get(package), "__version__", "")
    return module, f"{version}:{_source_digest(getattr(sys.modules.get(module), '__file__', None))}"


@functools.cache
def _source_digest(path: str | None) -> str:
    is_source = isinstance(path, str) and path.endswith(".py") and os.path.isfile(path)
    return hashlib.blake2b(Path(str(path)).read_bytes(), digest_size=8).hexdigest() if is_source else ""


def _names_in(code: types.CodeType) -> tuple[set[str], set[str], set[str], set[str]]:
    """The names in some code: all, the globals that it reads, its imports, and those used without a dot."""
    operations = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    found = (
        set(code.co_names),
        {op.argval for op in operations if op.opname in _GLOBAL_READS},
        {op.argval for op in operations if op.opname == "IMPORT_NAME"},
        set(_passed_on(operations)),
    )
    for const in code.co_consts:
        if isinstance(const, types.CodeType):
            for names, more in zip(found, _names_in(const), strict=True):
                names |= more
    found[3].update([module for alias, module in _aliases(operations) if alias in found[3]])
    return found


def _passed_on(operations: list[dis.Instruction]) -> Iterator[str]:
    """The variables that are read without a dot after them."""
    for op, after in itertools.pairwise(operations):
        # Each release of Python has new forms of these, some of which name two variables.
        if op.opname in _GLOBAL_READS or "LOAD_FAST" in op.opname or op.opname.endswith("DEREF"):
            *earlier, last = op.argval if isinstance(op.argval, tuple) else (op.argval,)
            yield from earlier if op.opname.startswith("LOAD") else ()
            if "LOAD" in op.opname and after.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                yield last


def _aliases(operations: list[dis.Instruction]) -> Iterator[tuple[str, str]]:
    """Each variable that an import sets, and the full name of what it holds if that is a module."""
    module = ""
    for op, after in itertools.pairwise(operations):
        module = op.argval if op.opname == "IMPORT_NAME" else module
        if op.opname in ("IMPORT_NAME", "IMPORT_FROM") and after.opname.startswith("STORE"):
            alias = after.argval[0] if isinstance(after.argval, tuple) else after.argval
            is_whole = op.opname == "IMPORT_NAME" or module.endswith(f".{op.argval}")
            yield alias, module if is_whole else f"{module}.{op.argval}"


def _pickled_state(item: Any) -> Iterator[Any]:
    """What pickle would store. A lock or an output stream holds no data, so its type alone counts."""
    yield type(item)
    if type(item).__module__ == "_thread" and "lock" in type(item).__name__.lower():
        return
    if isinstance(item, io.IOBase) and not item.closed and not item.readable():
        return
    try:
        reduced = item.__reduce_ex__(4)
    except Exception as error:
        raise UndigestibleError from error
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part
