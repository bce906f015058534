"""Finding and calling the classes and functions that users name, for games and for agents alike."""

from __future__ import annotations

import inspect
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from regret_envs.errors import InputError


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
