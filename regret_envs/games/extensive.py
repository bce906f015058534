"""A game that is given as an explicit tree, as in a Gambit file. Payoffs come at the end."""

from __future__ import annotations

import hashlib
import json
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regret_envs.game import CHANCE, TERMINAL, built_in
from regret_envs.games.base import KernelGame, Kernels
from regret_envs.games.matrix import constant_sum
from regret_envs.util.jit import Array, kernel
from regret_envs.util.keys import mix
from regret_envs.util.labels import distinct, portable_moves

# A row: the player; the node; each seat's last move, or -1. Moves are numbered across all sets.
NODE, LAST = 1, 2

_CODE_BITS = 64


class Rules(NamedTuple):
    """Nodes are in prefix order, and sets, chance's included, in order of first use."""

    node_set: Array  #: -1 for a leaf
    node_start: Array  #: where a node's children start, or a leaf's row of payoffs
    children: Array
    set_player: Array
    set_start: Array  #: each set's first move, and then the total
    probs: Array  #: for each move; zero for a seat's
    payoffs: Array  #: [leaves, seats]


@kernel
def _legal(rows: Array, rules: Rules, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i, 0] >= 0:
            infoset = rules.node_set[rows[i, NODE]]
            for action in range(rules.set_start[infoset + 1] - rules.set_start[infoset]):
                out[i, action] = 1


@kernel
def _chance(rows: Array, rules: Rules, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i, 0] == CHANCE:
            infoset = rules.node_set[rows[i, NODE]]
            for move in range(rules.set_start[infoset], rules.set_start[infoset + 1]):
                out[i, move - rules.set_start[infoset]] = rules.probs[move]


@kernel
def _apply(rows: Array, actions: Array, rules: Rules, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i, 0] >= 0:
            rows[i, LAST + rows[i, 0]] = rules.set_start[rules.node_set[rows[i, NODE]]] + actions[i]
        node = rules.children[rules.node_start[rows[i, NODE]] + actions[i]]
        rows[i, NODE] = node
        rows[i, 0] = TERMINAL if rules.node_set[node] < 0 else rules.set_player[rules.node_set[node]]
        if rows[i, 0] == TERMINAL:
            for seat in range(out.shape[1]):
                out[i, seat] = rules.payoffs[rules.node_start[node], seat]


@kernel
def _observe(rows: Array, seats: Array, rules: Rules, out: Array) -> None:
    players = rules.payoffs.shape[1]
    for i in range(len(rows)):
        seat = seats[i]
        out[i, seat] = 1
        # A tree says what a seat knows only where it moves. In between, it knows its own last move.
        code = mix(2 * rules.node_set[rows[i, NODE]] if rows[i, 0] == seat else 2 * rows[i, LAST + seat] + 3)
        for bit in range(_CODE_BITS):
            out[i, players + bit] = (code >> np.uint64(bit)) & np.uint64(1)


