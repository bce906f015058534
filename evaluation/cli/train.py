"""`regret train`: learn within a budget, and save the agent, after Ctrl-C too."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from agents.core.learner import Learner, last_checkpoint
from agents.core.making import load_agent, make_learner
from agents.core.registry import BASELINES, LEARNERS
from evaluation.cli import common
from evaluation.exact import exploitability
from evaluation.plots import check_plot_path, plot_curves
from regret_envs.errors import InputError, RegretError, check_choice
from regret_envs.game import Game, caveats
from regret_envs.loading.spec import load_game
from regret_envs.util.files import check_writable

#: The result is scored unasked if its tree is this small, or is compiled already.
_SCORED_NODES = 10_000_000

_SOLVER_BUDGETS = ("iterations", "nodes", "seconds", "target")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", nargs="?", help=f"{common.GAME_HELP}; --resume reads it from the file")
    parser.add_argument(
        "--agent", metavar="NAME", help=f"{', '.join([*LEARNERS, *BASELINES])} (default: cfr+)"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="an option of the agent"
    )
    parser.add_argument("--resume", metavar="FILE", help="go on from a saved agent")
    parser.add_argument("--out", metavar="FILE", help="where to save the agent (default: the resumed file)")
    parser.add_argument("--plot", metavar="FILE", help="draw exploitability against iterations and time")
    budgets = parser.add_argument_group(
        "budgets of a solver", "It stops at the first (default: 1000 iterations)."
    )
    budgets.add_argument("--iterations", type=common.count, metavar="N")
    budgets.add_argument("--nodes", type=common.count, metavar="N")
    budgets.add_argument("--seconds", type=float, metavar="S")
    budgets.add_argument("--target", type=float, metavar="X", help="an exact exploitability to reach")
    baselines = parser.add_argument_group("RL baselines")
    baselines.add_argument("--timesteps", type=common.count, metavar="N")
    baselines.add_argument("--opponent", metavar="AGENT", help=f"self, pool, or {common.AGENT_HELP}")
    common.add_seed(parser)
    common.add_max_nodes(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    args.options = common.parse_options(args.set)
    args.out = args.out or args.resume
    if args.out is not None:
        check_writable(args.out)
        sources = (args.game, args.game.rpartition("(")[0]) if args.game else ()
        if any(
            Path(source).resolve() == Path(args.out).resolve() for source in sources if os.path.isfile(source)
        ):
            raise InputError("--out names the game's own file. Choose another, such as agent.safetensors.")
    if args.plot is not None:
        check_plot_path(args.plot)
        if args.out is not None and Path(args.plot).resolve() == Path(args.out).resolve():
            raise InputError("--plot and --out name the same file. Give each its own.")
    game, agent = _start(args)
    if args.max_nodes is not None:
        game.max_nodes = args.max_nodes
    baseline = args.agent in BASELINES or hasattr(agent, "timesteps")
    for flag in _SOLVER_BUDGETS if baseline else ("timesteps", "opponent"):
        if getattr(args, flag) is not None:
            raise InputError(
                f"--{flag} is only for {'solvers' if baseline else 'the RL baselines'}. Remove it."
            )
    if baseline:
        from evaluation.cli import train_baseline

        agent, interrupted = train_baseline.train(args, game, agent), False
    else:
        agent, interrupted = _solve(args, game, agent)
        if interrupted and args.out is not None and last_checkpoint(agent) != agent.iterations:
            done = last_checkpoint(agent)
            kept = "is as it was" if done is None else f"holds the checkpoint at {done:,} iterations"
            print(f"regret: interrupted before saving; {args.out} {kept}", file=sys.stderr)
            return 130
    if args.plot is not None:
        plot_curves({args.agent or type(agent).__name__: agent.curve}, args.plot, title=str(game))
    _summarise(args, game, agent)
    if interrupted:
        print(
            f"regret: interrupted{f'; go on with --resume {args.out}' if args.out else ''}", file=sys.stderr
        )
    return 130 if interrupted else 0


def _start(args: argparse.Namespace) -> tuple[Game, Any]:
    if args.resume is None:
        if args.game is None:
            raise InputError("Name a game, as in `regret train leduc`, or give --resume FILE.")
        args.agent = check_choice("agent", args.agent or "cfr+", [*LEARNERS, *BASELINES])
        return load_game(args.game), None
    agent: Any = load_agent(args.resume, args.game)
    if not (isinstance(agent, Learner) or hasattr(agent, "timesteps")):
        raise InputError(f"{args.resume} holds a {type(agent).__name__}, which cannot learn any more.")
    if "max_bytes" in args.options and hasattr(agent, "max_bytes"):
        agent.max_bytes = args.options.pop("max_bytes")
    if args.agent is not None or ((args.options or args.seed) and isinstance(agent, Learner)):
        raise InputError(
            "A resumed agent keeps its kind, seed and options. Remove --agent, --set and --seed."
        )
    return agent.game, agent


def _solve(args: argparse.Namespace, game: Game, agent: Learner | None) -> tuple[Learner, bool]:
    learner = agent or make_learner(args.agent, game, args.seed, args.options)
    budget = {name: getattr(args, name) for name in _SOLVER_BUDGETS if getattr(args, name) is not None}
    try:
        learner.learn(
            **budget or {"iterations": 1000},
            progress=common.on_terminal(),
            record=args.plot is not None,
            checkpoint=args.out,
        )
    except KeyboardInterrupt:
        return learner, True
    return learner, False


def _summarise(args: argparse.Namespace, game: Game, agent: Any) -> None:
    try:
        limit = args.max_nodes or (_SCORED_NODES if game._tree is None else None)
        score = exploitability(game, agent.freeze() if agent.adaptive else agent, max_nodes=limit)
    except RegretError:
        score = None
    if isinstance(agent, Learner):
        work = {"iterations": agent.iterations, "nodes": agent.nodes_touched}
    else:
        work = {"timesteps": agent.timesteps}
    notes = caveats(game)
    document = {"game": str(game), "agent": type(agent).__name__, **work, "seconds": agent.seconds}
    document |= {"exploitability": score, "out": args.out, "notes": notes}
    spent = ", ".join(f"{number:,} {name}" for name, number in work.items())
    lines = [f"{type(agent).__name__} on {game}: {spent}, {agent.seconds:.3g} s"]
    if score is not None:
        lines.append(f"exploitability {score:.6g}")
    lines.append(f"saved to {args.out}" if args.out else "not saved: pass --out FILE to keep it")
    common.emit(args, document, "\n".join(lines + notes))
