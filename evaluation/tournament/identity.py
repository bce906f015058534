"""A digest of an agent, which is the same in every process and changes when its data or its code does.

A pickle will not do: it holds an imported class by name alone, and its bytes vary from run to run.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import json
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents.core.agent import contents_of
from agents.core.registry import built_in_name
from agents.core.storage import flatten
from regret_envs.errors import RegretError
from regret_envs.game import Game

_OUR_PACKAGES = ("regret_envs", "agents", "evaluation")

#: What a class holds besides its behaviour.
_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__slotnames__"),
    *("__firstlineno__", "__static_attributes__", "__dataclass_fields__", "_abc_impl"),
}

_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


def key_of(*parts: Any) -> str:
    """32 hex digits for any JSON values."""
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).hexdigest()


def digest(thing: Any) -> str:
    total = hashlib.blake2b(digest_size=16)
    # Each object is kept, so that its id is not used again for another.
    seen: dict[int, tuple[int, Any]] = {}
    stack = [_saved_form(thing)]
    while stack:
        item = stack.pop()
        if isinstance(item, bytes):
            total.update(b"b%d:" % len(item) + item)
        elif item is None or type(item) in (bool, int, float, complex, str):
            total.update(ascii(item).encode() + b";")
        elif id(item) in seen:
            total.update(b"@%d;" % seen[id(item)][0])
        else:
            # Whether two equal tuples are one object is an accident of how the code was compiled.
            if not isinstance(item, tuple | frozenset | types.CodeType | np.dtype):
                seen[id(item)] = (len(seen), item)
            parts = list(_parts(item))
            total.update(b"%s(%d" % (type(item).__name__.encode(), len(parts)))
            stack += reversed(parts)
    return total.hexdigest()


def is_users(module: Any) -> bool:
    """Whether a module is the user's own work, which may be edited, and not an installed library."""
    name, path = getattr(module, "__name__", ""), getattr(module, "__file__", None)
    if name.partition(".")[0] in _OUR_PACKAGES:
        return False
    return module is None or name == "__main__" or (isinstance(path, str) and not _is_installed(path))


def is_ours(agent: Any) -> bool:
    """Whether an agent is of a kind that agent files hold, and not of a subclass that may play otherwise."""
    return built_in_name(type(agent)) is not None


@functools.cache
def _is_installed(path: str) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found = Path(path).resolve()
    # Another environment's packages may be on the path too, as a cluster's shared ones often are.
    if {"site-packages", "dist-packages"} & set(found.parts):
        return True
    return any(found.is_relative_to(os.path.realpath(root)) for root in roots)


def _saved_form(agent: Any) -> Any:
    """One of our agents is what its file would hold, less timings, so a save and a load change nothing."""
    if not is_ours(agent):
        return agent
    try:
        fields, tensors = flatten(contents_of(agent))
    except RegretError:
        return agent
    fields["counters"] = {
        n: value for n, value in fields["counters"].items() if n not in ("seconds", "curve")
    }
    return built_in_name(type(agent)), key_of(fields), sorted(tensors.items())


def _parts(item: Any) -> Iterator[Any]:
    if type(item) in (list, tuple):
        yield from item
    elif type(item) in (dict, types.MappingProxyType):
        yield from item.items()
    elif isinstance(item, set | frozenset):
        yield from sorted(map(digest, item))
    elif isinstance(item, np.ndarray):
        yield from (str(item.dtype), item.shape, item.tolist() if item.dtype == object else item.tobytes())
    elif isinstance(item, Game):
        yield item.fingerprint
    elif isinstance(item, types.CodeType):
        yield from (item.co_code, item.co_consts, item.co_names)
    elif isinstance(item, types.ModuleType):
        yield item.__name__
    elif isinstance(item, type | types.FunctionType):
        yield from _definition(item)
    elif isinstance(item, staticmethod | classmethod):
        yield item.__func__
    elif isinstance(item, property):
        yield item.fget
    elif isinstance(item, functools.cached_property):
        yield item.func
    elif isinstance(item, getattr(sys.modules.get("torch"), "Tensor", ())):
        tensor: Any = item
        yield tensor.detach().cpu().to_dense().double().numpy()
    elif isinstance(wrapped := getattr(item, "__dict__", {}).get("__wrapped__"), types.FunctionType):
        yield wrapped
    elif (saved := _saved_form(item)) is not item:
        yield saved
    else:
        yield from _state(item)


def _definition(item: Any) -> Iterator[Any]:
    yield item.__qualname__
    if isinstance(item, types.FunctionType):
        for cell in item.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:
                yield None
    if not is_users(sys.modules.get(item.__module__)):
        yield item.__module__
    elif isinstance(item, type):
        yield item.__bases__
        yield from sorted((name, value) for name, value in vars(item).items() if name not in _BOOKKEEPING)
    else:
        names = _names_in(item.__code__)
        yield from (item.__code__, item.__defaults__, item.__kwdefaults__)
        spaces, visited = [item.__globals__], set()
        while spaces:
            space = spaces.pop()
            # `self.result` says nothing of a global `result`, but `module.result` may be read.
            used = (name for name in sorted(names) if names[name] or space is not item.__globals__)
            for value in (space[name] for name in used if name in space):
                yield value
                if isinstance(value, types.ModuleType) and is_users(value) and value not in visited:
                    visited.add(value)
                    spaces.append(vars(value))


def _names_in(code: types.CodeType) -> dict[str, bool]:
    """Each name, and whether it is ever read as a global."""
    read = {op.argval for op in dis.get_instructions(code) if op.opname in _GLOBAL_READS}
    names = {name: name in read for name in code.co_names}
    for const in code.co_consts:
        if isinstance(const, types.CodeType):
            names |= {name: used or names.get(name, False) for name, used in _names_in(const).items()}
    return names


def _state(item: Any) -> Iterator[Any]:
    """What pickle would store. An open file or a lock counts by its type alone."""
    yield type(item)
    try:
        reduced = item.__reduce_ex__(4)
    except Exception:
        return
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part
