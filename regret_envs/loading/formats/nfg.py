"""Reads Gambit's strategic form: a list of payoffs or of outcomes, with the first player's move fastest."""

from __future__ import annotations

import math
from array import array

import numpy as np

from regret_envs.game import MAX_ACTIONS
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.tables import MAX_PAYOFFS, MAX_PLAYERS
from regret_envs.loading.formats.tokens import Tokens
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array


def read_nfg(path: PathLike, *, rounds: int = 1, memory: int | None = None) -> MatrixGame:
    """The game in an .nfg file, played for `rounds`, of which an observation shows `memory`."""
    tokens = Tokens(path)
    players = len(tokens.header("NFG", "1", MAX_PLAYERS))
    names = _strategies(tokens, players)
    cells = math.prod(map(len, names))
    tokens.comment()
    payoffs = (
        _outcome_body(tokens, players, cells) if tokens.word == "{" else _payoff_body(tokens, players * cells)
    )
    return MatrixGame(payoffs.reshape(*map(len, reversed(names)), players).T, names, rounds, memory)


def _strategies(tokens: Tokens, players: int) -> list[list[str]]:
    """Each player's list of names, or only how many there are."""
    names: list[list[str]] = []
    tokens.skip("{", "'{' and each player's strategies")
    for player in range(1, players + 1):
        if tokens.word == "{":
            own = tokens.strings("a strategy's name", "strategies", MAX_ACTIONS)
        else:
            place, count = tokens.place, tokens.whole(f"the strategies of player {player}: a list or")
            if count > MAX_ACTIONS:
                tokens.too_large("strategies", MAX_ACTIONS)
            if not count:
                tokens.fail(f"player {player} has no strategies.", place)
            own = [""] * count
        if math.prod(map(len, names)) * len(own) * players > MAX_PAYOFFS:
            tokens.too_large("payoffs", MAX_PAYOFFS)
        names.append([name or str(move) for move, name in enumerate(own)])
    tokens.skip("}", f"'}}' after the strategies of all {players} players")
    return names


def _payoff_body(tokens: Tokens, count: int) -> Array:
    start, wanted = tokens.place, f"one of the {count:,} payoffs"
    payoffs = array("d", (tokens.number(wanted) for _ in range(count)))
    tokens.end(f"the last of the {count:,} payoffs", start)
    return np.array(payoffs)


def _outcome_body(tokens: Tokens, players: int, cells: int) -> Array:
    outcomes, chosen = array("d", [0.0] * players), array("q")
    tokens.advance()
    while tokens.word != "}":
        tokens.skip("{", "'{' and an outcome, or '}'")
        tokens.string("the outcome's name")
        outcomes.extend(tokens.payoffs(players))
    tokens.advance()
    count, wanted = len(outcomes) // players - 1, f"the outcome of one of the {cells:,} cells"
    for _ in range(cells):
        place, outcome = tokens.place, tokens.whole(wanted)
        if outcome > count:
            tokens.fail(f"unknown outcome {outcome}. The file lists {count}, and 0 means none.", place)
        chosen.append(outcome)
    tokens.end(f"the last of the {cells:,} cells")
    return np.array(outcomes).reshape(-1, players).take(np.array(chosen), axis=0)
