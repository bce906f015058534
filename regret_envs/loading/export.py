"""Writes a game in one of Gambit's formats."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from regret_envs.engines.sequence_form.size import check_tree_size
from regret_envs.engines.walk import Edges, Nodes, every_move, walk
from regret_envs.errors import FileError, TooLargeError, UnsupportedGameError, check_choice
from regret_envs.game import CHANCE, TERMINAL, Game, require_branching
from regret_envs.games.extensive import ExtensiveGame, TreeBuilder
from regret_envs.games.matrix import MatrixGame
from regret_envs.loading.formats.efg import MAX_NODES
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.files import PathLike, check_writable, is_same_file, write_atomically
from regret_envs.util.labels import distinct, portable, portable_moves
from regret_envs.util.text import MAX_FILE_BYTES

_DENOMINATORS = math.lcm(*range(1, 17))


def export_game(game: GameLike, path: PathLike) -> None:
    """Write a game in one of Gambit's formats. A failed write leaves the old file whole.

    Args:
        game: The game, or anything that `load_game` takes.
        path: A file that ends in ".efg", for any game with a tree, or in ".nfg", for one round of a matrix
            game.

    Raises:
        RegretError: If the game does not fit the format or its limits, or the file cannot be written.
    """
    game = load_game(game)
    kind = check_choice("file ending", Path(path).suffix.lower(), (".efg", ".nfg"))
    check_writable(path)
    spec = str(game.real_game or game)
    if any(is_same_file(path, source) for source in (spec, spec.rpartition("(")[0] or spec)):
        raise FileError(f"{path} is the file that this game was read from. Choose another name.")
    data = bytearray()
    for line in _efg_lines(game) if kind == ".efg" else _nfg_lines(game):
        data += f"{line}\n".encode()
        if len(data) > MAX_FILE_BYTES:
            raise TooLargeError(
                f"{game} takes more than {MAX_FILE_BYTES >> 20} MiB, the limit for a game file."
            )
    write_atomically(path, bytes(data))


def _quoted(text: str) -> str:
    return '"' + portable(text).replace('"', '\\"') + '"'


def _listed(words: Iterable[str]) -> str:
    return f"{{ {' '.join(words)} }}"


def _header(start: str, game: Game) -> str:
    names = getattr(game, "player_names", [f"player_{seat}" for seat in range(game.num_players)])
    return f"{start} R {_quoted(game.name)} {_listed(map(_quoted, distinct(names, [0] * len(names))))}"


@functools.lru_cache(maxsize=4096)
def _exact(value: float) -> Fraction:
    """A short fraction that reads back as the same float. Gambit computes exactly with what it is given."""
    near = Fraction(value).limit_denominator(1_000_000)
    return near if float(near) == value else Fraction(repr(value))


@functools.lru_cache(maxsize=4096)
def _number(value: float) -> str:
    decimal = np.format_float_positional(value, trim="-")
    # Looking for a fraction is slow, so it is tried only for the likes of thirds and sevenths.
    if len(decimal) < 12 or abs(math.remainder(value * _DENOMINATORS, 1)) > 1e-6:
        return decimal
    return min(decimal, str(_exact(value)), key=len)


def _distribution(probs: list[float]) -> list[str]:
    """Gambit wants a sum of exactly 1, so the largest probability takes up any rounding."""
    exact = [_exact(prob) for prob in probs]
    exact[probs.index(max(probs))] += 1 - sum(exact)
    return [str(prob) for prob in exact]


def _nfg_lines(game: Game) -> Iterator[str]:
    if not isinstance(game, MatrixGame) or game.rounds > 1:
        raise UnsupportedGameError(
            f"An .nfg file holds one round of a matrix game, and {game} is not. Use .efg."
        )
    yield _header("NFG 1", game)
    yield _listed(_listed(map(_quoted, portable_moves(names))) for names in game.move_names)
    yield '""\n\n{'
    cells = game.payoffs.T.reshape(-1, game.num_players)
    for cell in cells:
        yield f'{{ "" {", ".join(map(_number, cell.tolist()))} }}'
    yield "}"
    yield " ".join(map(str, range(1, len(cells) + 1)))


def _efg_lines(game: Game) -> Iterator[str]:
    tree = game if isinstance(game, ExtensiveGame) else _spell_out(game)
    rules, described = tree.rules, []
    starts, (set_names, move_names) = rules.set_start.tolist(), tree.labels()
    for infoset, player in enumerate(rules.set_player.tolist()):
        moves = slice(starts[infoset], starts[infoset + 1])
        words = [_quoted(name) for name in move_names[moves]]
        if player == CHANCE:
            words = [
                " ".join(pair) for pair in zip(words, _distribution(rules.probs[moves].tolist()), strict=True)
            ]
        node = 'c ""' if player == CHANCE else f'p "" {player + 1}'
        described.append(
            f"{node} {tree.set_numbers[infoset]} {_quoted(set_names[infoset])} {_listed(words)} 0"
        )
    yield _header("EFG 2", game)
    yield '""\n'
    outcomes: dict[str, int] = {}
    for infoset, leaf in zip(rules.node_set.tolist(), rules.node_start.tolist(), strict=True):
        if infoset >= 0:
            yield described[infoset]
        else:
            payoffs = ", ".join(map(_number, rules.payoffs[leaf].tolist()))
            yield f't "" {outcomes.setdefault(payoffs, len(outcomes) + 1)} "" {{ {payoffs} }}'


def _spell_out(game: Game) -> ExtensiveGame:
    """Any game as an explicit tree, whose sets are named by `information_state`."""
    require_branching(game, "An .efg file")
    try:
        check_tree_size(game, MAX_NODES)
    except TooLargeError:
        raise TooLargeError(
            f"{game} has more than {MAX_NODES:,} nodes, the limit for an .efg file."
        ) from None
    # A batched walk numbers the nodes and the moves, and then they are listed in prefix order.
    sets: dict[object, int] = {}
    described: list[tuple[int, str, list[str], list[float]]] = []
    node_set, first_move, child = DynamicArray(np.int32), DynamicArray(np.int32), DynamicArray(np.int32)
    returns = DynamicArray(np.float64, game.num_players)

    def moves(_: Game, nodes: Nodes) -> Edges:
        edges = every_move(game, nodes)
        edges = edges.select(np.argsort(edges.rows, kind="stable"))
        starts = np.searchsorted(edges.rows, np.arange(len(nodes.states) + 1))
        found, tensors = np.full(len(nodes.states), -1), game.observe(nodes.states, nodes.players.clip(0)) + 0
        for row in np.flatnonzero(nodes.players != TERMINAL).tolist():
            own, player = slice(starts[row], starts[row + 1]), int(nodes.players[row])
            key = object() if player == CHANCE else tensors[row].tobytes() + edges.actions[own].tobytes()
            found[row] = sets.setdefault(key, len(sets))
            if len(sets) > len(described):
                described.append(_describe(game, nodes.states[row], player, edges.select(own)))
        node_set.extend(found)
        first_move.extend(len(child) + starts[:-1])
        labels = len(child) + np.arange(len(edges.rows))
        child.grow_to(len(child) + len(labels))
        return edges._replace(labels=labels)

    for nodes in walk(game, moves=moves):
        if nodes.edges is not None:
            child.array[nodes.edges.labels] = len(returns) + np.arange(len(nodes.states))
        returns.extend(nodes.returns)

    tree, added, stack = TreeBuilder([""] * game.num_players), dict[int, int](), [0]
    counts = [0] * (game.num_players + 1)
    while stack:
        if (infoset := int(node_set.array[node := stack.pop()])) < 0:
            tree.add_node(-1, returns.array[node].tolist())
            continue
        player, text, names, probs = described[infoset]
        if infoset not in added:
            counts[player] += 1
            added[infoset] = tree.add_set(player, counts[player], text, names, probs)
        tree.add_node(added[infoset], None)
        stack += child.array[first_move.array[node] :][: len(names)][::-1].tolist()
    return ExtensiveGame(tree)


def _describe(game: Game, state: Any, player: int, moves: Edges) -> tuple[int, str, list[str], list[float]]:
    """An information set's player, its name, its moves' names and, for chance, their probabilities."""
    actions = moves.actions.tolist()
    if player == CHANCE:
        return player, "", list(map(str, actions)), moves.probs.tolist()
    return player, game.information_state(state, player), [game.action_name(state, a) for a in actions], []
