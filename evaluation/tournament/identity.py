"""What makes two entrants the same, so that work done for one may be reused for the other."""

from __future__ import annotations

import functools
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from agents.core.agent import contents_of
from agents.core.learner import Learner
from agents.core.locks import FairLock
from agents.core.registry import built_in_name
from agents.core.storage import Contents, flatten, read
from regret_envs.errors import RegretError
from regret_envs.game import Game, provable_identity
from regret_envs.policy import is_exactly
from regret_envs.util.digest import UndigestibleError, digest, is_users

#: What a learner holds that differs between two runs of the same training.
_TIMINGS = ("seconds", "curve")


def key_of(*parts: Any) -> str:
    """32 hex digits for any JSON values."""
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).hexdigest()


def is_built_in_agent(agent: Any) -> bool:
    """Whether an agent is exactly one of our classes, so that its file says all about how it plays."""
    return built_in_name(type(agent)) is not None and is_exactly(agent, type(agent))


def identity_of(thing: Any) -> str | None:
    """A digest of an agent, or of anything that holds agents and games. None if some of it is hidden."""
    return digest(thing, _stand_in)


def file_identity(path: Path) -> str | None:
    """A digest of what an agent file holds, apart from its timings."""
    contents = read(path).contents
    return digest(_without_timings(contents))


def code_identity(factory: Any) -> str | None:
    """A digest of a class or a function. For one from an installed package, it covers that package's files.

    A researcher's package is often installed again without a new version number.
    """
    inner = factory
    while isinstance(inner, functools.partial):
        inner = inner.func
    package = sys.modules.get(str(getattr(inner, "__module__", "")).partition(".")[0])
    code = identity_of(factory)
    if code is None or package is None or is_users(package) or package.__name__ == "agents":
        return code
    try:
        sources = [path for folder in getattr(package, "__path__", ()) for path in Path(folder).rglob("*")]
        files = [
            path
            for path in sources
            if path.is_file() and path.suffix != ".pyc" and "__pycache__" not in path.parts
        ]
        contents = [path.read_bytes() for path in sorted(files) or [Path(str(package.__file__))]]
    except (AttributeError, OSError):
        return None
    return digest([code, contents])


def _stand_in(item: Any) -> Any:
    if issubclass(type(item), Game):
        if (identity := provable_identity(item)) is None:
            raise UndigestibleError
        return identity
    if is_built_in_agent(item):
        try:
            # By what its file would hold, so that saving and loading an agent changes nothing.
            return built_in_name(type(item)), _without_timings(contents_of(item)), item.adaptive, item.seat
        except RegretError:
            return item
    if issubclass(type(item), Learner):
        attributes = sorted(vars(item).items())
        return type(item), [(n, v) for n, v in attributes if n not in _TIMINGS and type(v) is not FairLock]
    return item


def _without_timings(contents: Contents) -> tuple[Any, ...]:
    fields, arrays = flatten(contents)
    counters = {name: value for name, value in fields["counters"].items() if name not in _TIMINGS}
    return key_of(fields | {"counters": counters}), sorted(arrays.items())
