"""`regret demo rps`: regret matching learns to beat a fixed mix, round by round."""

from __future__ import annotations

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np

from agents.matrix.matcher import RegretMatcher
from agents.policies.simple import FixedAgent
from evaluation.cli import common
from evaluation.plots import check_plot_path, save_figure
from regret_envs.engines.playout import sample
from regret_envs.errors import FileError, InputError, check_int
from regret_envs.games.classics import RockPaperScissors
from regret_envs.loading.formats.text import parse_number
from regret_envs.util.jit import Array

MAX_ROUNDS = 1_000_000

_PLOT = "regret-demo-rps.png"
_GAME = RockPaperScissors()
_NAMES, _TABLE = _GAME.action_names, _GAME.payoffs[0]


class Lesson(NamedTuple):
    """One row for each round. Its regrets and strategy are those that the move was drawn from."""

    mix: Array
    regrets: Array  #: with a last row for the end
    strategies: Array
    moves: Array  #: [rounds, 2]: ours, then theirs
    payoffs: Array  #: ours


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "--mix",
        nargs="+",
        default=["0.4", "0.3", "0.3"],
        metavar="P",
        help="the opponent's probabilities of rock, paper and scissors (default: 0.4 0.3 0.3)",
    )
    parser.add_argument("--rounds", type=common.count, default=2000, metavar="N", help="(default: 2000)")
    parser.add_argument("--every", type=common.count, default=1, metavar="N", help="print every Nth round")
    picture = parser.add_mutually_exclusive_group()
    picture.add_argument("--plot", metavar="FILE", help=f"where to draw the plots (default: {_PLOT})")
    picture.add_argument("--no-plot", action="store_true", help="draw nothing")
    common.add_seed(parser)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    """Run the command."""
    try:
        mix = [parse_number(word) for word in " ".join(args.mix).strip("()[]").replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"--mix takes three probabilities, such as 0.5 1/4 1/4: {error}.") from None
    rounds, every = check_int("--rounds", args.rounds, 1, MAX_ROUNDS), check_int("--every", args.every, 1)
    opponent, path = FixedAgent(mix, game=_GAME), _plot_path(args)
    lesson = play(opponent.probs, rounds, args.seed)
    if path is not None:
        plot(lesson, path)
    shown = [
        _round(lesson, t, total) for t, total in enumerate(lesson.payoffs.cumsum()) if (t + 1) % every == 0
    ]
    summary = {
        "mix": lesson.mix.tolist(),
        "average_strategy": lesson.strategies.mean(axis=0).tolist(),
        "mean_payoff": float(lesson.payoffs.mean()),
        "share_won": float((lesson.payoffs > 0).mean()),
        "plot": path,
    }
    common.emit(args, summary | {"rounds": shown}, "" if args.json else _text(lesson, shown, summary))
    return 0


def _plot_path(args: argparse.Namespace) -> str | None:
    try:
        if not args.no_plot:
            check_plot_path(args.plot or _PLOT)
    except FileError:
        if args.plot:
            raise
        warnings.warn("This folder is not writable, so there are no plots. Pass --plot FILE.", stacklevel=1)
        return None
    return None if args.no_plot else args.plot or _PLOT


def play(mix: Array, rounds: int, seed: int) -> Lesson:
    """Play regret matching against a fixed mix."""
    learner, rng = RegretMatcher(3), np.random.default_rng(seed)
    regrets, strategies = np.zeros((rounds + 1, 3)), np.empty((rounds, 3))
    moves = np.empty((rounds, 2), np.int32)
    for t in range(rounds):
        strategies[t] = learner.strategy
        moves[t] = ours, theirs = sample(np.array([strategies[t], mix]), rng.random(2))
        learner.update(_TABLE[:, theirs], played=ours)
        regrets[t + 1] = learner.regrets
    return Lesson(mix, regrets, strategies, moves, _TABLE[moves[:, 0], moves[:, 1]].astype(int))


def _round(lesson: Lesson, t: int, total: int) -> dict[str, Any]:
    return {
        "round": t + 1,
        "regrets": lesson.regrets[t].tolist(),
        "strategy": lesson.strategies[t].tolist(),
        "moves": [_NAMES[move] for move in lesson.moves[t]],
        "payoffs": [int(lesson.payoffs[t]), -int(lesson.payoffs[t])],
        "totals": [int(total), -int(total)],
    }


