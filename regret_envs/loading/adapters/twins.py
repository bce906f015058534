"""Which OpenSpiel game is the same as one of ours, and which of its states are the same as ours."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import walkable_tree
from regret_envs.engines.walk import Edges, Nodes, walk
from regret_envs.errors import UnsupportedGameError
from regret_envs.game import Game, is_built_in
from regret_envs.games.battleship import Battleship
from regret_envs.games.goofspiel import Goofspiel
from regret_envs.games.kuhn import Kuhn
from regret_envs.games.liars_dice import LiarsDice
from regret_envs.games.matrix import MatrixGame
from regret_envs.games.oshi_zumo import OshiZumo
from regret_envs.games.phantom import DarkHex, PhantomTicTacToe
from regret_envs.games.poker import Leduc
from regret_envs.loading.adapters.openspiel import OpenSpielGame, pyspiel
from regret_envs.util.jit import Array


class Twin(NamedTuple):
    """An OpenSpiel game with the same rules and actions as one of ours."""

    game: Any
    #: Our chance outcome for a run of theirs, or None if the run is not yet a whole one of ours.
    outcome: Callable[[tuple[int, ...]], int | None] = lambda run: run[0]


def twin_of(game: Game) -> Twin:
    """The OpenSpiel game that is the same as ours, or an `UnsupportedGameError`."""
    spiel, players = pyspiel(), game.num_players
    if isinstance(game, OpenSpielGame):
        return Twin(game.openspiel)
    if isinstance(game, Kuhn) and game == Kuhn(players):
        return Twin(spiel.load_game("kuhn_poker", {"players": players}))
    if isinstance(game, Leduc) and game == Leduc(players):
        return Twin(spiel.load_game("leduc_poker", {"players": players}), lambda run: run[0] // 2)
    if isinstance(game, LiarsDice) and is_built_in(game):
        dice, sides = game.rules[:2]
        hands = {
            hand: i for i, hand in enumerate(itertools.combinations_with_replacement(range(sides), dice))
        }
        theirs = spiel.load_game("liars_dice", {"numdice": dice, "dice_sides": sides})
        return Twin(theirs, lambda run: hands.get(tuple(sorted(run))))
    if isinstance(game, Goofspiel) and is_built_in(game):
        order = "random" if game.num_chance_outcomes else "descending"
        options: dict[str, Any] = {"num_cards": game.num_actions, "imp_info": True, "points_order": order}
        return Twin(spiel.load_game_as_turn_based("goofspiel", options))
    if isinstance(game, OshiZumo) and is_built_in(game):
        options = dict(zip(("coins", "size", "min_bid"), game.rules, strict=True))
        return Twin(spiel.load_game_as_turn_based("oshi_zumo", options))
    if isinstance(game, PhantomTicTacToe) and is_built_in(game):
        return Twin(
            spiel.load_game("phantom_ttt", {"gameversion": "abrupt" if game.rules[1] else "classical"})
        )
    if isinstance(game, DarkHex) and is_built_in(game):
        options = {
            "num_rows": game.rows,
            "num_cols": game.columns,
            "gameversion": "adh" if game.rules[1] else "cdh",
        }
        return Twin(spiel.load_game("dark_hex", options))
    if isinstance(game, Battleship) and is_built_in(game):
        options = dict(zip(("board_height", "board_width", "num_shots"), game.rules, strict=False))
        for name, numbers in [("ship_sizes", game.rules[3]), ("ship_values", np.ones_like(game.rules[3]))]:
            options[name] = f"[{';'.join(map(str, numbers))}]"
        return Twin(spiel.load_game("battleship", options | {"allow_repeated_shots": False}))
    if isinstance(game, MatrixGame) and game.rounds == 1 and is_built_in(game):
        return Twin(spiel.convert_to_turn_based(spiel.create_tensor_game(list(game.payoffs.copy()))))
    raise UnsupportedGameError(
        f"OpenSpiel has no game that is known to be {game}. Policies convert for 'openspiel:' games, one "
        "round of a matrix game, liars_dice, goofspiel, oshi_zumo, phantom_ttt, battleship, dark_hex, and "
        "kuhn and leduc with no option but the players."
    )


def paired_infosets(game: Game, twin: Twin, max_nodes: int | None) -> Iterator[tuple[list[Any], Array]]:
    """A state in each of OpenSpiel's information sets, and the same states of ours, a batch at a time."""
    tree, step = walkable_tree(game, max_nodes), batch_rows(game)
    if isinstance(game, OpenSpielGame):
        for start in range(0, len(tree.states), step):
            yield list(tree.states[start : start + step]), tree.states[start : start + step]
        return
    seen: set[tuple[int, str]] = set()

    def moves(_: Game, nodes: Nodes) -> Edges:
        found = [(row, *move) for row, state in enumerate(nodes.data) for move in _moves_of(twin, state)]
        rows, actions, children = zip(*found, strict=True) if found else ((), (), ())
        labels = np.fromiter(children, object, len(found))
        return Edges(np.array(rows, np.intp), np.array(actions, np.int32), np.ones(len(found)), labels)

    for nodes in walk(game, moves=moves):
        theirs: Any = [twin.game.new_initial_state()] if nodes.edges is None else nodes.edges.labels
        nodes.data, new = theirs, []
        for row, state in enumerate(theirs):
            player = state.current_player()
            if player >= 0 and (key := (player, state.information_state_string())) not in seen:
                seen.add(key)
                new.append(row)
        if new:
            yield [theirs[row] for row in new], nodes.states[new]


def _moves_of(twin: Twin, state: Any, run: tuple[int, ...] = ()) -> Iterator[tuple[int, Any]]:
    """Each of our moves that does not end the game, with OpenSpiel's state after it."""
    for action in state.legal_actions():
        own = twin.outcome((*run, action)) if state.is_chance_node() else action
        if own is None:
            yield from _moves_of(twin, state.child(action), (*run, action))
        elif not (child := state.child(action)).is_terminal():
            yield own, child
