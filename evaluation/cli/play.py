"""`regret play`: a person against an agent, in the terminal."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.cfr.agent import CFRAgent
from agents.holdem.equity import EquityAgent
from agents.policies.simple import RandomAgent
from agents.search.blueprint import BlueprintAgent
from agents.search.lifting import lift
from agents.search.resolving import ResolvingAgent
from evaluation.cli import common
from evaluation.finding import find_agent
from regret_envs.engines.playout import play, random_deals
from regret_envs.engines.seats import Seat, Table
from regret_envs.errors import InputError, RegretError, check_int
from regret_envs.game import TERMINAL, Game
from regret_envs.holdem.game import Holdem, HoldemGame
from regret_envs.loading.spec import load_game
from regret_envs.policy import ask, check_seated, is_adaptive, seat_players
from regret_envs.util.jit import Array

_SOLVED_NODES = 10_000_000

#: A longer run of raises is offered as a span.
_LISTED_MOVES = 12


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
    agent = _default_opponent(game) if args.agent is None else find_agent(args.agent, game)
    game, agent = _with_any_amount(game, agent)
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
    if isinstance(game, HoldemGame) and isinstance(agent, BlueprintAgent | ResolvingAgent):
        _warm_up(game, agent)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while args.hands is None or hands < args.hands:
            seat = hands % seats if args.seat is None else args.seat
            print(f"\nHand {hands + 1}. You are player_{seat}.")
            won = _play_hand(game, players, seat, rng)
            hands, total = hands + 1, total + won
            print(f"You get {won:+g}. Your total is {total:+g}.")
    print(f"\nYour total after {hands} hand{'' if hands == 1 else 's'}: {total:+g}")


def _with_any_amount(game: Game, agent: Any) -> tuple[Game, Any]:
    """No-limit hold'em with every amount, if no sizes were chosen and the agent can face any."""
    if type(game) is Holdem and type(agent) in (EquityAgent, RandomAgent, BlueprintAgent):
        usual = Holdem().definition
        if all(game.definition[name] == usual[name] for name in ("bets", "raise_sizes", "all_in")):
            with contextlib.suppress(RegretError):  # the stacks may be too deep
                wide = load_game("holdem", **{**game.definition, "bets": "any"})
                return wide, lift(agent, wide) if isinstance(agent, BlueprintAgent) else type(agent)(wide)
    return game, agent


def _warm_up(game: HoldemGame, agent: Any) -> None:
    """Ask about one hand that is checked down, so that no real move waits for kernels to compile."""

    def call(states: Array, *_: Array) -> Array:
        ask(game, agent, states)
        return np.ones(len(states), np.int32)

    play(game, game.initial_batch(1), call, random_deals(np.random.default_rng(0)))


def _default_opponent(game: Game) -> Any:
    if isinstance(game, HoldemGame):
        return EquityAgent(game)
    if game.simultaneous:
        with contextlib.suppress(RegretError):
            return find_agent("regret_matching", game)
    try:
        solver = CFRAgent(game, variant="dcfr", max_nodes=_SOLVED_NODES)
    except RegretError as error:
        raise InputError(f"{game} cannot be solved on the spot. Name an agent file, or 'random'.") from error
    return solver.learn(2000, seconds=5, progress=common.on_terminal())


def _play_hand(game: Game, players: Sequence[Any], seat: int, rng: np.random.Generator) -> float:
    """Play one episode with the person in `seat`, and return what the person gets."""
    table = Table([Seat(game, other, [agent], rng) for other, agent in enumerate(players) if other != seat])
    batch, deal, until = game.initial_batch(1), random_deals(rng), np.array([seat])
    returns = play(game, batch, table.move, deal, until=until)
    while game.player(batch)[0] != TERMINAL:
        before = returns[0].copy()
        returns += game.apply(batch, np.array([_prompt(game, batch, seat)], np.int32))
        play(game, batch, table.move, deal, until=until, returns=returns)
        if (returns[0] != before).any() and game.player(batch)[0] != TERMINAL:
            print(f"That pays you {returns[0, seat] - before[seat]:+g}.")
    table.finish(batch, returns)
    print(game.render(batch[0]))
    return float(returns[0, seat])


def _prompt(game: Game, batch: Array, seat: int) -> int:
    names = {a: game.action_name(batch[0], a) for a in np.flatnonzero(game.legal_mask(batch)[0]).tolist()}
    if render_for := getattr(game, "render_for", None):
        print(render_for(batch[0], seat))
    else:
        print(f"You see: {game.information_state(batch[0], seat)}")
    offer, poker = [f"[{a}] {name}" for a, name in names.items()], isinstance(game, HoldemGame)
    if poker and len(names) > _LISTED_MOVES and game.action_names[-1] != "all-in":
        raises = [action for action in names if action >= 2]
        offer = [*offer[: -len(raises)], f"{names[raises[0]]} to {raises[-1]}", "all-in"]
    while True:
        typed = " ".join(input(", ".join(offer) + " > ").lower().split())
        if not sys.stdin.isatty():
            print(typed)
        if isinstance(game, HoldemGame):
            typed = _in_table_words(game, batch[0], names, typed)
        exact = [a for a, name in names.items() if typed == name.lower()] or [
            a for a in names if typed == str(a)
        ]
        if not exact and typed in ("q", "quit", "exit"):
            raise EOFError
        meant = exact or [a for a, name in names.items() if typed and name.lower().startswith(typed)]
        if poker and not exact and typed[-1:].isdigit():
            meant = []  # "raise 1" is no short way to say "raise 12"
        if len(meant) == 1:
            return int(meant[0])
        print("That could mean several moves." if meant else "That is not one of the moves.")


def _in_table_words(game: HoldemGame, state: Array, names: dict[int, str], typed: str) -> str:
    """The name of the move that a poker player means, as by "call" for a check or "raise to 12" for a bet."""
    if typed == "call":
        return names[1]
    if typed in ("all in", "allin", "shove"):
        return "all-in"
    if asked := re.fullmatch(r"(?:raise|bet|r|b)(?: to)? ?([0-9]{1,12})?", typed):
        raises = np.array([action for action in names if action >= 2], np.int32)
        if asked[1]:
            amounts = game.raise_amounts(state[None].repeat(len(raises), axis=0), raises)
            raises = raises[amounts == int(asked[1])]
        if len(raises) == 1:
            return names[int(raises[0])]
    return typed
