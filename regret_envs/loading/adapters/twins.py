"""Which OpenSpiel game is the same as one of ours, and which of its states are the same as ours."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import get_tree
from regret_envs.errors import UnsupportedGameError
from regret_envs.game import Game
from regret_envs.games.goofspiel import Goofspiel
from regret_envs.games.kuhn import Kuhn
from regret_envs.games.liars_dice import LiarsDice
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.poker import Leduc
from regret_envs.loading.adapters.openspiel import OpenSpielGame, pyspiel
from regret_envs.util.jit import Array


class Twin(NamedTuple):
    game: Any
    #: Our chance outcome for a run of theirs, or None if the run is not yet a whole one of ours.
    outcome: Callable[[tuple[int, ...]], int | None] = lambda run: run[0]


def twin_of(game: Game) -> Twin:
    spiel, players = pyspiel(), game.num_players
    if isinstance(game, OpenSpielGame):
        return Twin(game.openspiel)
    if isinstance(game, Kuhn) and game == Kuhn(players):
        return Twin(spiel.load_game("kuhn_poker", {"players": players}))
    if isinstance(game, Leduc) and game == Leduc(players):
        return Twin(spiel.load_game("leduc_poker", {"players": players}), lambda run: run[0] // 2)
    if isinstance(game, LiarsDice):
        dice, sides = game.rules[:2]
        hands = {
            hand: i for i, hand in enumerate(itertools.combinations_with_replacement(range(sides), dice))
        }
        theirs = spiel.load_game("liars_dice", {"numdice": dice, "dice_sides": sides})
        return Twin(theirs, lambda run: hands.get(tuple(sorted(run))))
    if isinstance(game, Goofspiel):
        options = {"num_cards": game.num_actions, "imp_info": True, "points_order": "descending"}
        return Twin(spiel.load_game_as_turn_based("goofspiel", options))
    if isinstance(game, MatrixGame) and game.rounds == 1:
        return Twin(spiel.convert_to_turn_based(spiel.create_tensor_game(list(game.payoffs.copy()))))
    raise UnsupportedGameError(
        f"OpenSpiel has no game that is known to be {game}. Policies convert for 'openspiel:' games, one "
        "round of a matrix game, liars_dice, goofspiel, and kuhn and leduc with no option but the players."
    )


def paired_infosets(game: Game, twin: Twin, max_nodes: int | None) -> Iterator[tuple[list[Any], Array]]:
    """A state in each of OpenSpiel's information sets, and the same states of ours, a batch at a time."""
    tree, step = get_tree(game, max_nodes), batch_rows(game)
    if isinstance(game, OpenSpielGame):
        for start in range(0, len(tree.states), step):
            yield list(tree.states[start : start + step]), tree.states[start : start + step]
        return
    seen: set[tuple[int, str]] = set()
    stack: list[tuple[list[tuple[Any, tuple[int, ...]]], Array]] = [
        ([(twin.game.new_initial_state(), ())], game.initial_batch(1))
    ]
    while stack:
        theirs, ours = stack.pop()
        new, children, parents, actions = [], [], [], []
        for row, (state, run) in enumerate(theirs):
            player = state.current_player()
            if player >= 0 and (key := (player, state.information_state_string())) not in seen:
                seen.add(key)
                new.append(row)
            for action in state.legal_actions():
                own = action if player >= 0 else twin.outcome((*run, action))
                if not (child := state.child(action)).is_terminal():
                    children.append((child, (*run, action) if own is None else ()))
                    parents.append(row)
                    actions.append(-1 if own is None else own)
        if new:
            yield [theirs[row][0] for row in new], ours[new]
        moves, after = np.array(actions, np.int32), ours[parents]
        moved = after[moves >= 0]
        game.apply(moved, moves[moves >= 0])
        after[moves >= 0] = moved
        stack += [(children[i : i + step], after[i : i + step]) for i in range(0, len(children), step)]
