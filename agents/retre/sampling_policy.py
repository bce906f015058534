"""What RETRE decides at each information set of a pass: its picks, its strategy and the moves to expand."""

from __future__ import annotations

from typing import Any

import numpy as np

from agents.neural.config import positive_part
from agents.retre import selection, traces
from agents.retre.dictionary import Dictionary
from agents.retre.exploration_network import ExplorationNetwork
from agents.retre.options import Options
from agents.sampling import steps
from agents.sampling.node_cache import Nodes
from agents.sampling.records import SamplingScheme
from agents.sampling.row_index import RowIndex, try_to_enter
from agents.sampling.steps import PLAN, Fresh, Progress, new_infosets
from agents.sampling.traversal import NewInfosets
from regret_envs.util.jit import Array, kernel

#: At a rarely visited information set, the network's values count as the regret of this many visits.
_PRIOR_VISITS = 5

_NONE = np.zeros(0)


@kernel
def _advance(
    index: RowIndex,
    columns: traces.Columns,
    choice: traces.Choice,
    consulting: bool,
    stream: Array,
    scores: Array,
    at: Progress,
    cache: Nodes,
    fresh: Fresh,
    seat: int,
    scheme: SamplingScheme,
    origin: float,
    outcomes: int,
) -> int:
    """`steps.advance`, which also lays the traces itself at cached states, unless the network is wanted."""
    none = scores[0, :0]
    while True:
        need = steps.advance(at, cache, fresh, seat, scheme, origin, outcomes)
        if need != PLAN:
            return need
        sets, moves = new_infosets(at)
        for i in range(len(sets)):
            if sets[i]["state"] >= 0:
                return PLAN
        if not try_to_enter(index, sets, len(moves), len(columns.weights)):
            return PLAN
        if consulting and traces.wants_network(sets, columns, choice, seat):
            return PLAN
        traces.lay_traces(sets, moves, columns, choice, seat, none, none, none, stream, scores)


class TracesPolicy:
    """The sampling policy of one pass."""

    def __init__(
        self,
        options: Options,
        dictionary: Dictionary,
        network: ExplorationNetwork | None,
        iteration: int,
        least_count: float,
        stream: Array,
        unit: float,
        actions: int,
    ) -> None:
        self._options, self._dictionary, self._stream = options, dictionary, stream
        self._network = None if network is None or network.failed else network
        self._scores = np.empty((2, actions))
        self._weights = "preference" if options.rule.predictive else "regret"
        top_k, rounds = options.top_k, (iteration - 1) // options.round_length
        self._choice = traces.Choice(
            options.k,
            top_k,
            selection.BOUNDS[options.bound] if isinstance(options.bound, str) else selection.GIVEN,
            iteration,
            rounds * options.round_length,
            rounds + 1 if top_k else iteration,
            0 if top_k else options.min_visits,
            least_count,
            unit,
        )

    def advance(self, *arguments: Any) -> int:
        """What a `Traversal` takes as its `advance`."""
        choice, index = self._choice, self._dictionary.table.index
        if choice.top_k or choice.bound == selection.GIVEN:
            return steps.advance(*arguments)
        consulting = self._network is not None
        return _advance(index, self._columns(), choice, consulting, self._stream, self._scores, *arguments)

    def _columns(self) -> traces.Columns:
        names = ("first", "visits", "chosen_at", self._weights, "picked", "value", "count", "age")
        return traces.Columns._make(map(self._dictionary.table.columns.__getitem__, names))

    def __call__(self, new: NewInfosets) -> None:
        self._dictionary.table.enter_sets(new.sets, len(new.moves))
        columns, choice, weights, guesses, given = self._columns(), self._choice, _NONE, _NONE, _NONE
        if self._network is not None or choice.top_k or choice.bound == selection.GIVEN:
            needs = np.empty((3, len(new.sets)), np.bool_)
            asking = traces.find_needs(new.sets, columns, choice, new.traverser, needs)
            if self._network is not None and asking:
                self._network.demand += asking
                if self._network.ready:
                    weights, guesses = self._consult(self._network, new, needs[1], needs[2])
            if choice.bound == selection.GIVEN and needs[0].any():
                given = self._ask_bound(new, needs[0], guesses)
            if choice.top_k:
                self._dictionary.start_round(new.sets["row"][needs[0]])
        traces.lay_traces(
            new.sets,
            new.moves,
            columns,
            choice,
            new.traverser,
            weights,
            guesses,
            given,
            self._stream,
            self._scores,
        )

    def _consult(
        self, network: ExplorationNetwork, new: NewInfosets, rare: Array, asking: Array
    ) -> tuple[Array, Array]:
        """The weights to play by, with the network's where visits are rare, and its value of each move."""
        table, counts, guesses = self._dictionary.table, new.counts, np.zeros(len(new.moves))
        tensors, masks = new.observations(asking)
        values = network.predict(tensors)
        guesses[asking.repeat(counts)] = values[masks != 0]
        if not rare.any():
            return _NONE, guesses
        weights, moves = table[self._weights][table.cells(new.sets["row"])], rare.repeat(counts)
        beliefs, legal = values[rare[asking]], masks[rare[asking]]
        visit = self._choice.iteration if self._options.rule.linear else 1
        beliefs[legal != 0] += weights[moves] / (_PRIOR_VISITS * visit)
        weights[moves] = positive_part(beliefs, legal)
        return weights, guesses

    def _ask_bound(self, new: NewInfosets, picking: Array, guesses: Array) -> Array:
        """A user's bound for each move of the information sets that pick now."""
        table, counts, moves = self._dictionary.table, new.counts[picking], picking.repeat(new.counts)
        cells = table.cells(new.sets["row"][picking])
        values, ages = table["value"][cells].astype(np.float64), table["age"][cells]
        tries, untried = np.where(ages == 0, 1, table["count"][cells]), ages == 0
        if self._choice.top_k and len(guesses):
            values[untried], tries[untried] = guesses[moves][untried], self._choice.least_count
        starts = counts.cumsum() - counts
        spread = np.maximum(np.maximum.reduceat(values, starts), 0) - np.minimum(
            np.minimum.reduceat(values, starts), 0
        )
        self._stream += np.uint64(1)
        noise, given = np.random.default_rng(self._stream).random(len(cells)), np.zeros(len(moves))
        children = selection.Children(
            values, tries, np.maximum(ages - 1, 0), spread.repeat(counts), noise, self._choice.t
        )
        given[moves] = selection.score(self._options.bound, children)
        return given
