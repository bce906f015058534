"""From a state and an action to their places in the sequence form."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.tree import Tree
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import observation_keys


class SequenceLookup:
    """Where recall is imperfect, information sets that look the same all count as the first of them."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._firsts = tree, None
        if tree.imperfect_recall_at is not None:
            self._firsts = np.unique(tree.index.find(tree.keys), return_index=True)[1]

    def infosets(self, states: Array, seats: Array) -> Array:
        """The information set of each state, in which `seats` are to move."""
        game = self._tree.game
        slots = self._tree.index.find(observation_keys(game.observe(states, seats), game.legal_mask(states)))
        return slots if self._firsts is None else self._firsts[slots]

    def sequences(self, infosets: Array, actions: Array) -> Array:
        """The sequence that ends with each legal action at its information set."""
        found, tree = np.empty(len(actions), np.int64), self._tree
        _find_sequences(
            tree.treeplex.groups.view(np.int64),
            tree.action,
            tree.groups_of(infosets),
            infosets,
            actions,
            found,
        )
        return found


@kernel
def _find_sequences(
    groups: Array, action_of: Array, places: Array, infosets: Array, actions: Array, found: Array
) -> None:
    for i in range(len(found)):
        first_set, width, high, first = groups[places[i]]
        low, first = 0, first + infosets[i] - first_set
        while low < high - 1:
            middle = (low + high) // 2
            low, high = (middle, high) if action_of[first + middle * width] <= actions[i] else (low, middle)
        found[i] = first + low * width
