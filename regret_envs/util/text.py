"""Users' text: read from their files, and made safe to print."""

from __future__ import annotations

import os
from pathlib import Path

from regret_envs.errors import FileError, InputError, MissingFileError, TooLargeError
from regret_envs.util.files import PathLike

MAX_FILE_BYTES = 256 << 20


class FormatError(InputError):
    """A file that cannot be understood."""


def located(path: PathLike, line: int, cause: str) -> FormatError:
    """The error for a fault at one line of a file."""
    return FormatError(f"{os.fspath(path)}, line {line}: {cause}")


def shorten(text: str) -> str:
    """Text from a file, quoted for a message."""
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def read_text(path: PathLike, what: str = "game file") -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, with every line ending as a line feed."""
    from bs4.dammit import UnicodeDammit

    file = Path(path)
    if not os.path.isfile(file):
        raise MissingFileError(f"There is no {what} at {path}. Check the path.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a {what}.")
    try:
        data = file.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "" if data else ""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise located(path, line, "this is not a text file. Save it as plain text or CSV, in UTF-8.")
    # Old editors on Windows end a file with Ctrl-Z.
    return text.removesuffix("\x1a")


def printable(text: str) -> str:
    """The text with each control character written as an escape, so that a terminal only shows it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
