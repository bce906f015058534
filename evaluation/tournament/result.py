"""What a tournament found, in each of the forms that people want it."""

from __future__ import annotations

import csv
import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evaluation.match.result import plain
from evaluation.plots import check_plot_path
from evaluation.report import tables
from evaluation.standings.table import COLUMNS, Standings
from evaluation.tournament.folder import REPORTS, check_format
from evaluation.tournament.upgrades import upgrade
from regret_envs.errors import FileError, InputError, MissingFileError, RegretError, check_choice
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PAGE_MARK, PathLike, spreadsheet_text, write_atomically, write_csv

if TYPE_CHECKING:
    import pandas as pd

_MATCH_COLUMNS = (
    *("game", "match", "name", "opponents", "payoff", "stderr", "low", "high"),
    *("wins", "draws", "losses", "method", "episodes", "repetitions"),
)


class TournamentResult:
    """What `Tournament.run` found. Print it for its tables; a notebook draws them.

    Attributes:
        work_done: How many trainings, measurements and matches the run did.
        work_reused: How many it found in its folder.
    """

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._games = [Standings(game) for game in document["games"]]
        self.work_done = self.work_reused = 0

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a result back. No code from the file is run.

        Args:
            path: A results folder, or a file that `to_json` wrote.

        Returns:
            The result.

        Raises:
            RegretError: If there are no results there, or they are damaged or in a newer format.
        """
        file = Path(path, REPORTS[0]) if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise MissingFileError(f"There are no results at {file}. Run the tournament to its end.")
        try:
            document = json.loads(file.read_bytes())
            check_format(file, document)
            return cls(upgrade(document))
        except RegretError:
            raise
        except OSError as error:
            raise FileError(f"Cannot read {file}: {error.strerror}.") from error
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"{file} is damaged ({error!r}). Run the tournament again to rewrite it."
            ) from error

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The work that failed: dicts of `game`, `stage`, `players`, `reason` and `culprit` (or None)."""
        return [{"game": game.game, **failure} for game in self._games for failure in game.failures]

    def standings(self) -> pd.DataFrame:
        """The ranks, payoffs, exploitabilities and ratings.

        Returns:
            One row for each entrant in each game, best first.
        """
        return _frame(*self._rows("standings"))

    def matches(self) -> pd.DataFrame:
        """The result of every match.

        Returns:
            One row for each player of each match. `low` and `high` are the ends of the 95% interval.
        """
        return _frame(*self._rows("matches"))

    def cross_play(self, game: GameLike | None = None) -> pd.DataFrame:
        """The table of payoffs between entrants.

        Args:
            game: Which game, if the tournament has several.

        Returns:
            What the row gets in an episode with the column at the table.

        Raises:
            InputError: If the game is not one of the tournament's, or is needed and not given.
        """
        import pandas as pd

        one = self._game(game)
        return pd.DataFrame(one.payoff, index=one.names, columns=one.names, copy=True)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `regret tournament --json` prints it.

        Returns:
            A new dict of JSON values.
        """
        games = []
        for raw, game in zip(self._document["games"], self._games, strict=True):
            table = {"names": game.names, "payoff": plain(game.payoff), "margin": plain(game.margin)}
            found = {"standings": game.rows, "cycles": game.cycles, "notes": tables.notes(game)}
            games.append(raw | found | {"cross_play": table})
        copied: dict[str, Any] = json.loads(json.dumps(self._document | {"games": games}))
        return copied

    def to_json(self, path: PathLike) -> None:
        """Write `to_dict()` to a file that `load` reads.

        Args:
            path: The file.

        Raises:
            FileError: If the file cannot be written, or holds something else.
        """
        write_atomically(path, self._json(), b'"regret_envs_tournament"')

    def to_csv(self, path: PathLike, table: str = "standings") -> None:
        """Write a table as CSV. A name that a spreadsheet would run as a formula is quoted.

        Args:
            path: The file.
            table: "standings" or "matches".

        Raises:
            FileError: If the file cannot be written.
        """
        write_csv(path, self._csv(check_choice("table", table, ("standings", "matches"))))

    def to_html(self, path: PathLike) -> None:
        """Write the report as one page, which needs no other file and runs no script.

        Args:
            path: The file.

        Raises:
            FileError: If the file cannot be written, or holds something else.
        """
        write_atomically(path, self._page(), PAGE_MARK)

    def plot(self, path: PathLike, game: GameLike | None = None) -> None:
        """Draw the cross-play table, exploitability against payoff, and the learning curves.

        Args:
            path: A file that ends in .png, .svg or .pdf.
            game: One of the games. By default each game gets a row of plots.

        Raises:
            FileError: If the file cannot be written.
            InputError: If the suffix or the game is unknown.
        """
        from evaluation.report.pictures import summary

        write_atomically(
            path, summary(self._games if game is None else [self._game(game)], check_plot_path(path))
        )

    def __str__(self) -> str:
        return tables.terminal(self._games)

    def _repr_html_(self) -> str:
        return tables.notebook(self._games)

    def __repr__(self) -> str:
        return f"<TournamentResult for {', '.join(game.game for game in self._games)}>"

    def _json(self) -> bytes:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False).encode() + b"\n"

    def _csv(self, table: str) -> str:
        columns, rows = self._rows(table)
        writer = csv.writer(text := io.StringIO())
        writer.writerow(columns)
        writer.writerows(
            [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )
        return text.getvalue()

    def _page(self) -> bytes:
        from evaluation.report.page import page

        return page(self._games, self._document["settings"]["seed"]).encode()

    def _game(self, game: GameLike | None) -> Standings:
        known = {one.game: one for one in self._games}
        if game is None and len(known) > 1:
            raise InputError(f"Say which game you mean: {', '.join(known)}.")
        if game is None:
            return self._games[0]
        return known[check_choice("game", str(game if str(game) in known else load_game(game)), known)]

    def _rows(self, table: str) -> tuple[tuple[str, ...], list[list[Any]]]:
        if table == "standings":
            rows = [
                [game.game, *(row[name] for name in COLUMNS)] for game in self._games for row in game.rows
            ]
            return ("game", *COLUMNS), rows
        rows = []
        for game in self._games:
            for number, (players, r) in enumerate(game.matches):
                figures = zip(
                    *map(plain, (r.mean, r.stderr, *r.interval.T, r.wins, r.draws, r.losses)), strict=True
                )
                for place, own in enumerate(figures):
                    others = " | ".join(players[place + 1 :] + players[:place])
                    rows.append(
                        [game.game, number, players[place], others, *own, r.method, r.episodes, r.repetitions]
                    )
        return _MATCH_COLUMNS, rows


def write_reports(result: TournamentResult, folder: Path) -> None:
    """Write every report into a results folder, over whatever has their names."""
    document, standings, matches, page, picture = (folder / name for name in REPORTS)
    write_atomically(document, result._json())
    write_atomically(standings, result._csv("standings").encode())
    write_atomically(matches, result._csv("matches").encode())
    write_atomically(page, result._page())
    result.plot(picture)


def _frame(columns: tuple[str, ...], rows: list[list[Any]]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=list(columns))
    # A column of numbers that no entrant has should still be one of numbers.
    empty = [name for name in columns if frame[name].isna().all() and not name.endswith("kind")]
    return frame.astype(
        dict.fromkeys(empty, "float64") | {name: "Int64" for name in columns if "rank" in name}
    )
