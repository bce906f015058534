"""Monte Carlo CFR (Lanctot et al. 2009), with average-strategy sampling (Gibson et al. 2012), linear
discounting (Brown and Sandholm 2019) and baselines (Schmid et al. 2019)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from agents.core.storage import Contents
from agents.sampling.limits import check_traversal, episode_length
from agents.sampling.steps import SamplingScheme
from agents.sampling.streams import traversal_streams
from agents.sampling.table import InfosetTable, proportional
from agents.sampling.table_learner import DEFAULT_MAX_BYTES, TableLearner
from agents.sampling.traversal import NewInfosets, Traversal
from regret_envs.errors import InputError, check_bool, check_choice, check_int, check_real
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike
from regret_envs.util.jit import Array

#: Each kind of sampling, and its default `epsilon`.
_SAMPLINGS = {"external": None, "outcome": 0.6, "average": 0.05}

#: Average-strategy sampling expands an action with chance (BONUS + THRESHOLD * S(a)) / (BONUS + sum of S).
_BONUS, _THRESHOLD = 1e4, 1e3

#: How far a baseline moves towards each pass's mean value.
_BASELINE_RATE = 0.1

#: A batch of about this many nodes repays Python's cost for each level.
_PASS_NODES = 10_000


def _outcome_batch(game: Game) -> int:
    """As many episodes as keep a pass to about a million moves, which may all be new to the table."""
    return int(np.clip(1_000_000 // (episode_length(game, most=10_000) * game.num_actions + 1), 1, 1024))


class MCCFRAgent(TableLearner):
    """Solves a game by sampling it. It plays its average strategy, and uniformly at sets never visited.

    An iteration is `batch_size` traversals for each seat. `epsilon` is the share of exploration in outcome
    sampling, and the least chance of expanding an action in average-strategy sampling.
    """

    _kind = "mccfr"

    def __init__(
        self,
        game: GameLike,
        *,
        sampling: str = "external",
        linear: bool = True,
        baselines: bool = False,
        epsilon: float | None = None,
        batch_size: int | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
        seed: int = 0,
    ) -> None:
        super().__init__(game, seed, max_bytes)
        self._sampling = check_choice("sampling", sampling, _SAMPLINGS)
        self._linear, baselines = check_bool("linear", linear), check_bool("baselines", baselines)
        if epsilon is not None and sampling == "external":
            raise InputError("External sampling tries every action, so it has no epsilon. Remove it.")
        epsilon = (
            _SAMPLINGS[sampling] if epsilon is None else check_real("epsilon", epsilon, 0, 1, above=True)
        )
        self._epsilon = epsilon or 0.0
        if sampling == "outcome":
            roots = _outcome_batch(self.game) if self.game.branchable else 16
        else:
            roots = int(
                np.clip(
                    _PASS_NODES // check_traversal(self.game, f"MCCFR with sampling={sampling!r}"), 1, 512
                )
            )
        self._roots = roots if batch_size is None else check_int("batch_size", batch_size, 1, 1_000_000)
        self._scheme = SamplingScheme(single=sampling == "outcome", baselines=baselines)
        self._settings = {"sampling": sampling, "linear": self._linear, "baselines": baselines}
        self._settings |= {"epsilon": epsilon, "batch_size": self._roots, "seed": self._seed}
        guesses = [f"baseline{seat}" for seat in range(self.game.num_players)] if baselines else []
        self._table = InfosetTable({}, dict.fromkeys(["regret", "average", *guesses], np.float64))

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        return self._table_probs(self._table.look_up(tensors, masks), masks)

    def _iterate(self, count: int) -> None:
        self._stop_if_full()
        for seat in range(self.game.num_players):
            self._update(self._traverse(seat))
        self.iterations += 1

    def _traverse(self, seat: int) -> Traversal:
        streams = traversal_streams(self._seed, self.iterations, seat, self.game.num_players)
        return Traversal(self.game, seat, self._roots, self._plan, self._scheme, streams)

    def _plan(self, new: NewInfosets) -> None:
        table, moves, counts = self._table, new.moves, new.counts
        new.sets["row"] = rows = table.enter(new.keys, counts)
        cells = table.cells(rows)
        moves["strategy"] = strategy = proportional(table["regret"][cells], counts)
        if self._sampling == "external":
            moves["explore"] = 1
        elif self._sampling == "outcome":
            moves["explore"] = (1 - self._epsilon) * strategy + (self._epsilon / counts).repeat(counts)
        else:
            visits = table["average"][cells] / (self.iterations / 2 + 1 if self._linear else 1)
            totals = np.add.reduceat(visits, counts.cumsum() - counts).repeat(counts)
            moves["explore"] = np.clip((_BONUS + _THRESHOLD * visits) / (_BONUS + totals), self._epsilon, 1)
        if self._scheme.baselines:
            moves["baseline"] = table[f"baseline{new.traverser}"][cells]

    def _update(self, found: Traversal) -> None:
        table, sets, moves, counts = self._table, found.sets, found.moves, found.sets["count"]
        cells, own = table.cells(sets["row"]), (sets["seat"] == found.seat).repeat(counts)
        scale = self.iterations + 1 if self._linear else 1
        table["regret"][cells[own]] += scale * found.regrets()[own]
        # The others' sets are sampled in proportion to their own reach, which is the average's weight.
        table["average"][cells[~own]] += scale * (sets["weight"].repeat(counts) * moves["strategy"])[~own]
        if self._scheme.baselines:
            tried = moves["mass"] > 0
            errors = moves["gain"][tried] / moves["mass"][tried]
            table[f"baseline{found.seat}"][cells[tried]] += _BASELINE_RATE * errors
        self.nodes_touched += found.nodes

    def _pack(self) -> Contents:
        return Contents(self._settings | {"max_bytes": self.max_bytes}, self._counters(), self._table.pack())

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        agent = cls(game, **contents.settings)
        agent._restore_counters(contents)
        agent._table.unpack(contents)
        return agent
