"""`regret games`: the games that have names, or one game's size and the solvers that fit it."""

from __future__ import annotations

import argparse
import contextlib
import inspect
import math
from typing import Any

from agents.sampling.limits import traversal_limit, traversal_size
from evaluation.cli.common import GAME_HELP, add_json, add_max_bytes, add_max_nodes, emit, with_limits
from regret_envs.abstraction.cards import card_buckets_for
from regret_envs.engines.exact import exact_engine, own_engine
from regret_envs.engines.sequence_form import get_tree
from regret_envs.engines.sequence_form.size import Size, estimate_size
from regret_envs.errors import TooLargeError
from regret_envs.game import Game
from regret_envs.loading import registry
from regret_envs.loading.spec import load_game

#: Up to this many nodes the tree is compiled, which takes about a second.
_COUNTED_NODES = 10_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("game", nargs="?", help=GAME_HELP)
    add_max_nodes(parser)
    add_max_bytes(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    if args.game is None:
        games = [_listing(name, entry) for name, entry in registry.GAMES.entries().items()]
        text = "\n".join(
            f"{game['name']}({', '.join(game['options'])})\n    {game['summary']}" for game in games
        )
        emit(args, games, text)
        return
    game = with_limits(load_game(args.game), args)
    facts = describe(game, args.max_nodes or game.max_nodes)
    low, high = game.payoff_range
    kind = "zero-sum" if game.zero_sum else "general-sum" if game.payoff_sum is None else "constant-sum"
    lines = {
        "game": game,
        "players": game.num_players,
        "actions": game.num_actions,
        "observation": f"{game.observation_size:,} numbers",
        "payoffs": f"{low:g} to {high:g}, {kind}",
        "recall": {True: "perfect", False: "imperfect", None: "unverified"}[facts["perfect_recall"]],
        "nodes": facts.pop("size"),
        "information sets": "not counted" if facts["infosets"] is None else f"{facts['infosets']:,}",
        "solvers that fit": ", ".join(facts["solvers"]),
    }
    if (engine := own_engine(game)) and (size := engine.solve_size()):
        facts["solve_bytes"], lines["memory to solve"] = int(size[0]), size[1]
    emit(args, facts, "\n".join(f"{name:<18}{value}" for name, value in lines.items()))


def _listing(name: str, entry: registry.Entry) -> dict[str, Any]:
    factory = entry.load()
    parameters = inspect.signature(factory).parameters.values()
    options = [p.name if p.default in (p.empty, None) else f"{p.name}={p.default!r}" for p in parameters]
    return {"name": name, "options": options, "summary": (inspect.getdoc(factory) or "").partition("\n")[0]}


def describe(game: Game, max_nodes: int) -> dict[str, Any]:
    """A game's size and properties, and the solvers that fit it, as JSON values."""
    size, infosets, recall = estimate_size(game) if game.branchable else None, None, game.perfect_recall
    if size is not None and size.nodes <= min(_COUNTED_NODES, max_nodes):
        tree = get_tree(game)
        size, infosets, recall = (
            Size(tree.num_nodes, exact=True),
            tree.num_infosets,
            tree.imperfect_recall_at is None,
        )
    solvers = []
    if own_engine(game):
        with contextlib.suppress(TooLargeError):
            exact_engine(game)
            solvers.append("cfr and its variants")
    elif size is not None and size.nodes <= max_nodes and recall is not False:
        solvers.append("cfr and its variants")
    traversal = math.inf if size is None else traversal_size(game).nodes
    solvers.append(
        f"mccfr ({'external, average or ' if traversal <= traversal_limit(game) else ''}outcome sampling)"
    )
    if traversal <= traversal_limit(game, networks=True):
        solvers.append("deep_cfr")
    if game.branchable:
        solvers.append("retre")
    if card_buckets_for.special_for(game):
        solvers.append("blueprint")
    solvers += ["nfsp", "psro", "mmd", "the RL baselines"]
    return {
        "game": str(game),
        "players": game.num_players,
        "actions": game.num_actions,
        "observation_size": game.observation_size,
        "payoff_range": [end if math.isfinite(end) else None for end in game.payoff_range],
        "payoff_sum": game.payoff_sum,
        "perfect_recall": recall,
        "nodes": size and (int(size.nodes) if size.exact else size.nodes),
        "nodes_exact": bool(size and size.exact),
        "size": "unknown" if size is None else f"{size}" + ("" if size.exact else " (a sampled estimate)"),
        "infosets": infosets,
        "solvers": solvers,
    }
