"""Writing files safely: whole or not at all, never over an input, and with users' text kept as text."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from regret_envs.errors import FileError

PathLike: TypeAlias = str | os.PathLike[str]

#: How each of our pages begins.
PAGE_MARK = b"<!doctype html>"

#: A file is written in a hidden folder with this ending, and is then moved into place.
_DRAFTS = ".regret-draft"

#: The pauses before each further attempt to replace a file. On Windows, a virus scanner holds one briefly.
_RETRY_SECONDS = (0.05, 0.2, 0.75)


@contextmanager
def holding_lock(lock: Path, busy: str = "") -> Iterator[None]:
    """Hold a lock file during a block. The lock of a process that has died counts as free.

    Args:
        lock: The lock file, in a folder that exists.
        busy: The message of the `FileError` that is raised if the lock is taken.
    """
    import filelock

    with ExitStack() as stack:
        try:
            try:
                stack.enter_context(filelock.FileLock(lock, blocking=False))
            except filelock.Timeout:
                raise
            except OSError:  # Some network mounts have no locks, but any can hold a marker file.
                stack.enter_context(filelock.SoftFileLock(f"{lock}.pid", timeout=0.2))
        except filelock.Timeout:
            raise FileError(busy) from None
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def check_writable(path: PathLike, mark: bytes = b"") -> None:
    """Refuse now a path that `write_atomically` would refuse later."""
    with _draft_for(path, mark):
        pass


def write_atomically(path: PathLike, data: bytes | Callable[[Path], object], mark: bytes = b"") -> None:
    """Replace a file's content. On any failure, the old content stays.

    Args:
        path: The file.
        data: The content or, if that is too large to hold twice, a function that writes it to a given path.
        mark: What this kind of output has near its start. A file without it is no earlier output, and may be
            an input, so it is not replaced.
    """
    target = Path(path).resolve()
    with _draft_for(path, mark) as draft, holding_lock(draft.with_name("lock")):
        draft.write_bytes(b"" if callable(data) else data)
        mode = (target if target.exists() else draft).stat().st_mode
        if callable(data):
            data(draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # Some mounts have no modes.
            draft.chmod(mode)
        _replace(draft, target, path)


def write_csv(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    """Write a table. It replaces only an earlier one, whose first two columns have the same names."""
    write_atomically(path, text.encode(encoding), ",".join(text.split(",", 2)[:2]).encode())


def numbered_names(path: PathLike) -> Iterator[Path]:
    """The path "name.ext" itself, and then "name.1.ext", "name.2.ext" and so on."""
    yield (path := Path(path))
    yield from (path.with_name(f"{path.stem}.{number}{path.suffix}") for number in itertools.count(1))


def unused_name(path: PathLike) -> Path:
    """The first name after the path's own that no file has."""
    return next(name for name in itertools.islice(numbered_names(path), 1, None) if not name.exists())


def is_same_file(one: PathLike, other: PathLike) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, marked so that a spreadsheet does not run it as a formula."""
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text


@contextmanager
def _draft_for(path: PathLike, mark: bytes) -> Iterator[Path]:
    """Where to write a file before it is moved to `path`. Any `OSError` in the block is put in words."""
    target = Path(path).resolve()
    try:
        if target.exists():
            _check_replaceable(path, mark)
        _remove_abandoned_drafts(target.parent)
        folder = tempfile.mkdtemp(_DRAFTS, ".", target.parent)
        try:
            yield Path(folder, "draft")
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except FileError:
        raise
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Choose a file in a writable folder that exists."
        ) from error


def _check_replaceable(path: PathLike, mark: bytes) -> None:
    if not Path(path).is_file():
        raise FileError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if mark:
        with open(path, "rb") as file:
            found = file.read(len(mark) + 32)
        if found and mark not in found:
            raise FileError(
                f"{path} exists, and is not an earlier output of this kind, so it may be an input. Choose "
                "another name, or delete it."
            )


def _remove_abandoned_drafts(folder: Path) -> None:
    """Remove what a killed process was writing. A live one locks its folder before it starts the draft."""
    for drafts in folder.glob(f".*{_DRAFTS}"):
        with suppress(OSError):
            if (drafts / "draft").exists():
                with holding_lock(drafts / "lock"):
                    pass
                shutil.rmtree(drafts)


def _replace(draft: Path, target: Path, shown: PathLike) -> None:
    for pause in _RETRY_SECONDS:
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    try:
        os.replace(draft, target)
    except PermissionError as error:
        # The draft was written beside it, so the folder is not at fault.
        raise FileError(
            f"Cannot replace {shown}: {error.strerror}. It may be read-only, or open in another program, "
            "such as Excel. Close it there, or choose another name."
        ) from error
