"""The nodes that traversals have met, in flat arrays, so that meeting one again needs no simulator."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from agents.core.learner import Learner, locked
from regret_envs.errors import check_int
from regret_envs.game import Game
from regret_envs.games.state_keys import key_maker
from regret_envs.util.jit import Array

DEFAULT_CACHE_BYTES = 256 << 20

#: What a state that is a Python object is taken to cost.
_OBJECT_BYTES = 500

_ENDINGS = 1 << 12

#: A node. Its children are the links `first` to `first + count`, one for each legal action or possible
#: outcome. At a chance node their probabilities begin at `odds`.
NODE = np.dtype(
    [
        ("key", np.uint64),  # of the mover's information set
        ("player", np.int32),
        ("first", np.int32),
        ("count", np.int32),
        ("odds", np.int32),
        ("state", np.int32),  # its place among the states; an ending has none
        ("paid", np.int32),  # whether the move into it has any reward
    ],
    align=True,
)

#: The entries of `Nodes.used`. The nodes before `FETCHED` have had all their children asked for.
NODES, LINKS, ODDS, STATES, FETCHED = range(5)


class Nodes(NamedTuple):
    """The cache as kernels take it. Link 0 leads to the root."""

    nodes: Array
    rewards: Array  #: float64[nodes, seats], of the move into each
    children: Array  #: int32[links]: a node, or -1 if it is not cached
    actions: Array  #: int32[links]
    odds: Array
    used: Array  #: int64[5]: how many nodes, links, probabilities and states there are
    #: int32: by a hash of their rewards, some endings, or -1. Links to equal endings share one node.
    endings: Array


class NodeCache:
    """It only ever saves time: a traversal gives the same digits whatever is in it. A copy starts empty.

    Args:
        game: The rules.
        max_bytes: Once it is this large it takes no more nodes. Those met first, near the root, stay.
    """

    def __init__(self, game: Game, max_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self.game = game
        #: The keys of new nodes' information sets, from their states, seats and masks.
        self.keys_of = key_maker(game)
        #: Whether a paused traversal refers to its nodes.
        self.in_use = False
        #: The last traversal's arrays, which the next one reuses, since new memory is slow to touch.
        self.workspace: Any = None
        self.clear()
        self.set_limit(max_bytes)

    def set_limit(self, max_bytes: int) -> None:
        """Change `max_bytes`. If it is over that, it starts again, unless a paused traversal needs it."""
        self.max_bytes = check_int("cache_bytes", max_bytes, 0, 16 << 30)
        if self.nbytes > self.max_bytes and not self.in_use:
            self.clear()

    def clear(self) -> None:
        """Forget every node."""
        links, used = np.full(1, -1, np.int32), np.array([0, 1, 0, 0, 0], np.int64)
        rewards, endings = np.zeros((0, self.game.num_players)), np.full(_ENDINGS, -1, np.int32)
        self.arrays = Nodes(np.zeros(0, NODE), rewards, links, 0 * links, np.zeros(0), used, endings)
        self.states = self.game.initial_batch(1)[:0] if self.game.branchable else np.zeros(0, object)
        width = int(np.prod(self.states.shape[1:])) * (_OBJECT_BYTES if self.states.dtype == object else 4)
        self._costs = (NODE.itemsize + 8 * self.game.num_players, 8, 8, width)

    @property
    def nbytes(self) -> int:
        return int(self.arrays.used[:FETCHED] @ self._costs)

    def make_room(self, wanted: Array) -> bool:
        """Whether this many more nodes, links, probabilities and states fit.

        If so, the arrays now hold them.
        """
        nodes, links, odds, states = total = (self.arrays.used[:FETCHED] + wanted).tolist()
        if sum(map(operator.mul, self._costs, total)) > self.max_bytes or max(total) >= 2**31:
            return False
        sizes, arrays = (nodes, nodes, links, links, odds, states), (*self.arrays[:5], self.states)
        if any(map(operator.gt, sizes, map(len, arrays))):
            *grown, self.states = map(with_room, arrays, sizes)
            self.arrays = Nodes._make([*grown, *self.arrays[5:]])
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return super().__reduce_ex__(protocol) if self.in_use else (NodeCache, (self.game, self.max_bytes))


class CachingLearner(Learner):
    """A learner that traverses with a `NodeCache`."""

    _node_cache: NodeCache

    @property
    def cache_bytes(self) -> int:
        """The most memory for nodes that it has met. It may be changed at any time, and after a load."""
        return self._node_cache.max_bytes

    @cache_bytes.setter
    @locked
    def cache_bytes(self, limit: int) -> None:
        self._node_cache.set_limit(limit)


def with_room(array: Array, size: int) -> Array:
    """The array, or if it is too short a longer copy, whose new rows are undefined."""
    if size <= len(array):
        return array
    # Rows that are never touched take no memory, unless they are for objects.
    longer = np.empty((size * (2 if array.dtype == object else 4), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
