"""The words of Gambit's two formats, and the header that they share."""

from __future__ import annotations

import re
from typing import NoReturn

from regret_envs.errors import TooLargeError
from regret_envs.loading.formats.text import gambit_text, parse_number
from regret_envs.util.files import PathLike
from regret_envs.util.text import located, read_text, shorten

# Commas count as space. A string that never closes matches as a lone quote, and the end as nothing.
_TOKEN = re.compile(r'[\s,]*+("(?:[^"\\]++|\\.)*+"|[{}"]|[^\s,{}"]++|\Z)', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])')
_TIGHT_COMMA = re.compile(r"[0-9],[0-9]")
_KNOWN_NUMBERS = 10_000


class Tokens:
    """A cursor over a file. `word` is the next word, and is empty at the end."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._text = path, gambit_text(read_text(path))
        self._matches = _TOKEN.finditer(self._text)
        self._numbers: dict[str, float] = {}
        self._match = next(self._matches)
        self.word: str = self._match[1]

    @property
    def place(self) -> int:
        return self._match.start(1) if self.word else self._match.start()

    def advance(self) -> None:
        self._match = next(self._matches)
        self.word = self._match[1]

    def where(self, place: int | None = None) -> int:
        """A place's line. Counted only for messages, since it takes time in proportion to the file."""
        return self._text.count("\n", 0, self.place if place is None else place) + 1

    def fail(self, cause: str, place: int | None = None) -> NoReturn:
        raise located(self.path, self.where(place), cause)

    def too_large(self, what: str, limit: int) -> NoReturn:
        raise TooLargeError(str(located(self.path, self.where(), f"more than {limit:,} {what}, the limit.")))

    def unexpected(self, wanted: str) -> NoReturn:
        if not self.word:
            self.fail(f"the file ends where {wanted} should be. Is it truncated?")
        if self.word == '"':
            self.fail("a string starts here and never ends. Is a quote missing, or the file truncated?")
        self.fail(
            f"expected {wanted}, and found {shorten(self.word)}.{self.comma_hint(max(0, self.place - 2))}"
        )

    def comma_hint(self, start: int) -> str:
        """A remark on any comma between digits, from a place up to the next word."""
        found = _TIGHT_COMMA.search(self._text, start, self.place + 1)
        if not found:
            return ""
        return f" If {found[0]!r} on line {self.where(found.start())} has a decimal comma, write a point."

    def skip(self, word: str, wanted: str) -> None:
        if self.word != word:
            self.unexpected(wanted)
        self.advance()

    @property
    def at_string(self) -> bool:
        return len(self.word) > 1 and self.word[0] == '"'

    def string(self, wanted: str) -> str:
        word = self.word
        if len(word) < 2 or word[0] != '"':
            self.unexpected(f"{wanted} in double quotes")
        self.advance()
        return _ESCAPE.sub(r"\1", word[1:-1]) if "\\" in word else word[1:-1]

    def strings(self, wanted: str, what: str, limit: int) -> list[str]:
        """A list in braces, with at least one entry."""
        self.skip("{", f"'{{' and the {what}")
        names = [self.string(wanted)]
        while self.word != "}":
            if len(names) == limit:
                self.too_large(what, limit)
            names.append(self.string(f"'}}' or {wanted}"))
        self.advance()
        return names

    def whole(self, wanted: str) -> int:
        word = self.word
        if not (word.isascii() and word.isdigit() and len(word) < 19):
            self.unexpected(f"{wanted}, a whole number")
        self.advance()
        return int(word)

    def number(self, wanted: str) -> float:
        value = self._numbers.get(self.word)
        if value is None:
            if self.word[:1] in '{}"':
                self.unexpected(wanted)
            try:
                value = parse_number(self.word)
            except ValueError as error:
                self.fail(f"expected {wanted}, but {error}.")
            if len(self._numbers) < _KNOWN_NUMBERS:
                self._numbers[self.word] = value
        self.advance()
        return value

    def payoffs(self, players: int) -> tuple[float, ...]:
        """One number for each player, and the brace that closes them."""
        start, values = self.place, list[float]()
        while self.word != "}" and len(values) <= 2 * players:
            values.append(self.number("a payoff or '}'"))
        if len(values) != players:
            count = len(values) if self.word == "}" else "more"
            self.fail(
                f"an outcome needs {players} payoffs, and this has {count}.{self.comma_hint(start)}", start
            )
        # With three players, "2,5 1" may be three payoffs, or two and a missing one.
        tight = len(re.findall(r"[0-9],(?=[-+.0-9])", self._text[start : self.place])) if players > 2 else 0
        if 0 < tight < players - 1 and (hint := self.comma_hint(start)):
            self.fail(f"these payoffs are ambiguous.{hint} Otherwise put a space after the comma.", start)
        self.advance()
        return tuple(values)

    def header(self, kind: str, version: str, max_players: int) -> list[str]:
        """Reads up to the players, and returns their names."""
        if self.word.upper() != kind and self.word.upper() in ("EFG", "NFG"):
            self.fail(f"this is an {self.word} file. Give it the ending .{self.word.lower()}.")
        for words in ([kind], [version], ["R", "D"]):
            if self.word.upper() not in words:
                self.unexpected(f"the header '{kind} {version} R'")
            self.advance()
        self.string("the title")
        return self.strings("a player's name", "players", max_players)

    def comment(self) -> None:
        if self.at_string:
            self.advance()

    def end(self, after: str, start: int | None = None) -> None:
        if self.word:
            hint = "" if start is None else self.comma_hint(start)
            self.fail(
                f"{shorten(self.word)} comes after {after}. Remove it, or correct what is before.{hint}"
            )
