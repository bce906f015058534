"""Regret-based traces-exploration CFR (Gargano's thesis), and a form of it that converges in our trials.

`docs/retre.md` says where the two differ, and why.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from agents.core.storage import Contents
from agents.neural.agent import NetworkAgent
from agents.neural.config import HIDDEN, LEARNING_RATE, NetworkConfig, warn_if_featureless
from agents.retre import traces
from agents.retre.dictionary import Dictionary
from agents.retre.exploration_network import ExplorationNetwork
from agents.retre.options import check_bound, check_options
from agents.retre.policy_network import PolicyNetwork
from agents.retre.sampling_policy import Planner
from agents.retre.selection import Bound
from agents.sampling.streams import Purpose, generator, traversal_streams
from agents.sampling.table_learner import DEFAULT_MAX_BYTES, TableLearner
from agents.sampling.traversal import Traversal
from regret_envs.errors import InputError, check_bool, check_choice, check_int
from regret_envs.loading.spec import GameLike
from regret_envs.util.jit import Array

#: Where the networks cover young sets, a table of this size forgets those updated at most so often.
_TIDY_BYTES, _FORGOTTEN_VISITS = 256 << 20, 2

#: About how many iterations take as long as fitting the policy network.
_FIT_ITERATIONS = 100

#: What a file has in place of a user's bound, since files hold no code.
_OWN_BOUND = "function"


class RETREAgent(TableLearner):
    """Solves a game from its simulator, expanding at each set what it plays and k other children.

    It plays its table where that has a set, and its policy network elsewhere; `policy="table"` or
    `"network"` picks one. Below `min_visits` a set is young, and the networks stand in for its row. A network
    is on by default if the game's tensor has features. An option left at None follows from the game.
    """

    _kind = "retre"

    def __init__(
        self,
        game: GameLike,
        *,
        k: int = 3,
        selection: str = "support",
        traversal: str = "auto",
        bound: str | Bound | None = None,
        variant: str | None = None,
        policy: str = "both",
        exploration_network: bool | None = None,
        policy_network: bool | None = None,
        round_length: int | None = None,
        batch_size: int | None = None,
        min_visits: int | None = None,
        policy_steps: int = 2000,
        hidden: Sequence[int] = HIDDEN,
        learning_rate: float = LEARNING_RATE,
        device: str = "cpu",
        max_bytes: int = DEFAULT_MAX_BYTES,
        seed: int = 0,
    ) -> None:
        super().__init__(game, seed, max_bytes)
        game, asked = (
            self.game,
            {"exploration_network": exploration_network, "policy_network": policy_network},
        )
        on = {
            name: game.has_features if flag is None else check_bool(name, flag)
            for name, flag in asked.items()
        }
        if any(on.values()):
            warn_if_featureless(game)
        network_config = NetworkConfig.checked(game, hidden, learning_rate, device, self._seed)
        steps = check_int("policy_steps", policy_steps, 1)
        self._explorer = ExplorationNetwork(game, network_config) if on["exploration_network"] else None
        self._imitator = PolicyNetwork(game, network_config, steps) if on["policy_network"] else None
        self.policy = policy
        self._options = check_options(
            game, k, selection, traversal, bound, variant, round_length, batch_size, min_visits
        )
        self._settings = network_config.settings | on | {"policy_steps": steps, "seed": self._seed}
        self._dictionary = Dictionary(by_rounds=self._options.top_k, predictive=self._options.rule.predictive)
        self._table = self._dictionary.table
        self._least_count, self._tidy_at = 1.0, _TIDY_BYTES

    @property
    def traversal(self) -> str:
        """Either "full" or "sampled"."""
        return self._options.traversal

    @property
    def policy(self) -> str:
        """What it plays: "both", "table" or "network". This may be changed at any time."""
        return self._policy

    @policy.setter
    def policy(self, policy: str) -> None:
        if check_choice("policy", policy, ("both", "table", "network")) == "network":
            self._require_imitator()
        self._policy = policy

    @property
    def bound(self) -> str | Bound:
        """A file holds no code, so a user's function must be set again before a loaded agent learns."""
        return self._options.bound

    @bound.setter
    def bound(self, bound: str | Bound) -> None:
        self._options = self._options._replace(bound=check_bound(bound))

    def network_policy(self) -> NetworkAgent:
        """The policy network as an agent of its own, which saves to a small file."""
        return self._require_imitator().agent(self._table)

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        if self.policy == "network":
            return self.network_policy().batch_probs(tensors, masks)
        rows = self._table.look_up(tensors, masks)
        if self.policy == "table" or self._imitator is None:
            return self._table_probs(rows, masks)
        known = np.flatnonzero(rows >= 0)
        rows[known[self._table["visits"][rows[known]] < self._options.min_visits]] = -1
        probs, rest = self._table_probs(rows, masks), np.flatnonzero(rows < 0)
        if len(rest):
            probs[rest] = self.network_policy().batch_probs(tensors[rest], masks[rest])
        return probs

    def _require_imitator(self) -> PolicyNetwork:
        if self._imitator is None:
            raise InputError("This agent's policy network is off. Make one with policy_network=True.")
        return self._imitator

    def _leans_on_network(self) -> bool:
        young = self.policy == "both" and self._options.min_visits > 0
        return self._imitator is not None and (young or self.policy == "network")

    def _measuring_cost(self) -> int:
        return _FIT_ITERATIONS if self._leans_on_network() else 0

    def _rough_exploitability(self) -> float | None:
        """The table's, which spares fitting the policy network for the few sets that it lacks."""
        if self._imitator is None or self.policy == "table" or self._leans_on_network():
            return None
        table = copy.copy(self)
        table.policy = "table"
        return table._exploitability()

    def _iterate(self, count: int) -> None:
        options, explorer, t = self._options, self._explorer, self.iterations + 1
        if options.bound == _OWN_BOUND:
            raise InputError(
                "This agent used a bound of your own, which its file cannot hold. Set agent.bound."
            )
        self._tidy()
        self._stop_if_full()
        if self._imitator is not None:
            self._imitator.outdate()
        keep = explorer is not None or self._imitator is not None
        for seat in range(self.game.num_players):
            rng = generator(self._seed, Purpose.SELECTION, t, seat)
            planner = Planner(options, self._dictionary, explorer, t, self._least_count, rng)
            streams = traversal_streams(self._seed, t, seat, self.game.num_players)
            roots, scheme = options.batch_size, options.scheme
            self._update(
                Traversal(self.game, seat, roots, planner, scheme, streams, keep_observations=keep), t
            )
        self.iterations = t
        if (
            explorer is not None
            and t % options.round_length == 0
            and (explorer.due or (options.top_k and explorer.demand))
        ):
            explorer.fit(self._table, t)
            self._least_count = self._dictionary.least_count() if options.top_k else 1.0

    def _update(self, found: Traversal, t: int) -> None:
        table, options, sets, moves, rule = (
            self._table,
            self._options,
            found.sets,
            found.moves,
            self._options.rule,
        )
        own, rows, full = sets["seat"] == found.seat, sets["row"], options.traversal == "full"
        preferences = table["preference" if rule.predictive else "regret"]
        traces.update_regrets(
            sets, moves, found.seat, rule, float(t), table["first"], table["regret"], preferences
        )
        self._dictionary.update(found, t)
        # The published form is CFR on fixed traces, which averages the seat that it updates.
        weights = sets["reach" if full else "weight"] * (own if full and options.top_k else ~own)
        traces.update_average(sets, moves, weights * float(t) ** rule.gamma, table["first"], table["average"])
        table["visits"][rows] += sets["visits"] * own
        for network, stamp, touched in (
            (self._explorer, "updated_at", own & (sets["weight"] > 0)),
            (self._imitator, "averaged_at", weights > 0),
        ):
            if network is not None and (first := touched & (table[stamp][rows] == 0)).any():
                tensors, masks = found.observations(first)
                network.sets.offer({"keys": found.keys[first], "tensors": tensors, "masks": masks})
            table[stamp][rows[touched]] = t
        self.nodes_touched += found.nodes

    def _tidy(self) -> None:
        table, explorer, imitator = self._table, self._explorer, self._imitator
        covered = (
            self._options.min_visits > _FORGOTTEN_VISITS
            and not self._options.top_k
            and self.policy != "table"
        )
        if covered and table.nbytes >= self._tidy_at and imitator and explorer and explorer.ready:
            kept = table["visits"] > _FORGOTTEN_VISITS
            for network in (explorer, imitator):
                kept[table.find(network.sets.columns["keys"])] = True
            table.keep(np.flatnonzero(kept))
            self._tidy_at = max(_TIDY_BYTES, 2 * table.nbytes)

    def _pack(self) -> Contents:
        settings = (
            self._settings | self._options.settings | {"policy": self.policy, "max_bytes": self.max_bytes}
        )
        settings["bound"] = _OWN_BOUND if callable(self.bound) else self.bound
        tensors = self._table.pack() | (self._explorer.pack() if self._explorer else {})
        tensors |= self._imitator.pack(self._table) if self._imitator else {}
        return Contents(
            settings, self._counters() | {"least_count": self._least_count, "tidy_at": self._tidy_at}, tensors
        )

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        bound = contents.settings["bound"]
        settings: dict[str, Any] = contents.settings | {"bound": None if bound == _OWN_BOUND else bound}
        agent = cls(game, **settings)
        agent._options = agent._options._replace(bound=bound)
        agent._restore_counters(contents)
        agent._least_count, agent._tidy_at = (
            float(contents.state["least_count"]),
            int(contents.state["tidy_at"]),
        )
        for part in (agent._table, agent._explorer, agent._imitator):
            if part is not None:
                part.unpack(contents)
        return agent
