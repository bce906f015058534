"""The exploration dictionary: for each child that has been tried, how good it looked and how long ago."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.sampling.records import regret_of
from agents.sampling.row_index import fetch_cells
from agents.sampling.table import InfosetTable
from agents.sampling.traversal import Traversal
from regret_envs.util.jit import Array, inline, kernel

#: In the converging form, what a child's count keeps each time that its infoset is updated.
_DECAY = 0.95
_LEAST_COUNT = 1e-6

#: With the bound "siblings", how many updates a child ages by in a pass in which a sibling plays its action.
_SIBLING_AGEING, _OLDEST = 200, 1 << 30


class Dictionary:
    """Columns of the table. `value` is the mean advantage; `age` is 0 until a child is tried, and then 1 more
    than the updates of its set since, some of which the bound "siblings" counts many times."""

    def __init__(self, *, by_rounds: bool, predictive: bool) -> None:
        self._by_rounds = by_rounds
        per_set: dict[str, Any] = {
            "visits": np.int64,
            "chosen_at": np.int32,
            "updated_at": np.int32,
            "averaged_at": np.int32,
        }
        per_move: dict[str, Any] = {"regret": np.float64, "average": np.float64, "picked": np.int8}
        per_move |= {"value": np.float32, "count": np.float32, "age": np.int32}
        if by_rounds:
            per_set["round_weight"], per_move["round_value"] = np.float64, np.float32
        if predictive:
            per_move["preference"] = np.float64
        self.table = InfosetTable(per_set, per_move)

    def update(self, found: Traversal, t: int) -> None:
        """Record what a pass found."""
        table = self.table.columns
        entries = (table["first"], table["value"], table["count"], table["age"])
        if self._by_rounds:
            _update_round(
                found.sets, found.moves, found.seat, t, entries, table["round_weight"], table["round_value"]
            )
        else:
            played = _played_actions(found) if found.scheme.lines else np.zeros(1, np.uint8)
            _update_pass(found.sets, found.moves, found.seat, entries, played)

    def stamp(self, sets: Array, seat: int, weights: Array, t: int) -> Array:
        """Count visits. Returns bool[2, infosets]: which were updated, and averaged, for the first time."""
        table, firsts = self.table.columns, np.empty((2, len(sets)), np.bool_)
        _stamp(sets, seat, weights, t, table["visits"], table["updated_at"], table["averaged_at"], firsts)
        return firsts

    def start_round(self, rows: Array) -> None:
        if self._by_rounds:
            self.table["round_weight"][rows] = 0

    def least_count(self) -> float:
        counts = self.table["count"][self.table["age"] > 0]
        return float(counts.min()) if len(counts) else 1.0


def _played_actions(found: Traversal) -> Array:
    """A hash table by line and action, of the extra age for those that the traverser plays at any set.

    Information sets with the same line are *siblings*: in poker, all the hands after the same bets. While one
    plays an action, the other seats change their answer to it, so what the rest know of it is out of date.
    The table does not resolve collisions, which at worst have an action tried again early.
    """
    played = np.zeros(1 << len(found.moves).bit_length(), np.uint8)
    _mark_played(found.sets, found.moves, found.seat, played)
    return played


@inline
def _slot(played: Array, line: np.uint64, action: int) -> np.uint64:
    return np.uint64((line + np.uint64(action)) & np.uint64(len(played) - 1))


@kernel
def _mark_played(sets: Array, moves: Array, seat: int, played: Array) -> None:
    for i in range(len(sets)):
        if sets[i]["seat"] == seat and sets[i]["weight"] > 0 and sets[i]["reach"] > 0:
            for nth in range(sets[i]["first"], sets[i]["first"] + sets[i]["tried"]):
                move = moves[moves[nth]["nth_tried"]]
                if move["strategy"] > 0:
                    played[_slot(played, sets[i]["line"], move["action"])] = _SIBLING_AGEING


@kernel
def _stamp(
    sets: Array,
    seat: int,
    weights: Array,
    t: int,
    visits: Array,
    updated_at: Array,
    averaged_at: Array,
    firsts: Array,
) -> None:
    for i in range(len(sets)):
        row, updated = sets[i]["row"], sets[i]["seat"] == seat and sets[i]["weight"] > 0
        firsts[0, i], firsts[1, i] = (
            updated and updated_at[row] == 0,
            weights[i] > 0 and averaged_at[row] == 0,
        )
        if sets[i]["seat"] == seat:
            visits[row] += sets[i]["visits"]
        if updated:
            updated_at[row] = t
        if weights[i] > 0:
            averaged_at[row] = t


@kernel
def _update_pass(
    sets: Array,
    moves: Array,
    seat: int,
    entries: tuple[Array, Array, Array, Array],
    played: Array,
) -> None:
    firsts, values, counts, ages = entries
    for i in range(len(sets)):
        fetch_cells(sets, i, firsts, values)
        if sets[i]["seat"] == seat and sets[i]["weight"] > 0:
            first, start = sets[i]["first"], firsts[sets[i]["row"]]
            for j in range(np.uint64(sets[i]["count"])):
                cell, action = np.uint64(start) + j, moves[np.uint64(first) + j]["action"]
                counts[cell] = max(counts[cell] * np.float32(_DECAY), np.float32(_LEAST_COUNT))
                older = min(ages[cell] + 1 + played[_slot(played, sets[i]["line"], action)], _OLDEST)
                ages[cell] = older if ages[cell] else 0
            for nth in range(first, first + sets[i]["tried"]):
                move = moves[nth]["nth_tried"]
                tried, advantage = start + move - first, regret_of(sets, i, moves, move) / sets[i]["weight"]
                values[tried] = (values[tried] * counts[tried] + advantage) / (counts[tried] + 1)
                counts[tried], ages[tried] = counts[tried] + 1, 1


@kernel
def _update_round(
    sets: Array,
    moves: Array,
    seat: int,
    t: int,
    entries: tuple[Array, Array, Array, Array],
    round_weights: Array,
    round_values: Array,
) -> None:
    """The published update, in which a round's exploration value counts once.

    It is kept current after every pass, so that the end of a round needs no sweep of the table.
    """
    firsts, values, counts, ages = entries
    for i in range(len(sets)):
        if sets[i]["seat"] == seat and sets[i]["weight"] > 0:
            row = sets[i]["row"]
            before, after = round_weights[row], round_weights[row] + t * sets[i]["weight"]
            for j in range(sets[i]["count"]):
                move, cell = sets[i]["first"] + j, firsts[row] + j
                if moves[move]["explore"] > 0:
                    if before == 0:
                        counts[cell], ages[cell], round_values[cell] = counts[cell] + 1, 1, values[cell]
                    mean = (round_values[cell] * before + t * regret_of(sets, i, moves, move)) / after
                    values[cell] += (mean - round_values[cell]) / counts[cell]
                    round_values[cell] = mean
                elif before == 0 and ages[cell]:
                    ages[cell] += 1
            round_weights[row] = after
