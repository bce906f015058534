"""Action translation in any game: an action that the small game lacks is taken for the nearest in number."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from regret_envs.abstraction.actions import ChosenActions
from regret_envs.abstraction.building import MOST_NODES
from regret_envs.engines.sequence_form.size import estimate_size
from regret_envs.engines.walk import walk
from regret_envs.game import CHANCE
from regret_envs.policy import Policy, as_strategy, ask, ask_observed
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, first_of_new, observation_keys


class ActionTranslator:
    """Plays the real game with a policy for one whose actions a user's function chose."""

    def __init__(self, small: ChosenActions, policy: Policy) -> None:
        self._small, self._policy = small, policy

    def probs(self, tensors: Array, masks: Array) -> Array:
        """The probabilities for a batch of real observations. They are uniform where nothing corresponds."""
        small, keys = self._small, observation_keys(tensors, masks)
        narrowed, probs = small.narrow(tensors, masks), np.zeros(masks.shape)
        known = small.answers.index.find(keys) >= 0
        if known.any():
            probs[known] = ask_observed(small, self._policy, tensors[known], narrowed[known], None)
        if not known.all():
            index, shadows = self._shadows
            found = index.find(keys)
            if len(rows := np.flatnonzero(~known & (found >= 0))):
                probs[rows] = ask(small, self._policy, shadows[found[rows]]) * masks[rows]
        return as_strategy(probs, masks)

    @cached_property
    def _shadows(self) -> tuple[KeyIndex, Array]:
        """For the real information sets, a state of the small game that was played alongside."""
        small, real, index = self._small, self._small.inner, KeyIndex()
        start = small.initial_batch(1)
        found = DynamicArray(start.dtype, *start.shape[1:])
        for nodes in walk(real) if estimate_size(real, stop_above=1e9).nodes <= 4 * MOST_NODES else ():
            shadows, alive = start, np.ones(1, np.bool_)
            if nodes.edges is not None:
                shadows, alive = (column.take(nodes.edges.rows, axis=0) for column in nodes.parent_data)
                alive[alive] = self._follow(shadows, np.flatnonzero(alive), nodes.edges.actions[alive])
            alive &= small.player(shadows) == nodes.players
            nodes.data = shadows, alive
            if len(rows := np.flatnonzero(alive & (nodes.players >= 0))):
                states, known = nodes.states[rows], len(index)
                slots = index.add(
                    observation_keys(real.observe(states, nodes.players[rows]), real.legal_mask(states))
                )
                found.extend(shadows[rows[first_of_new(slots, known, len(index))]])
        return index, found.array

    def _follow(self, shadows: Array, rows: Array, actions: Array) -> Array:
        """Make the nearest move in some of the small game's states. Returns in which that was possible."""
        small, states, possible = self._small, shadows[rows], np.ones(len(rows), np.bool_)
        if (dealing := small.player(states) == CHANCE).any():
            possible[dealing] = (
                small.chance_probs(states[dealing])[np.arange(dealing.sum()), actions[dealing]] > 0
            )
        if not dealing.all():
            distances = np.abs(np.arange(small.num_actions) - actions[~dealing, None])
            actions[~dealing] = np.where(small.legal_mask(states[~dealing]), distances, np.inf).argmin(axis=1)
        if possible.any():
            small.apply(moved := states[possible], actions[possible])
            shadows[rows[possible]] = moved
        return possible
