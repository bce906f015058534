"""Reads Gambit's extensive form: a header, then one entry for each node, in prefix order."""

from __future__ import annotations

import math
import os
import warnings
from decimal import Decimal

from regret_envs.game import CHANCE, MAX_ACTIONS
from regret_envs.games.extensive import ExtensiveGame, TreeBuilder
from regret_envs.games.tables import MAX_PAYOFFS
from regret_envs.loading.formats.tokens import Tokens
from regret_envs.util.files import PathLike

MAX_NODES = 10_000_000
MAX_DEPTH = 250_000
MAX_PLAYERS = 100
MAX_CHANCE_OUTCOMES = 100_000

#: However few their digits, probabilities that miss 1 by more than this were not just rounded.
_MAX_ROUNDING = 0.025


def read_efg(path: PathLike) -> ExtensiveGame:
    """The game in an .efg file."""
    return _Reader(Tokens(path)).read()


class _Reader:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._tree = TreeBuilder(tokens.header("EFG", "2", MAX_PLAYERS))
        self._players = len(self._tree.player_names)
        #: By the file's numbers: each player's sets, with chance's last, and the outcomes.
        self._sets: list[dict[int, int]] = [{} for _ in range(self._players + 1)]
        self._outcomes: dict[int, tuple[float, ...]] = {}
        self._rounded: dict[int, int] = {}

    def read(self) -> ExtensiveGame:
        tokens, tree = self._tokens, self._tree
        limit = min(MAX_NODES, MAX_PAYOFFS // self._players)
        tokens.comment()
        while not tree.complete:
            kind = tokens.word.lower()
            if kind not in ("c", "p", "t"):
                tokens.unexpected("a node (c, p or t)")
            tokens.advance()
            tokens.string("the node's name")
            infoset = -1 if kind == "t" else self._infoset(CHANCE if kind == "c" else self._seat())
            tree.add_node(infoset, self._outcome())
            # Children are counted as they are promised, so a few lines cannot claim much memory.
            if len(tree.children) >= limit:
                tokens.too_large("nodes", limit)
            if tree.depth > MAX_DEPTH:
                tokens.too_large("moves on one path", MAX_DEPTH)
        tokens.end("the last node of the tree")
        if self._rounded:
            line, others = tokens.where(min(self._rounded.values())), len(self._rounded) - 1
            warnings.warn(
                f"{os.fspath(tokens.path)}, line {line}: the chance probabilities look rounded, so they were "
                f"renormalised to sum to 1{f', as were those of {others:,} more sets' if others else ''}.",
                stacklevel=6,
            )
        return ExtensiveGame(tree)

    def _seat(self) -> int:
        place, player = self._tokens.place, self._tokens.whole("the player")
        if not 1 <= player <= self._players:
            self._tokens.fail(f"unknown player {player}. The header has players 1 to {self._players}.", place)
        return player - 1

    def _infoset(self, seat: int) -> int:
        tokens, tree = self._tokens, self._tree
        place, number = tokens.place, tokens.whole("the information set")
        name = tokens.string("the set's name") if tokens.at_string else ""
        known = self._sets[seat].get(number)
        if tokens.word != "{":
            if known is None:
                tokens.unexpected(f"'{{' and the actions of {_label(seat, number)}, which is new")
            return known
        probs: list[float] = []
        if seat == CHANCE:
            moves, probs = self._chance_moves(number)
        else:
            moves = tokens.strings("an action's name", "actions", MAX_ACTIONS)
        if known is None:
            self._sets[seat][number] = known = tree.add_set(seat, number, name, moves, probs)
        elif len(moves) != tree.size_of(known):
            cause = (
                f"{_label(seat, number)} has {len(moves)} actions here, and had {tree.size_of(known)} before."
            )
            tokens.fail(cause, place)
        elif _reordered(moves, tree.move_names[tree.set_start[known] : tree.set_start[known + 1]]):
            tokens.fail(
                f"{_label(seat, number)} had its actions in another order before. Keep one order.", place
            )
        elif any(abs(prob - tree.probs[tree.set_start[known] + i]) > 1e-9 for i, prob in enumerate(probs)):
            tokens.fail(
                f"{_label(seat, number)} had other probabilities before. Give it a new number.", place
            )
        return known

    def _chance_moves(self, number: int) -> tuple[list[str], list[float]]:
        tokens = self._tokens
        place, moves, words, probs = tokens.place, [], [], list[float]()
        tokens.advance()
        while tokens.word != "}" or not probs:
            if len(probs) == MAX_CHANCE_OUTCOMES:
                tokens.too_large("outcomes of one chance move", MAX_CHANCE_OUTCOMES)
            moves.append(tokens.string("an action's name"))
            words.append(tokens.word)
            probs.append(tokens.number("a probability"))
        tokens.advance()
        total = math.fsum(probs)
        if min(probs) < 0:
            tokens.fail(f"a probability is negative: {min(probs):g}.", place)
        if abs(total - 1) <= 1e-14:
            return moves, probs
        # Rounding moves each number by less than a unit of the last place.
        last_place = min((int(Decimal(w).as_tuple().exponent) for w in words if "/" not in w), default=0)
        if abs(total - 1) >= min(
            _MAX_ROUNDING, max(1e-5, len(probs) * 10.0**last_place if last_place < 0 else 0)
        ):
            tokens.fail(f"the probabilities sum to {total:.12g}, and must sum to 1.", place)
        self._rounded.setdefault(number, place)
        return moves, [prob / total for prob in probs]

    def _outcome(self) -> tuple[float, ...] | None:
        tokens = self._tokens
        place, number = tokens.place, tokens.whole("the outcome")
        if tokens.at_string:
            tokens.advance()
        known = self._outcomes.get(number)
        if tokens.word != "{":
            if number and known is None:
                tokens.unexpected(f"'{{' and the payoffs of outcome {number}, which is new")
            return known
        tokens.advance()
        payoffs = tokens.payoffs(self._players)
        if not number and any(payoffs):
            tokens.fail("outcome 0 means that nothing is paid. Give these payoffs another number.", place)
        if self._outcomes.setdefault(number, payoffs) != payoffs:
            tokens.fail(f"outcome {number} had other payoffs before. Give these a new number.", place)
        return payoffs


def _reordered(moves: list[str], before: list[str]) -> bool:
    """Whether a name has moved to another position. Unnamed moves were given their positions as names."""
    if moves == before:
        return False
    if before == list(map(str, range(len(before)))):
        return sorted(moves) == sorted(before)
    known = set(before)
    return any(name != old and name in known for name, old in zip(moves, before, strict=True))


def _label(seat: int, number: int) -> str:
    return f"set {number} of {'chance' if seat == CHANCE else f'player {seat + 1}'}"
