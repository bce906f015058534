"""RETRE as published. Each round keeps the k best children of every information set, and runs CFR on them."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from agents.retre import selection
from agents.retre.dictionary import Dictionary
from agents.retre.exploration_network import ExplorationNetwork
from agents.retre.sampling_policy import PassPolicy
from agents.retre.traces import Choice, pick_children
from agents.sampling.records import regret_of
from agents.sampling.row_index import fetch_cells
from agents.sampling.traversal import NewInfosets, Traversal
from regret_envs.util.jit import Array, kernel


class RoundDictionary(Dictionary):
    """The dictionary in which a child's exploration value counts once for each round."""

    more_columns: ClassVar[tuple[dict[str, Any], dict[str, Any]]] = (
        {"round_weight": np.float64},
        {"round_value": np.float32},
    )

    def update(self, found: Traversal, t: int) -> None:
        columns = self.columns("first", "value", "count", "age", "round_weight", "round_value")
        _update_round(found.sets, found.moves, found.seat, t, *columns)

    def end_round(self, network: ExplorationNetwork, t: int) -> None:
        if network.demand:
            network.fit(self.table, t)
            counts = self.table["count"][self.table["age"] > 0]
            self.least_count = float(counts.min()) if len(counts) else 1.0


class PublishedPolicy(PassPolicy):
    """The published form, which keeps its picks for a whole round."""

    #: Its picks are made in Python, so a traversal uses its own kernel.
    advance = None

    def __call__(self, new: NewInfosets) -> None:
        dictionary, table = self._dictionary, self._dictionary.table
        table.enter_sets(new.sets, len(new.moves))
        rounds_done = (self._choice.t - 1) // self._options.round_length
        picking = table.columns["chosen_at"][new.sets["row"]] <= rounds_done * self._options.round_length
        if np.count_nonzero(picking):
            self._start_round(new, picking, self._choice._replace(t=rounds_done + 1, min_visits=0))
        _play_picks(new.sets, new.moves, *dictionary.columns("first", dictionary.weights, "picked"))

    def _start_round(self, new: NewInfosets, picking: Array, choice: Choice) -> None:
        """Pick the children of the information sets that this round meets for the first time."""
        table, network = self._dictionary.table, self._network
        rows, counts = new.sets["row"][picking], new.counts[picking]
        cells = table.cells(rows)
        values, tries, ages = (table.columns[name][cells] for name in ("value", "count", "age"))
        guessed = np.zeros(len(cells), np.bool_)
        if network is not None:
            asking = (counts > choice.k) & (np.minimum.reduceat(ages, counts.cumsum() - counts) == 0)
            network.demand += int(asking.sum())
            if network.ready and asking.any():
                picking[picking], moves = asking, asking.repeat(counts)
                tensors, masks = new.observations(picking)
                # A child that was never tried competes with the network's prediction, as if it were measured.
                guessed = moves & (ages == 0)
                values[guessed] = network.predict(tensors)[masks != 0][guessed[moves]]
                tries[guessed], ages[guessed] = self._dictionary.least_count, 1
        given = np.zeros(0)
        if callable(bound := self._options.bound):
            given = selection.ask_bound(bound, values, tries, ages, counts, choice.t, self._stream)
        picked, scores = np.empty(len(cells), np.int8), np.zeros((3, counts.max()))
        _pick(counts, values, tries, ages, given, choice, self._stream, scores, picked)
        kept = guessed & (picked != 0)
        table["value"][cells[kept]], table["count"][cells[kept]] = values[kept], tries[kept]
        table["picked"][cells] = picked
        table["chosen_at"][rows] = self._choice.t
        table["round_weight"][rows] = 0


@kernel
def _pick(
    counts: Array,
    values: Array,
    tries: Array,
    ages: Array,
    given: Array,
    choice: Choice,
    stream: Array,
    scores: Array,
    picked: Array,
) -> None:
    """The k best children of each set. The last row of `scores` is zeros, since no child is in a support."""
    start, zeros = 0, scores[2]
    for count in counts:
        own = slice(start, start + count)
        known = values[own], tries[own], ages[own]
        pick_children(*known, zeros[:count], zeros[:0], given[own], choice, 0, stream, scores, picked[own])
        start += count


@kernel
def _play_picks(sets: Array, moves: Array, firsts: Array, weights: Array, picked: Array) -> None:
    """Regret matching over each set's picks, which are all that any seat expands."""
    start = 0
    for i in range(len(sets)):
        fetch_cells(sets, i, firsts, weights)
        first, count, total, picks = firsts[sets[i]["row"]], sets[i]["count"], 0.0, 0
        for cell in range(first, first + count):
            total, picks = total + max(weights[cell], 0.0) * picked[cell], picks + picked[cell]
        for j in range(count):
            share = max(weights[first + j], 0.0) / total if total > 0 else 1 / picks
            moves[start + j]["strategy"] = share * picked[first + j]
            moves[start + j]["explore"] = picked[first + j]
        start += count


@kernel
def _update_round(
    sets: Array,
    moves: Array,
    seat: int,
    t: int,
    firsts: Array,
    values: Array,
    counts: Array,
    ages: Array,
    round_weights: Array,
    round_values: Array,
) -> None:
    """A round's mean is kept current after every pass, so that its end needs no sweep of the table."""
    for i in range(len(sets)):
        if sets[i]["seat"] == seat and sets[i]["weight"] > 0:
            row = sets[i]["row"]
            before, after = round_weights[row], round_weights[row] + t * sets[i]["weight"]
            for j in range(sets[i]["count"]):
                move, cell = sets[i]["first"] + j, firsts[row] + j
                if moves[move]["explore"] > 0:
                    if before == 0:
                        counts[cell], ages[cell], round_values[cell] = counts[cell] + 1, 1, values[cell]
                    mean = (round_values[cell] * before + t * regret_of(sets[i], moves[move])) / after
                    values[cell] += (mean - round_values[cell]) / counts[cell]
                    round_values[cell] = mean
                elif before == 0 and ages[cell]:
                    ages[cell] += 1
            round_weights[row] = after
