"""Lines of play by the names of their moves, such as "check, bet"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from regret_envs.capability import capability
from regret_envs.errors import InputError, InputTypeError, suggest
from regret_envs.game import CHANCE, Game
from regret_envs.util.jit import Array

#: The most legal moves that a message lists.
_LISTED = 30


def split_line(line: str | Sequence[str]) -> list[str]:
    """The moves of a line, from a list of them, or from text with commas or slashes between them."""
    if isinstance(line, str):
        return [" ".join(word.split()) for word in re.split(r"[,/]", line) if word.strip()]
    if not (isinstance(line, list | tuple) and all(isinstance(word, str) for word in line)):
        raise InputTypeError(f"A line is text such as 'check, bet', or a list of such moves, not {line!r}.")
    return list(line)


def legal_moves(game: Game, batch: Array) -> dict[str, int]:
    """The legal actions of a batch of one, by their names in lower case."""
    return {game.action_name(batch[0], a).lower(): a for a in game.legal_mask(batch)[0].nonzero()[0].tolist()}


def no_such_move(name: str, done: Sequence[str], known: Sequence[str]) -> InputError:
    """The error for a move that is not legal after a line, which lists those that are."""
    where = f"after {', '.join(done)!r}" if done else "at the start"
    if not known:
        return InputError(f"There is no move {name!r} {where}, since the game is over.")
    more = f" and {len(known) - _LISTED:,} more" if len(known) > _LISTED else ""
    return InputError(
        f"There is no move {name!r} {where}. The moves there are: {', '.join(known[:_LISTED])}{more}."
    )


def choose_move(game: Game, batch: Array, name: str, done: Sequence[str]) -> int:
    """The action of that name in a batch of one. `done` is the line so far, for the error."""
    moves = legal_moves(game, batch)
    if name.lower() not in moves:
        raise no_such_move(name, done, list(moves))
    return moves[name.lower()]


def _states_after(game: Game, line: Sequence[str]) -> tuple[Array, Array]:
    """Every state in which a seat is to move after these moves, whatever chance did.

    The line may name chance outcomes too, other than the private deal of a game that has `num_hands`. Also
    returns the name of each seat's private hand in each state, or "" in other games.
    """
    states, hands = game.initial_batch(1), np.full((1, game.num_players), "", object)
    for seat in range(game.num_players if game.num_hands else 0):
        rows, outcomes = game.chance_probs(states).nonzero()
        states, hands = states[rows], hands[rows]
        hands[:, seat] = [
            game.chance_outcome_name(*pair) for pair in zip(states, outcomes.tolist(), strict=True)
        ]
        game.apply(states, outcomes.astype(np.int32))
    for place, word in enumerate([*line, None]):
        waiting, moved, known = [(states, hands)], [], dict[str, int]()
        while waiting:
            states, hands = waiting.pop()
            players, picks, unnamed = game.player(states), [], []
            for row in np.flatnonzero(players >= CHANCE).tolist():
                batch = states[row : row + 1]
                if players[row] == CHANCE:
                    outcomes = game.chance_probs(batch)[0].nonzero()[0].tolist()
                    moves = {game.chance_outcome_name(batch[0], o).lower(): o for o in outcomes}
                    if word is None or word.lower() not in moves:
                        unnamed += [(row, outcome) for outcome in outcomes]
                        continue
                elif word is None:
                    moved.append((batch, hands[row : row + 1]))
                    continue
                else:
                    known |= (moves := legal_moves(game, batch))
                picks += [(row, moves[word.lower()])] if word.lower() in moves else []
            for pairs, target in ((picks, moved), (unnamed, waiting)):
                if pairs:
                    rows, actions = np.array(pairs).T
                    target.append((children := states[rows], hands[rows]))
                    game.apply(children, actions.astype(np.int32))
        if not moved:
            raise no_such_move(word or "to lock", line[:place], list(known))
        states, hands = map(np.concatenate, zip(*moved, strict=True))
    return states, hands


@capability
def decisions_after(game: Game, line: str | Sequence[str], hands: Any = None) -> Array:
    """A state of each information set that a line leads to. `hands` names some of the mover's hands."""
    states, dealt = _states_after(game, split_line(line))
    if hands is None:
        return states
    if not game.num_hands:
        raise InputError(f"{game} has no private hands to name. Lock an information set by its text instead.")
    held, wanted = dealt[np.arange(len(states)), game.player(states)], split_line(hands)
    for name in set(wanted) - set(held):
        raise InputError(f"No hand is called {name!r} after {line!r}. {suggest(name, dict.fromkeys(held))}")
    return states[np.isin(held, wanted)]


@capability
def text_filter(game: Game, states: Array, where: str, line: str | Sequence[str] | None) -> Array:
    """Which of some decisions a user means by some text. `line` is the line that led to them, if any."""
    movers = game.player(states).tolist()
    return np.array([where in game.information_state(states[i], seat) for i, seat in enumerate(movers)], bool)
