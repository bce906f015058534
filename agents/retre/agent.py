"""Regret-based traces-exploration CFR (Gargano's thesis), and a form of it that converges in our trials.

`docs/retre.md` says where the two differ, and why.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from agents.core.learner import locked, within_learn
from agents.core.streams import traversal_streams
from agents.neural.agent import NetworkAgent
from agents.neural.config import HIDDEN, LEARNING_RATE, NetworkConfig, warn_if_featureless
from agents.retre.dictionary import Dictionary
from agents.retre.exploration_network import ExplorationNetwork
from agents.retre.options import check_bound, check_options
from agents.retre.policy_network import PolicyNetwork
from agents.retre.published import PublishedPolicy, RoundDictionary
from agents.retre.sampling_policy import SupportPolicy
from agents.retre.selection import Bound
from agents.sampling import updates
from agents.sampling.iteration import Iteration
from agents.sampling.node_cache import DEFAULT_CACHE_BYTES, NodeCache
from agents.sampling.table_learner import DEFAULT_MAX_BYTES, TableLearner, stop_if_full
from agents.sampling.traversal import Traversal
from regret_envs.errors import InputError, check_bool, check_choice, check_int
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.jit import Array

#: Where the networks cover rarely visited information sets, a table of this size forgets those
#: that were updated at most so often.
_TIDY_BYTES, _FORGOTTEN_VISITS = 256 << 20, 2

#: Where most information sets are rarely visited, the table packs its rows once they take this much.
_OPEN_BYTES = 8 << 20

#: About how many iterations take as long as fitting the policy network.
_FIT_ITERATIONS = 100

#: What a file has in place of a user's bound, since files hold no code.
_OWN_BOUND = "function"


class RETREAgent(TableLearner):
    """Regret-based traces-exploration CFR, for games that are too wide to traverse.

    It needs only a simulator. At each information set it expands the actions that it plays, and `k` others
    that a confidence bound picks. An option that is left at None follows from the game.

    Args:
        game: The game, or its spec.
        k: How many children to explore at each information set.
        selection: "support" keeps the actions that the strategy plays, and spends `k` on the others.
            "top_k" keeps only the `k` best, which is the published form, and stalls if `k` is small.
        traversal: "full" follows every move of chance and of the other seats, and "sampled" draws one.
            "auto" is full up to 2e7 nodes.
        bound: Ranks the children: "siblings" (the default for a full traversal), "age" (for a sampled one),
            "ucb" (with "top_k"), "random", or a function. That gets the arrays `value`, `tries`, `age`,
            `spread` and `noise` over many children, and the iteration `t`, as fields of one argument. It
            returns one number for each child.
        variant: The regret rule: any variant of CFR, "damped" or "quadratic". "damped" is DCFR+ in which a
            move that was out of the strategy comes back gently, and is the default for a full traversal.
            "quadratic" is CFR+ with a later-weighted average, and takes its place in a game without chance.
            The default is "linear" for a sampled traversal, and "cfr" with "top_k".
        policy: What the agent plays. "both" is its table where that has the information set, and its policy
            network elsewhere. "table" and "network" play only the one.
        exploration_network: Whether a network predicts the value of children that were never tried. By
            default it does, unless the game's tensor is only a hash.
        policy_network: Whether a network learns the average strategy, with the same default.
        round_length: The iterations in a round, at whose end the exploration network may be fitted. The
            default is 1, or 20 with "top_k".
        batch_size: Sampled traversals for each seat in an iteration.
        min_visits: Until an information set has had this many updates, the agent plays the policy network
            there instead of its table, and learns with the exploration network's values as a prior. The
            default is 0, or 30 in a game of over 1e9 nodes.
        policy_steps: Adam steps for the policy network, which is fitted when it is first needed.
        hidden: The widths of the networks' hidden layers.
        learning_rate: The exploration network's rate. The policy network's is three times this.
        device: Where torch keeps the networks.
        max_bytes: The size of table at which learning stops, with a warning.
        seed: Fixes every draw and the first weights.
        card_features: In a card game, also give the networks counts of ranks and suits, and which ranks
            pair with the board. By default they get these in hold'em.
        cache_bytes: The most memory for nodes that it has met, which spare it the simulator. This changes
            only the speed, and files do not keep it.

    Raises:
        RegretError: If the game cannot branch, or is too large for a full traversal that was asked for.

    Example:
        >>> import agents, evaluation
        >>> agent = agents.RETREAgent("kuhn", policy="table").learn(200)
        >>> evaluation.exploitability("kuhn", agent) < 0.01
        True
    """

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
        card_features: bool | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        game, self._seed = load_game(game), check_int("seed", seed, 0, 2**63 - 1)
        asked = {"exploration_network": exploration_network, "policy_network": policy_network}
        on = {
            name: game.has_features if flag is None else check_bool(name, flag)
            for name, flag in asked.items()
        }
        if any(on.values()):
            warn_if_featureless(game)
        network_config = NetworkConfig.checked(game, hidden, learning_rate, device, self._seed, card_features)
        steps = check_int("policy_steps", policy_steps, 1)
        self._explorer = ExplorationNetwork(game, network_config) if on["exploration_network"] else None
        self._imitator = PolicyNetwork(game, network_config, steps) if on["policy_network"] else None
        self.policy = policy
        self._options = check_options(
            game, k, selection, traversal, bound, variant, round_length, batch_size, min_visits
        )
        self._settings = network_config.settings | on | {"policy_steps": steps, "seed": self._seed}
        kind = RoundDictionary if self._options.top_k else Dictionary
        self._dictionary = kind(predictive=self._options.rule.predictive)
        self._table = self._dictionary.table
        self._tidy_at, self._iteration = _TIDY_BYTES, Iteration()
        self._node_cache = NodeCache(game, cache_bytes)
        super().__init__(game, self._table, max_bytes)

    @property
    def traversal(self) -> str:
        """Either "full" or "sampled"."""
        return self._options.traversal

    @property
    def variant(self) -> str:
        """The name of its regret rule."""
        return self._options.variant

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
        """What ranks the children. A file holds no code, so set your own function again after a load."""
        return self._options.bound

    @bound.setter
    @locked
    def bound(self, bound: str | Bound) -> None:
        self._options = self._options._replace(bound=check_bound(bound))

    @locked
    def network_policy(self) -> NetworkAgent:
        """The policy network as an agent of its own.

        Returns:
            A fixed policy, which saves to a small file.

        Raises:
            RegretError: If the policy network is off.
        """
        return self._require_imitator().agent(self._table)

    @locked
    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        if self.policy == "network":
            return self.network_policy().batch_probs(tensors, masks)
        rows = self._table.look_up(tensors, masks)
        if self.policy == "table" or self._imitator is None:
            return self._table.probs(rows, masks)
        known = np.flatnonzero(rows >= 0)
        rows[known[self._table["visits"][rows[known]] < self._options.min_visits]] = -1
        probs, rest = self._table.probs(rows, masks), np.flatnonzero(rows < 0)
        if len(rest):
            probs[rest] = self.network_policy().batch_probs(tensors[rest], masks[rest])
        return probs

    def _require_imitator(self) -> PolicyNetwork:
        if self._imitator is None:
            raise InputError("This agent's policy network is off. Make one with policy_network=True.")
        return self._imitator

    def _leans_on_network(self) -> bool:
        rare = self.policy == "both" and self._options.min_visits > 0
        return self._imitator is not None and (rare or self.policy == "network")

    @property
    def measure_every(self) -> int:  # type: ignore[override]
        """It is large where every measurement has to fit the policy network."""
        return _FIT_ITERATIONS if self._leans_on_network() else 1

    def measure_roughly(self) -> float | None:
        """The table's exploitability, which spares fitting the policy network for the little that it lacks.

        Returns:
            That figure, or None if the agent plays its network often, or never.
        """
        if self._imitator is None or self.policy == "table" or self._leans_on_network():
            return None
        table = copy.copy(self)
        table.policy = "table"
        return table.measure()

    @within_learn
    def step(self) -> int:
        options, explorer, t = self._options, self._explorer, self.iterations + 1
        if options.bound == _OWN_BOUND:
            raise InputError(
                "This agent used a bound of your own, which its file cannot hold. Set agent.bound."
            )
        if self._iteration.fresh:
            self._tidy()
            if options.sparse:
                self._table.compress(_OPEN_BYTES)
            stop_if_full(self)
        for stage in self._iteration.stages(self.game.num_players * (1 + self._averages_apart())):
            self._run_stage(stage, self.should_stop)
        if explorer is not None and t % options.round_length == 0:
            self._dictionary.end_round(explorer, t)
        return self._iteration.finish()

    def _averages_apart(self) -> bool:
        return self._options.traversal == "sampled" and updates.needs_averaging_pass(self.game)

    def _run_stage(self, stage: int, should_stop: Callable[[], bool]) -> None:
        seat, learning = divmod(stage, 2) if self._averages_apart() else (stage, 1)
        if self._imitator is not None:
            self._imitator.outdate()
        found = self._iteration.traverse(partial(self._traversal, seat, not learning), should_stop)
        self._update(found, self.iterations + 1, not learning)

    def _traversal(self, seat: int, averaging: bool) -> Traversal:
        game, options, t = self.game, self._options, self.iterations + 1
        # A stream of its own, apart from those of the seats' traversals and averaging passes.
        rng = traversal_streams(self._seed, t, seat + (2 + averaging) * game.num_players, 0)
        network = None if self._explorer is None or self._explorer.failed else self._explorer
        policy = (PublishedPolicy if options.top_k else SupportPolicy)(
            options, self._dictionary, network, t, rng, game
        )
        keep, roots = self._explorer is not None or self._imitator is not None, options.batch_size
        if averaging:
            return updates.averaging_pass(self._node_cache, seat, roots, policy, self._seed, t, keep=keep)
        streams = traversal_streams(self._seed, t, seat, game.num_players)
        return Traversal(
            self._node_cache,
            seat,
            roots,
            policy,
            options.scheme,
            streams,
            keep_observations=keep,
            advance=policy.advance,
        )

    def _update(self, found: Traversal, t: int, averaging: bool) -> None:
        options, sets, full = self._options, found.sets, found.scheme.full
        if averaging:
            weights = updates.own_visits(found)
        else:
            updates.add_regrets(self._table, found, options.rule, t, damped=options.damped)
            self._dictionary.update(found, t)
            # The published form is CFR on fixed traces, which averages the seat that it updates.
            averaged = (sets["seat"] == found.seat) == (full and options.top_k)
            weights = sets["reach" if full else "weight"] * (averaged & (not self._averages_apart()))
        updates.add_to_average(self._table, found, weights * float(t) ** options.rule.gamma)
        firsts = self._dictionary.stamp(sets, -1 if averaging else found.seat, weights, t)
        for network, first in zip((self._explorer, self._imitator), firsts, strict=True):
            if network is not None and first.any():
                network.sets.offer(sets["key"][first], *found.observations(first))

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
                kept[table.find(network.sets.keys)] = True
            table.keep(kept)
            self._tidy_at = max(_TIDY_BYTES, 2 * table.nbytes)

    def saved_options(self) -> dict[str, Any]:
        if type(self).__init__ is not RETREAgent.__init__:
            return super().saved_options()
        bound = _OWN_BOUND if callable(self.bound) else self.bound
        return self._settings | self._options.settings | {"bound": bound}

    def state_dict(self) -> dict[str, Any]:
        if self._iteration.paused:
            # A pass changes the picks as it goes, so it cannot start again after a load.
            self._run_stage(self._iteration.stage, lambda: False)
            self._iteration.stage += 1
        state: dict[str, Any] = self._table.pack() | (self._explorer.pack() if self._explorer else {})
        state |= self._imitator.pack(self._table) if self._imitator else {}
        state |= self._iteration.state_dict()
        state |= {"least_count": self._dictionary.least_count, "tidy_at": self._tidy_at}
        return state | {"policy": self.policy, "max_bytes": self.max_bytes}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._dictionary.least_count, self._tidy_at = float(state["least_count"]), int(state["tidy_at"])
        self.policy, self.max_bytes = state.get("policy", self.policy), state.get("max_bytes", self.max_bytes)
        self._iteration.load_state_dict(state)
        for part in (self._table, self._explorer, self._imitator):
            if part is not None:
                part.unpack(state)

    @classmethod
    def from_saved(cls, game: Any, options: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        own_bound = options.get("bound") == _OWN_BOUND
        options = {**options, "bound": None} if own_bound else options
        agent = super().from_saved(game, options, state)
        if own_bound:
            agent._options = agent._options._replace(bound=_OWN_BOUND)
        return agent
