"""Writing files safely: whole or not at all, and with users' text kept as text."""

from __future__ import annotations

import os
import secrets
import shutil
import stat
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from regret_envs.errors import FileError

PathLike: TypeAlias = str | os.PathLike[str]


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:64]}.{secrets.token_hex(4)}.tmp")


def _refusal(path: PathLike, error: OSError) -> FileError:
    return FileError(
        f"Cannot write {path}: {error.strerror}. Choose a file in a writable folder that exists."
    )


def _replace(draft: Path, target: Path, shown: PathLike) -> None:
    try:
        os.replace(draft, target)
    except PermissionError as error:
        # The draft was written beside it, so the folder is not at fault.
        raise FileError(
            f"Cannot replace {shown}: {error.strerror}. It may be read-only, or open in another program, "
            "such as Excel. Close it there, or choose another name."
        ) from error


def check_writable(path: PathLike) -> None:
    """Refuse now a path that `write_atomically` would refuse later."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise FileError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    try:
        draft = _draft_beside(target)
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise _refusal(path, error) from error


def write_atomically(path: PathLike, data: bytes | Callable[[Path], object]) -> None:
    """Replace a file's content. On any failure, the old content stays.

    For content that is too large to hold twice, `data` may be a function that writes it to a given path.
    """
    check_writable(path)
    target = Path(path).resolve()
    draft = _draft_beside(target)
    try:
        with draft.open("xb") as file:
            mode = os.fstat(file.fileno()).st_mode
            file.write(b"" if callable(data) else data)
        if callable(data):
            data(draft)
            draft.chmod(stat.S_IMODE(mode))  # The function may have put a private file in its place.
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        _replace(draft, target, path)
    except FileError:
        raise
    except OSError as error:
        raise _refusal(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, marked so that a spreadsheet does not run it as a formula."""
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text
