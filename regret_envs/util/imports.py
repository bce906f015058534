"""Finding and calling the classes and functions that users name, for games and for agents alike."""

from __future__ import annotations

import functools
import inspect
import os
import pkgutil
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from regret_envs.errors import InputError

OUR_PACKAGES = ("regret_envs", "agents", "evaluation")


def is_ours(module: str) -> bool:
    """Whether the module of that name belongs to this suite."""
    return module.partition(".")[0] in OUR_PACKAGES


def is_users(module: Any) -> bool:
    """Whether a module is the user's own work, and not this suite or an installed library."""
    if not isinstance(module, types.ModuleType):
        return False
    name, path = vars(module).get("__name__", ""), vars(module).get("__file__")
    return name == "__main__" or (not is_ours(name) and isinstance(path, str) and not _is_installed(path))


@functools.cache
def _is_installed(path: str) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found = Path(path).resolve()
    # Another environment's packages may be on the path too, as a cluster's shared ones often are.
    if {"site-packages", "dist-packages"} & set(found.parts):
        return True
    return any(found.is_relative_to(os.path.realpath(root)) for root in roots)


def add_import_folder(folder: Path) -> None:
    """Let modules be imported from a folder. It goes last on the path, so it shadows no installed package."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)


def resolve(reference: str) -> Any:
    """The object that "module:name" stands for."""
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        hint = f" Write {reference.replace('.py:', ':')}." if ".py:" in reference else ""
        raise InputError(f"Cannot import {reference}: {error}.{hint}") from error


def check_call(
    name: str,
    signature: inspect.Signature,
    args: Iterable[Any],
    kwargs: Mapping[str, Any],
    options: Iterable[str],
) -> None:
    """Refuse arguments that do not fit a signature, with an error that lists the `options`."""
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise InputError(f"{name}: {error}. Its options are: {', '.join(options)}.") from None
