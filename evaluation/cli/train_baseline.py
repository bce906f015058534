"""The part of `regret train` that trains Stable-Baselines3's algorithms."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import Any

from agents.core.making import find_agent
from agents.sb3.agent import SB3Agent
from agents.sb3.training import SELF_PLAY, untrained
from evaluation.cli import common
from regret_envs.errors import InputError
from regret_envs.game import Game

DEFAULT_TIMESTEPS = 200_000

_FLAGS = {"seed": "--seed", "opponent": "--opponent", "timesteps": "--timesteps", "checkpoint": "--out"}
_FLAGS |= {"record": "--plot", "algo": "--agent", "game": "the game's name"}


def train(args: argparse.Namespace, game: Game, agent: SB3Agent | None) -> SB3Agent:
    """Train a new agent or a resumed one, and save it, on Ctrl-C too."""
    # The library's log, and what an opponent prints, must not end up in the result.
    with contextlib.redirect_stdout(sys.stderr):
        return _train(args, game, agent)


def _train(args: argparse.Namespace, game: Game, agent: SB3Agent | None) -> SB3Agent:
    options: dict[str, Any] = dict(args.options)
    for name in options.keys() & {*_FLAGS, "callback", "progress"}:
        raise InputError(
            f"--set does not take {name}. " + (f"Use {_FLAGS[name]}." if name in _FLAGS else "Remove it.")
        )
    opponent = (
        args.opponent if args.opponent in (None, *SELF_PLAY, "random") else find_agent(args.opponent, game)
    )
    if agent is None:
        agent, options = (
            untrained(game, args.agent, opponent=opponent or "self", seed=args.seed, **options),
            {},
        )
    try:
        return agent.learn(
            DEFAULT_TIMESTEPS if args.timesteps is None else args.timesteps,
            opponent=opponent,
            progress=common.on_terminal(),
            record=args.plot is not None,
            checkpoint=args.out,
            **options,
        )
    except KeyboardInterrupt:
        if args.out is not None and agent.timesteps:
            print(
                f"regret: stopped at {agent.timesteps:,} timesteps; go on with --resume {args.out}",
                file=sys.stderr,
            )
        raise
