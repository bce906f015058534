"""The rules about what a seat knows.

A game says twice what a seat knows, as text and as a tensor. Where the two tell apart different states, one
of them shows something hidden or leaves out something seen.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from regret_envs.conformance.levels import Level, checked, traced
from regret_envs.game import CHANCE, Game
from regret_envs.history import Node, fail
from regret_envs.util.keys import observation_keys

_RECALL = "a seat remembers all that it saw and did, unless perfect_recall is False"


class Knowledge:
    """Compares each level of a walk with all that came before."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._seen: dict[tuple[str, int, Hashable], tuple[Hashable, Node]] = {}
        #: For each state of the last level: each seat's text, and its last information set and action.
        self._texts: list[list[str]] = []
        self._last_moves: list[tuple[Any, ...]] = []
        self._last: Level | None = None
        #: The table key of each information set, and a history that leads to it.
        self.infosets: dict[int, Node] = {}
        self.forgets = False

    def check(self, level: Level) -> None:
        game, seats = self._game, range(self._game.num_players)
        if level.nodes[0].depth == 0:
            self._last = None
        self._check_parents_unchanged()
        texts = [[game.information_state(state, seat) for seat in seats] for state in level.states]
        last_moves = [self._moves_to(node, row) for node, row in zip(level.nodes, level.parents, strict=True)]
        for seat in seats:
            self._check_seat(level, seat, [text[seat] for text in texts], [m[seat] for m in last_moves])
        if game.simultaneous:
            self._check_rounds(level)
        self._texts, self._last_moves, self._last = texts, last_moves, level

    def _moves_to(self, node: Node, parent: int) -> tuple[Any, ...]:
        if self._last is None:
            return (None,) * self._game.num_players
        moves, seat = self._last_moves[parent], node.mover
        if seat < 0:
            return moves
        return (*moves[:seat], (self._texts[parent][seat], node.action), *moves[seat + 1 :])

    def _conflict(self, table: str, seat: int, key: Hashable, value: Hashable, node: Node) -> Node | None:
        """An earlier history that had the same key and another value."""
        first, where = self._seen.setdefault((table, seat, key), (value, node))
        return None if first == value else where

    def _check_seat(self, level: Level, seat: int, texts: list[str], last_moves: list[Any]) -> None:
        game, size, who = self._game, len(texts), f"player_{seat}"
        tensors = traced(game, level.nodes, game.observe, level.states, np.full(size, seat, np.int32))
        tensors = np.ascontiguousarray(
            checked(game, "observe", tensors, np.float32, size, game.observation_size)
        )
        low, high = game.observation_range
        inside = np.isfinite(tensors) & (tensors >= np.float32(low)) & (tensors <= np.float32(high))
        rule = f"observations are within observation_range, {low:g} to {high:g}"
        level.require(
            game, rule, inside.all(axis=1), lambda row: f"{who} sees {tensors[row][~inside[row]][0]}"
        )
        views = observation_keys(tensors, np.zeros((size, 0), np.int8)).tolist()
        keys = observation_keys(tensors, level.masks).tolist()
        for row, (node, text, view) in enumerate(zip(level.nodes, texts, views, strict=True)):
            if other := self._conflict("tensor", seat, text, view, node):
                detail = f"{who} knows {text!r}, as after {other}, but its tensor differs"
                fail(game, "nothing hidden shows in an observation", node, detail)
            if level.players[row] != seat:
                continue
            if other := self._conflict("seat", 0, view, seat, node):
                fail(
                    game, "a tensor holds the seat", node, f"{who} sees what another seat sees after {other}"
                )
            if other := self._conflict("text", seat, view, text, node):
                detail = f"{who} has the same tensor as after {other}, but only here does it know {text!r}"
                fail(game, "a tensor holds all that the text does", node, detail)
            if other := self._conflict("mask", seat, text, keys[row], node):
                legal = np.flatnonzero(level.masks[row]).tolist()
                detail = f"{who} knows {text!r}, as after {other}, but only here are its actions {legal}"
                fail(game, "one information set has one set of legal actions", node, detail)
            if other := self._conflict("recall", seat, text, last_moves[row], node):
                self.forgets = True
                if game.perfect_recall:
                    detail = f"{who} knows only {text!r}, as after {other}, where it saw or did otherwise"
                    fail(game, _RECALL, node, detail)
            if game.num_hands:
                self._check_hands(node, seat, view)
            self.infosets.setdefault(keys[row], node)

    def _check_hands(self, node: Node, seat: int, view: int) -> None:
        moves = node.moves()
        deal = moves[: self._game.num_players]
        hands = [hand for mover, hand in deal if mover == CHANCE and hand < self._game.num_hands]
        if len(hands) < self._game.num_players:
            rule = f"with num_hands, chance first deals each seat a hand from 0 to {self._game.num_hands - 1}"
            fail(self._game, rule, node, "it has not")
        known = (*moves[seat : seat + 1], *moves[self._game.num_players :])
        if other := self._conflict("hand", seat, known, view, node) or self._conflict(
            "moves", seat, view, known, node
        ):
            rule = "with num_hands, a seat sees its own hand and every later move, and no more"
            fail(self._game, rule, node, f"compare what player_{seat} sees after {other}")

    def _check_rounds(self, level: Level) -> None:
        game, last = self._game, self._last
        for row, (node, player) in enumerate(zip(level.nodes, level.players.tolist(), strict=True)):
            waiting = 0 <= node.mover < game.num_players - 1
            if (player != node.mover + 1) if waiting else (player > 0):
                fail(game, "in a simultaneous game every seat moves in turn", node, f"the player is {player}")
            if waiting and last is not None:
                rule, start = "a simultaneous move is unseen until the round ends", node.moves()[:-player]
                if (level.returns[row] != last.returns[level.parents[row]]).any():
                    fail(game, rule, node, "a reward is paid")
                text = game.information_state(level.states[row], player)
                if other := self._conflict("round", player, hash(tuple(start)), text, node):
                    fail(game, rule, node, f"player_{player} knows {text!r}, unlike after {other}")

    def _check_parents_unchanged(self) -> None:
        game, last = self._game, self._last
        if last is not None and game.branchable and last.states.dtype == object:
            for node, state, texts in zip(last.nodes, last.states, self._texts, strict=True):
                if [game.information_state(state, seat) for seat in range(game.num_players)] != texts:
                    fail(game, "a state never changes", node, "making a move changed the state before it")
