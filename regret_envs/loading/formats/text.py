"""What the readers share: a file as text, numbers as people write them, and errors that give the line."""

from __future__ import annotations

import codecs
import html
import os
import re
from pathlib import Path

from regret_envs.errors import FileError, InputError, MissingFileError, TooLargeError
from regret_envs.games.tables import MAX_PAYOFF
from regret_envs.util.files import PathLike

MAX_FILE_BYTES = 256 << 20
MAX_NUMBER_LENGTH = 1000
MAX_EXPONENT = 400

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE]([+-]?[0-9]+))?")
_FRACTION = re.compile(r"([+-]?[0-9]+)/([0-9]+)")


class FormatError(InputError):
    """A file that cannot be understood."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def located(path: PathLike, line: int, cause: str) -> FormatError:
    """The error for a fault at one line of a file."""
    return FormatError(f"{os.fspath(path)}, line {line}: {cause}", line)


def shorten(text: str) -> str:
    """Text from a file, quoted for a message."""
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def read_text(path: PathLike) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, with every line ending as a line feed."""
    name = os.fspath(path)
    try:
        if not Path(path).is_file():
            raise MissingFileError(f"There is no game file at {name}. Check the path.")
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise TooLargeError(
                f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a game file."
            )
        data = Path(path).read_bytes()
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror}.") from error
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8-sig" else encoding, errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise located(path, line, "this is not a text file. Save it as plain text or CSV, in UTF-8.")
    # Old editors on Windows end a file with Ctrl-Z.
    return text.removesuffix("\x1a")


def gambit_text(text: str) -> str:
    """The game inside a workbook of Gambit's, on the same lines. Any other text stays as it is."""
    start = re.search("<([en]fgfile)>", text) if text.lstrip().startswith("<") else None
    if start is None:
        return text
    inside = text[start.end() :].partition(f"</{start[1]}>")[0]
    return "\n" * text.count("\n", 0, start.end()) + html.unescape(inside)


def gambit_format(path: PathLike) -> str | None:
    """The ending, ".efg" or ".nfg", that suits a file's content, if one does."""
    found = re.match(r"\s*([EN]FG)\s+[0-9]\s+[A-Z]\s", gambit_text(read_text(path)))
    return f".{found[1].lower()}" if found else None


def parse_number(text: str) -> float:
    """An integer, a decimal with any exponent, or a fraction. A ValueError's message is the cause."""
    if len(text) > MAX_NUMBER_LENGTH:
        raise ValueError(f"{shorten(text)} is longer than {MAX_NUMBER_LENGTH:,} characters, a number's limit")
    if match := _DECIMAL.fullmatch(text):
        if match[1] and abs(int(match[1])) > MAX_EXPONENT:
            raise ValueError(f"the exponent of {shorten(text)} is past the limit of ±{MAX_EXPONENT}")
        value = float(text)
    elif match := _FRACTION.fullmatch(text):
        above, below = int(match[1]), int(match[2])
        if not below:
            raise ValueError(f"{shorten(text)} divides by zero")
        value = above / below if abs(above) <= below * 10**300 else float("inf")
    else:
        raise ValueError(f"{shorten(text)} is not a finite number")
    if abs(value) > MAX_PAYOFF:
        raise ValueError(f"{shorten(text)} is past the limit of ±{MAX_PAYOFF:g}")
    return value + 0.0