class TreeBuilder:
    """Takes nodes in prefix order. It uses no recursion, and keeps few objects, so its time is linear."""

    def __init__(self, player_names: Sequence[str]) -> None:
        self.player_names = tuple(player_names)
        self.set_player, self.set_start, self.probs = array("i"), array("i", [0]), array("d")
        #: Each set's number among its player's, and its name; each move's name.
        self.set_numbers: list[int] = []
        self.set_names: list[str] = []
        self.move_names: list[str] = []
        self.node_set, self.node_start, self.children = array("i"), array("i"), array("i")
        self.payoffs = array("d")
        self.perfect_recall = True
        self._move_before: dict[int, int] = {}
        #: For each open node: it, its next action, the payoffs so far, and each seat's last move.
        self._open: list[tuple[int, int, Sequence[float], tuple[int, ...]]] = []
        self.depth = 0
        self._depths = array("i")

    @property
    def complete(self) -> bool:
        return bool(self.node_set) and not self._open

    def add_set(
        self, player: int, number: int, name: str, moves: Sequence[str], probs: Sequence[float] = ()
    ) -> int:
        self.set_player.append(player)
        self.set_numbers.append(number)
        self.set_names.append(name)
        self.move_names += [move or str(action) for action, move in enumerate(moves)]
        self.set_start.append(len(self.move_names))
        self.probs.extend(probs or [0.0] * len(moves))
        return len(self.set_player) - 1

    def size_of(self, infoset: int) -> int:
        return self.set_start[infoset + 1] - self.set_start[infoset]

    def add_node(self, infoset: int, payoffs: Sequence[float] | None) -> None:
        """A node of a set, or with -1 a leaf. Payoffs add up along the path."""
        if infoset < 0 and not self.node_set:
            # Only a move can pay, so a tree that is one leaf gets one.
            self.add_node(self.add_set(CHANCE, 1, "", [""], [1.0]), None)
        node, seats = len(self.node_set), len(self.player_names)
        sums, last_moves = self._descend(node) if node else ((0.0,) * seats, (-1,) * seats)
        if payoffs is not None:
            sums = tuple([before + more for before, more in zip(sums, payoffs, strict=True)])
        self.node_set.append(infoset)
        if infoset < 0:
            self.node_start.append(len(self.payoffs) // seats)
            self.payoffs.extend(sums)
            return
        if (seat := self.set_player[infoset]) >= 0:
            self.perfect_recall &= self._move_before.setdefault(infoset, last_moves[seat]) == last_moves[seat]
        self.node_start.append(len(self.children))
        self.children.extend([0] * self.size_of(infoset))
        self._open.append((node, 0, sums, last_moves))
        self._depths.append(self.depth)

    def _descend(self, node: int) -> tuple[Sequence[float], tuple[int, ...]]:
        parent, action, sums, last_moves = self._open.pop()
        infoset, self.depth = self.node_set[parent], self._depths[-1] + 1
        self.children[self.node_start[parent] + action] = node
        if action + 1 < self.size_of(infoset):
            self._open.append((parent, action + 1, sums, last_moves))
        else:
            self._depths.pop()
        if (seat := self.set_player[infoset]) >= 0:
            last_moves = (*last_moves[:seat], self.set_start[infoset] + action, *last_moves[seat + 1 :])
        return sums, last_moves


@built_in
class ExtensiveGame(KernelGame):
    """An action is a position in its set's list of moves."""

    name = "tree"
    has_features = False
    kernels = Kernels(_legal, _chance, _apply, _observe)
    rules: Rules

    def __init__(self, tree: TreeBuilder) -> None:
        self.player_names, self.move_names = tree.player_names, tree.move_names
        self.set_numbers, self.set_names = tree.set_numbers, tree.set_names
        self.num_players, self.perfect_recall = len(tree.player_names), tree.perfect_recall
        columns = (tree.node_set, tree.node_start, tree.children, tree.set_player, tree.set_start, tree.probs)
        payoffs = np.array(tree.payoffs).reshape(-1, self.num_players) + 0.0
        self.rules = rules = Rules._make([*map(np.array, columns), payoffs])
        sizes, by_chance = np.diff(rules.set_start), rules.set_player == CHANCE
        self.action_names = tuple(str(action) for action in range(sizes[~by_chance].max(initial=1)))
        self.num_chance_outcomes = int(sizes[by_chance].max(initial=0))
        self.observation_size = self.num_players + _CODE_BITS
        self.payoff_range = (float(payoffs.min()), float(payoffs.max()))
        self.payoff_sum = constant_sum(payoffs.sum(axis=1), float(np.abs(payoffs).max()))
        self.start = np.array([rules.set_player[rules.node_set[0]], 0] + [-1] * self.num_players, np.int32)
        digest = hashlib.sha256(json.dumps([self.num_players, *self.labels()]).encode())
        for column in (rules.node_set, rules.set_player, rules.set_start, rules.probs.round(12), payoffs):
            digest.update(column.astype("<f8").tobytes())
        self.fingerprint = f"tree-v{self.version}:{digest.hexdigest()[:32]}"

    def _prove_identity(self) -> str | None:
        identity, probs = super()._prove_identity(), self.rules.probs
        # The fingerprint rounds probabilities to 12 places, which is too coarse for tiny ones.
        if identity and ((probs > 0) & (probs < 1e-6)).any():
            return f"{identity}#{hashlib.sha256(probs.astype('<f8').tobytes()).hexdigest()[:32]}"
        return identity

    def labels(self) -> tuple[list[str], list[str]]:
        """The names of the sets and of the moves, as a Gambit file may have them."""
        return distinct(self.set_names, self.rules.set_player.tolist()), portable_moves(self.move_names)

    def action_name(self, state: Any, action: int) -> str:
        return self.move_names[int(self.rules.set_start[self.rules.node_set[state[NODE]]]) + action]

    def _observation_parts(self) -> dict[str, int]:
        return {"seat": self.num_players, "hash": _CODE_BITS}

    def chance_outcome_name(self, state: Any, outcome: int) -> str:
        return self.action_name(state, outcome)

    def information_state(self, state: Any, seat: int) -> str:
        if state[0] == seat:
            return self._describe(self.rules.node_set[state[NODE]])
        if (move := int(state[LAST + seat])) < 0:
            return "no moves yet"
        infoset = int(np.searchsorted(self.rules.set_start, move, side="right")) - 1
        action = move - self.rules.set_start[infoset]
        return f"played {action} ({self.move_names[move]}) at {self._describe(infoset)}"

    def _describe(self, infoset: int) -> str:
        name = self.set_names[infoset]
        return f"set {self.set_numbers[infoset]}{f': {name}' if name else ''}"
