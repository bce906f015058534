"""From a state and an action to their places in the sequence form."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.sequence_form.tree import Tree
from regret_envs.util.jit import Array
from regret_envs.util.keys import observation_keys


class SequenceLookup:
    """Where recall is imperfect, information sets that look the same all count as the first of them."""

    def __init__(self, tree: Tree) -> None:
        self._game, self._index = tree.game, tree.index
        self._infoset_of_slot = np.unique(tree.index.find(tree.keys), return_index=True)[1]
        self._sequences = tree.sequences_at(np.arange(len(tree.keys)))[1]
        self._cells = self._cell(tree.owner[self._sequences], tree.action[self._sequences])

    def infosets(self, states: Array, seats: Array) -> Array:
        """The information set of each state, in which `seats` are to move."""
        keys = observation_keys(self._game.observe(states, seats), self._game.legal_mask(states))
        found: Array = self._infoset_of_slot[self._index.find(keys)]
        return found

    def sequences(self, infosets: Array, actions: Array) -> Array:
        """The sequence that ends with each legal action at its information set."""
        found: Array = self._sequences[np.searchsorted(self._cells, self._cell(infosets, actions))]
        return found

    def _cell(self, infosets: Array, actions: Array) -> Array:
        cells: Array = infosets.astype(np.int64) * self._game.num_actions + actions
        return cells
