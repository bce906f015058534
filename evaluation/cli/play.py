"""`regret play`: a person against an agent, in the terminal."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from evaluation.cli import common
from evaluation.finding import find_agent
from evaluation.terminal import Host, host_of
from regret_envs.engines.playout import play, random_deals
from regret_envs.engines.seats import Seat, Table
from regret_envs.errors import check_int
from regret_envs.game import TERMINAL
from regret_envs.loading.spec import load_game
from regret_envs.policy import check_seated, is_adaptive, seat_players


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("game", help=common.GAME_HELP)
    parser.add_argument(
        "agent", nargs="?", help=f"{common.AGENT_HELP} (default: one that learns, or is solved now)"
    )
    parser.add_argument("--seat", type=common.count, help="your seat (default: the next one in each hand)")
    parser.add_argument("--hands", type=common.count, metavar="N", help="how many (default: until you quit)")
    parser.add_argument("--seed", type=common.count, help="fixes the deals and the agent's draws")


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    game = load_game(args.game)
    seats = game.num_players
    if args.seat is not None:
        check_int("--seat", args.seat, 0, seats - 1)
    host = host_of(game)
    agent = host.welcome(host.default_opponent() if args.agent is None else find_agent(args.agent, game))
    game = host.game
    if args.seat is None and getattr(agent, "seat", None) is not None and seats == 2:
        args.seat = 1 - agent.seat
    elif args.seat is None and is_adaptive(agent):
        args.seat = 0
    for other in set(range(seats)) - {args.seat}:
        check_seated(game, agent, other)
    players = seat_players(game, agent) if is_adaptive(agent) else [agent] * seats
    rng, hands, total = np.random.default_rng(args.seed), 0, 0.0
    kind = type(agent).__name__
    article = "an" if kind[0] in "AEIOU" else "a"
    print(f"{game}, against {article} {kind}. Type a move's name or number, or quit.")
    if getattr(agent, "uses_estimates", False):
        print("It re-solves with estimates of your hands' values, so nothing guarantees that this is safe.")
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while args.hands is None or hands < args.hands:
            seat = hands % seats if args.seat is None else args.seat
            print(f"\nHand {hands + 1}. You are player_{seat}.")
            won = _play_hand(host, players, seat, rng)
            hands, total = hands + 1, total + won
            print(f"You get {won:+g}. Your total is {total:+g}.")
    print(f"\nYour total after {hands} hand{'' if hands == 1 else 's'}: {total:+g}")


def _play_hand(host: Host, players: Sequence[Any], seat: int, rng: np.random.Generator) -> float:
    """Play one episode with the person in `seat`, and return what the person gets."""
    game = host.game
    table = Table([Seat(game, other, [agent], rng) for other, agent in enumerate(players) if other != seat])
    batch, deal, until = game.initial_batch(1), random_deals(rng), np.array([seat])
    returns = play(game, batch, table.move, deal, until=until)
    while game.player(batch)[0] != TERMINAL:
        before = returns[0].copy()
        returns += game.apply(batch, np.array([host.ask_move(batch, seat)], np.int32))
        play(game, batch, table.move, deal, until=until, returns=returns)
        if (returns[0] != before).any() and game.player(batch)[0] != TERMINAL:
            print(f"That pays you {returns[0, seat] - before[seat]:+g}.")
    table.finish(batch, returns)
    print(game.render_for(batch[0], seat))
    return float(returns[0, seat])
