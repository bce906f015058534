"""One game's table and rankings, worked out from its stored matches."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from evaluation.intervals import rounding_error, t_quantile, without_rounding_error
from evaluation.match.result import MatchResult, from_dict, plain
from evaluation.standings import ratings
from evaluation.standings.lineups import rotations
from evaluation.standings.ratings import Rating
from regret_envs.util.jit import Array

#: An exact match weighs as much as this many episodes against the prior of the Elo ratings.
EXACT_EPISODES = 10_000

COLUMNS = (
    *("name", "group", "rank", "rank_worst", "payoff", "payoff_margin"),
    *("exploitability", "exploitability_margin", "exploitability_kind"),
    *("elo", "elo_margin", "elo_rank", "elo_rank_worst"),
    *("nash_average", "nash_average_margin", "nash_average_rank", "nash_average_rank_worst", "nash_weight"),
    *("wins", "draws", "losses", "seconds_per_decision", "training_seconds"),
)

_Match = tuple[list[int], MatchResult]


class Standings:
    """One game's results. `rows` has a dict of `COLUMNS` for each entrant, best first, as the matrices are.

    An entrant with a failed match is not ranked, and its other matches count for no one, so that all who are
    ranked have met the same field.
    """

    def __init__(self, document: dict[str, Any]) -> None:
        self.game: str = document["game"]
        self.seats: int = document["seats"]
        self.payoff_sum: float | None = document["payoff_sum"]
        self.big_blind: float | None = document["big_blind"]
        self.recall_verified = document["perfect_recall"] is not None
        self.failures: list[dict[str, Any]] = document["failures"]
        self.entrants: dict[str, dict[str, Any]] = {
            entrant["name"]: entrant for entrant in document["entrants"]
        }
        self.matches = [(match["players"], from_dict(match)) for match in document["matches"]]
        self.sampled = any(result.method != "exact" for _, result in self.matches)
        self.bound_skipped = bool(document["bound_skipped"])
        ends = [end for end in document["payoff_range"] if end is not None]
        payoffs = [*ends, *(mean for _, result in self.matches for mean in result.mean.tolist())] or [0.0]
        #: Payoffs that differ by no more than this are equal but for rounding.
        self.tolerance = rounding_error(min(payoffs), max(payoffs))
        out = self._unranked()
        ranked = [name for name in sorted(self.entrants) if name not in out]
        rows = {name: self._row(name) for name in sorted(self.entrants)}
        self.cycles: list[dict[str, list[str]]] = []
        if len(ranked) > 1:
            for column, values in self._rank(ranked).items():
                for name, value in zip(ranked, plain(values), strict=True):
                    rows[name][column] = value
        # Rounded, so that equal entrants go in order of name, whatever the last bits of their sums are.
        step = self.tolerance or 1.0
        self.rows = sorted(
            rows.values(), key=lambda row: (row["rank"] is None, -round((row["payoff"] or 0) / step))
        )
        self.names: list[str] = [row["name"] for row in self.rows]
        matches = self._among(self.names)
        #: The row's mean payoff with the column at the table, its margin, and its wins, draws and losses.
        self.payoff, self.margin, *self.outcomes = _cross_play(matches, len(self.names))
        self.payoff = without_rounding_error(self.payoff, self.tolerance)
        for row, pace in zip(self.rows, _pace(matches, len(self.names)), strict=True):
            row["seconds_per_decision"] = pace or row["seconds_per_decision"]

    def _unranked(self) -> set[str]:
        failed = [failure for failure in self.failures if failure["stage"] == "match"]
        out = {name for name, entrant in self.entrants.items() if entrant.get("withdrawn")}
        out |= {failure["culprit"] for failure in failed if failure["culprit"] is not None}
        # A match that hung or died names no culprit. Those in the most such matches are taken to be at fault.
        while counts := Counter(n for f in failed if out.isdisjoint(f["players"]) for n in set(f["players"])):
            out |= {name for name, count in counts.items() if count == max(counts.values())}
        return out

    def _row(self, name: str) -> dict[str, Any]:
        entrant = self.entrants[name]
        measured = entrant.get("measurement", {})
        return dict.fromkeys(COLUMNS) | {
            "name": name,
            "group": entrant["group"],
            "exploitability": measured.get("exploitability"),
            "exploitability_margin": measured.get("margin", 0.0 if "kind" in measured else None),
            "exploitability_kind": measured.get("kind"),
            "seconds_per_decision": measured.get("seconds_per_decision"),
            "training_seconds": entrant.get("training", {}).get("seconds"),
        }

    def _among(self, names: list[str]) -> list[_Match]:
        place = {name: index for index, name in enumerate(names)}
        kept = (match for match in self.matches if all(name in place for name in match[0]))
        return [([place[name] for name in players], result) for players, result in kept]

    def _rank(self, names: list[str]) -> dict[str, Array]:
        matches, tolerance = self._among(names), self.tolerance
        mean, (wins, draws, losses) = _mean_payoff(matches, len(names), tolerance)
        columns = dict(zip(("rank", "rank_worst"), mean.ranks(), strict=True))
        columns |= {"payoff": mean.value, "payoff_margin": mean.margin}
        columns |= {"wins": wins, "draws": draws, "losses": losses}
        if self.seats > 2:
            return columns
        payoff, margin, won, drawn, _ = _cross_play(matches, len(names))
        for matrix in (payoff, margin, won, drawn):
            np.fill_diagonal(matrix, 0)
        for loop, members in ratings.cycles(payoff - payoff.T > margin + margin.T + tolerance):
            self.cycles.append({"cycle": [names[i] for i in loop], "among": [names[i] for i in members]})
        if self.payoff_sum is not None:
            advantage = without_rounding_error((payoff - payoff.T) / 2, tolerance)
            nash, columns["nash_weight"] = ratings.nash_averaging(advantage, margin, tolerance)
            columns |= _columns("nash_average", nash)
            if np.isfinite(won).all():
                columns |= _columns(
                    "elo", ratings.bradley_terry(won + drawn / 2, *_evidence(matches, len(names)))
                )
        return columns


def _columns(name: str, rating: Rating) -> dict[str, Array]:
    values = (rating.value, rating.margin, *rating.ranks())
    return dict(zip((name, f"{name}_margin", f"{name}_rank", f"{name}_rank_worst"), values, strict=True))


def _seats(matches: list[_Match]) -> tuple[Array, Array, Array]:
    """For each match and place: who, the match's weight, and the mean, margin, wins, draws and losses.

    A match stands for each of its distinct rotations, so that every seating of the field counts the same.
    """
    who = np.array([players for players, _ in matches])
    weights = np.array([len(rotations(list(map(str, players)))) for players, _ in matches], np.float64)
    values = np.array([(r.mean, r.margin, r.wins, r.draws, r.losses) for _, r in matches])
    return who, weights[:, None].repeat(who.shape[1], axis=1), values.transpose(1, 0, 2)


def _mean_payoff(matches: list[_Match], size: int, tolerance: float) -> tuple[Rating, list[Array]]:
    who, weights, (mean, margin, *shares) = _seats(matches)
    weights = weights / np.bincount(who.ravel(), weights.ravel(), size)[who]
    value, *outcomes = (np.bincount(who.ravel(), (weights * x).ravel(), size) for x in (mean, *shares))
    match = np.arange(len(who)).repeat(who.shape[1])
    errors = sparse.csr_array(((weights * margin).ravel(), (match, who.ravel())), (len(who), size))
    # What one gains in a match, the other loses: exactly so in a two-seat zero-sum game, and at worst in any.
    products = -(errors.T @ errors).toarray()
    np.fill_diagonal(products, -products.diagonal())
    return ratings.rating_from(without_rounding_error(value, tolerance), products, tolerance), outcomes


def _cross_play(matches: list[_Match], size: int) -> list[Array]:
    totals, counts = np.zeros((5, size, size)), np.zeros((size, size))
    if matches:
        who, weights, values = _seats(matches)
        for players, weight, own in zip(who, weights[:, 0], values.transpose(1, 0, 2), strict=True):
            present = np.unique(players)
            for row in present:
                sums, others = weight * own[:, players == row].sum(axis=1), present[present != row]
                sums[1] **= 2
                totals[:, row, others] += sums[:, None]
                counts[row, others] += weight * np.count_nonzero(players == row)
    totals[1] = np.sqrt(totals[1])
    return list(totals / np.where(counts, counts, np.nan))


def _evidence(matches: list[_Match], size: int) -> tuple[Array, Array]:
    """For each pair: how many episodes its score rests on, and the score's margin."""
    games, margins = np.zeros((2, size, size))
    for (one, other), result in matches:
        games[one, other] = result.episodes * result.repetitions or EXACT_EPISODES
        if result.samples:
            margins[one, other] = t_quantile(result.samples) * result.wins_stderr[0]
    return games + games.T, margins + margins.T


def _pace(matches: list[_Match], size: int) -> list[float | None]:
    timings: list[list[float]] = [[] for _ in range(size)]
    for players, result in matches:
        for player, seconds in zip(players, result.seconds_per_decision.tolist(), strict=True):
            timings[player] += [seconds] if np.isfinite(seconds) else []
    return [float(np.median(own)) if own else None for own in timings]
