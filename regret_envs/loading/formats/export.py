"""Writes a game in one of Gambit's formats."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from regret_envs.engines.sequence_form.size import check_tree_size
from regret_envs.errors import TooLargeError, UnsupportedGameError, check_choice
from regret_envs.game import CHANCE, TERMINAL, Game, require_branching
from regret_envs.games.extensive import ExtensiveGame, TreeBuilder
from regret_envs.games.matrix import MatrixGame
from regret_envs.loading.formats.efg import MAX_NODES
from regret_envs.loading.formats.text import MAX_FILE_BYTES
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike, check_writable, write_atomically
from regret_envs.util.labels import distinct, portable, portable_moves

_DENOMINATORS = math.lcm(*range(1, 17))


def export_game(game: GameLike, path: PathLike) -> None:
    """Write any game with a tree as `.efg`, or one round of a matrix game as `.nfg`."""
    game = load_game(game)
    kind = check_choice("file ending", Path(path).suffix.lower(), (".efg", ".nfg"))
    check_writable(path)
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
    tree = TreeBuilder([""] * game.num_players)
    sets: dict[bytes, int] = {}
    counts = [0] * (game.num_players + 1)
    stack = [(game.initial_batch(1), np.zeros(game.num_players))]
    while stack:
        state, rewards = stack.pop()
        seats = game.player(state)
        if (player := int(seats[0])) == TERMINAL:
            tree.add_node(-1, rewards.tolist())
            continue
        options = (game.chance_probs if player == CHANCE else game.legal_mask)(state)[0]
        actions = np.flatnonzero(options).tolist()
        if player == CHANCE:
            counts[player] += 1
            infoset = tree.add_set(
                player, counts[player], "", list(map(str, actions)), options[actions].tolist()
            )
        elif (key := (game.observe(state, seats) + 0).tobytes() + options.tobytes()) in sets:
            infoset = sets[key]
        else:
            counts[player] += 1
            names = [game.action_name(state[0], action) for action in actions]
            infoset = sets[key] = tree.add_set(
                player, counts[player], game.information_state(state[0], player), names
            )
        tree.add_node(infoset, rewards.tolist())
        children = state.repeat(len(actions), axis=0)
        paid = game.apply(children, np.array(actions, np.int32))
        stack += [(children[i : i + 1], paid[i]) for i in reversed(range(len(actions)))]
    return ExtensiveGame(tree)
