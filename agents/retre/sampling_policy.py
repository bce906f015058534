"""What RETRE decides at each information set of a pass: its picks, its strategy and the moves to expand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from agents.neural.config import positive_part
from agents.retre import selection
from agents.retre.dictionary import Dictionary
from agents.retre.exploration_network import ExplorationNetwork
from agents.retre.options import Options
from agents.retre.traces import lay_traces
from agents.sampling.traversal import NewInfosets
from regret_envs.util.jit import Array

#: Untried children go by the network's value plus up to this share of its spread, so that a child that it
#: underrates is still tried now and then, and corrects it.
_JITTER = 1.0

#: At a rarely visited information set, the network's values count as the regret of this many visits.
_PRIOR_VISITS = 5


@dataclass
class TracesPolicy:
    """The sampling policy of one pass."""

    options: Options
    dictionary: Dictionary
    network: ExplorationNetwork | None
    iteration: int  #: from 1
    least_count: float
    rng: np.random.Generator
    unit: float  #: the size of a typical difference between payoffs

    def __call__(self, new: NewInfosets) -> None:
        table, options = self.dictionary.table, self.options
        new.sets["row"] = rows = table.enter(new.keys, new.counts)
        cells = table.cells(rows)
        weights = table["preference" if options.rule.predictive else "regret"][cells]
        if options.top_k:
            choosing = (
                table["chosen_at"][rows]
                <= (self.iteration - 1) // options.round_length * options.round_length
            )
        else:
            choosing = (table["chosen_at"][rows] == 0) | (new.seats == new.traverser)
        guesses = self._consult(new, rows, cells, choosing, weights)
        if choosing.any():
            moves = slice(None) if choosing.all() else choosing.repeat(new.counts)
            self._pick(
                cells[moves],
                new.counts[choosing],
                weights[moves],
                None if guesses is None else guesses[moves],
            )
            table["chosen_at"][rows[choosing]] = self.iteration
            self.dictionary.start_round(rows[choosing])
        lay_traces(new.sets, new.moves, weights, table["picked"][cells], new.traverser, options.top_k)

    def _consult(
        self, new: NewInfosets, rows: Array, cells: Array, choosing: Array, weights: Array
    ) -> Array | None:
        """The network's value of each move, where one is needed.

        At a rarely visited information set, those values are also blended into `weights`.
        """
        table, network, counts = self.dictionary.table, self.network, new.counts
        if network is None or network.failed:
            return None
        rare = table["visits"][rows] < (0 if self.options.top_k else self.options.min_visits)
        untried = np.minimum.reduceat(table["age"][cells], counts.cumsum() - counts) == 0
        asking = rare | (choosing & untried & (counts > self.options.k))
        network.demand += int(np.count_nonzero(asking))
        if not (network.ready and asking.any()):
            return None
        masks, guesses = new.masks[asking], np.zeros(len(cells))
        values = network.predict(new.tensors[asking])
        guesses[asking.repeat(counts)] = values[masks != 0]
        if rare.any():
            beliefs, legal, moves = values[rare[asking]], masks[rare[asking]], rare.repeat(counts)
            visit = self.iteration if self.options.rule.linear else 1
            beliefs[legal != 0] += weights[moves] / (_PRIOR_VISITS * visit)
            weights[moves] = positive_part(beliefs, legal)
        return guesses

    def _pick(self, cells: Array, counts: Array, weights: Array, guesses: Array | None) -> None:
        table, options, noise = self.dictionary.table, self.options, self.rng.random(len(cells))
        values, tries, ages = (
            table["value"][cells].astype(np.float64),
            table["count"][cells],
            table["age"][cells],
        )
        untried = ages == 0
        guessed = untried & (options.top_k and guesses is not None)
        tries[untried] = 1
        if options.top_k and guesses is not None:
            values[untried], tries[untried], untried = (
                guesses[untried],
                self.least_count,
                np.zeros_like(untried),
            )
        t = (self.iteration - 1) // options.round_length + 1 if options.top_k else self.iteration
        children = selection.Children(
            values, tries, np.maximum(ages - 1, 0), _spread(values, counts), noise, t
        )
        order = noise if guesses is None else guesses + _JITTER * _spread(guesses, counts) * noise
        scores = np.where(untried, order, selection.score(options.bound, children, self.unit))
        support, picked = (weights > 0) & (not options.top_k), np.empty(len(cells), np.int8)
        selection.choose(scores, untried, support, counts, options.k, 1 if options.top_k else 2, picked)
        table["picked"][cells] = picked
        if options.top_k:
            # The prediction enters the dictionary as if it had been measured.
            first_tries = guessed & (picked != 0)
            table["value"][cells[first_tries]], table["count"][cells[first_tries]] = (
                values[first_tries],
                tries[first_tries],
            )


def _spread(values: Array, counts: Array) -> Array:
    spreads = np.empty(len(values))
    selection.spread_of(values, counts, spreads)
    return spreads