def _text(lesson: Lesson, shown: list[dict[str, Any]], summary: dict[str, Any]) -> str:
    heading = (
        f"{'':7}{'regrets':^22}{'strategy':^17}  {'moves':<18}{'payoffs':^9}{'totals':^15}\n"
        f"{'round':>7}{'rock':>7}{'paper':>7}{'sciss.':>7}{'R':>6}{'P':>5}{'S':>5}    "
        f"{'ours':<9}{'theirs':<9}{'us':>3}{'them':>5}{'us':>7}{'them':>7}"
    )
    lines = [
        "A move's regret is what playing it instead would have gained so far. The strategy is the positive",
        "regrets, scaled to sum to 1. Each line shows both as the round begins.",
    ]
    for i, row in enumerate(shown):
        if i % 40 == 0:
            lines += ["", heading]
        lines.append(
            "{:>7}{:>7.0f}{:>7.0f}{:>7.0f}  {:>5.2f}{:>5.2f}{:>5.2f}   {:<9}{:<9}{:>3}{:>5}{:>7}{:>7}".format(
                row["round"],
                *row["regrets"],
                *row["strategy"],
                *row["moves"],
                *row["payoffs"],
                *row["totals"],
            )
        )
    values = _TABLE @ lesson.mix
    best = [name for name, value in zip(_NAMES, values, strict=True) if value > values.max() - 1e-9]
    lines += [
        f"\nThe opponent played {_percents(lesson.mix)}.",
        f"The best reply is {' or '.join(best)}, which earns {round(values.max(), 9) + 0:+.3f} a round.",
        f"The learner's average strategy was {_percents(summary['average_strategy'])}.",
        f"It earned {summary['mean_payoff']:+.3f} a round, and won {summary['share_won']:.1%} of the rounds.",
    ]
    if summary["plot"]:
        lines.append(f"The plots are in {summary['plot']}.")
    return "\n".join([*lines, "Take it on yourself: regret play rps"])


def _percents(mix: Any) -> str:
    return ", ".join(f"{name} {prob:.1%}" for name, prob in zip(_NAMES, mix, strict=True))


def plot(lesson: Lesson, path: str) -> None:
    """Draw the share of wins, the average regret and the strategy's path."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 4.3), layout="constrained")
    wins, regret, simplex = figure.subplots(1, 3)
    t = np.arange(1, len(lesson.payoffs) + 1)
    values = _TABLE @ lesson.mix
    wins.plot(t, 100 * (lesson.payoffs > 0).cumsum() / t, label="regret matching")
    if np.count_nonzero(values > values.max() - 1e-9) == 1:
        share = 100 * lesson.mix[_TABLE[values.argmax()] > 0].sum()
        wins.axhline(share, color="gray", linestyle="--", label=f"always {_NAMES[values.argmax()]}")
    wins.set(title="Share of rounds won", xlabel="round", ylabel="%", ylim=(-2, 102))

    regret.plot(t, np.maximum(lesson.regrets[1:].max(axis=1), 0) / t, label="largest regret / T")
    regret.plot(t, np.ptp(_TABLE) * np.sqrt(3 / t), "--", color="gray", label="bound: 2 √(3 / T)")
    regret.set(title="Average regret", xlabel="round, T", xscale="log")
    regret.set_yscale("log", nonpositive="mask")

    corners = np.array([[0, 0], [0.5, 0.75**0.5], [1, 0]])
    average = lesson.strategies.cumsum(axis=0) / t[:, None] @ corners
    simplex.fill(*corners.T, facecolor="none", edgecolor="black", linewidth=0.8)
    simplex.plot(
        *(lesson.strategies @ corners).T, ".-", color="C0", alpha=0.3, linewidth=0.7, label="current"
    )
    simplex.plot(*average.T, color="C1", linewidth=2, label="average")
    simplex.plot(*average[-1], "o", color="C1")
    simplex.plot(*lesson.mix @ corners, "x", color="black", label="opponent")
    for name, (x, y) in zip(_NAMES, corners, strict=True):
        simplex.text(x, y + (0.03 if y else -0.07), name, ha="center")
    simplex.set(title="The strategy's path", aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    simplex.set_axis_off()
    for axes in (wins, regret, simplex):
        axes.legend(loc="upper right", frameon=False)
        axes.grid(alpha=0.3)
    save_figure(figure, path)
