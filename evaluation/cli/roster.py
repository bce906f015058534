"""`regret roster`: patrol routes drawn from a strategy, as CSV."""

from __future__ import annotations

import argparse
import secrets
import sys

from evaluation.cli import common
from evaluation.patrol.routes import HOLDS_UNTIL, patrol_roster
from regret_envs.errors import InputError
from regret_envs.policy import one_for_each_seat
from regret_envs.util.files import spreadsheet_text, write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    common.add_players(parser)
    parser.add_argument("--routes", type=common.count, default=30, metavar="N", help="how many (default: 30)")
    parser.add_argument("--seed", type=common.count, help="fixes the draws (default: a new one, printed)")
    parser.add_argument("--out", metavar="FILE", help="a .csv file (default: print the routes)")


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    if args.out is not None and not args.out.lower().endswith(".csv"):
        raise InputError(f"--out must name a .csv file, not {args.out!r}.")
    seed = secrets.randbits(63) if args.seed is None else args.seed
    with common.prints_to_stderr():
        game, players, _ = common.fixed_players(args)
        roster = patrol_roster(game, one_for_each_seat(game, players)[0], args.routes, seed=seed)
    for column in roster.columns[1:]:
        roster[column] = roster[column].map(spreadsheet_text)
    text = roster.to_csv(index=False, lineterminator="\n")
    if args.out is None:
        print(text, end="")
    else:
        write_csv(args.out, text, "utf-8-sig")  # Excel needs the mark to read UTF-8
    where = "" if args.out is None else f" into {args.out}"
    print(f"Drew {args.routes:,} routes{where}, with seed {seed}. {HOLDS_UNTIL}", file=sys.stderr)
