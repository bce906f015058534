"""Rewrites the tables in games.md from the code. With --check, fails if they are out of date."""

from __future__ import annotations

import inspect
import re
import sys
from pathlib import Path

from evaluation.cli.games import describe
from regret_envs import load_game
from regret_envs.loading.registry import BUILT_IN

PAGE = Path(__file__).with_name("games.md")

LARGER = [
    "kuhn(players=3)",
    "leduc(ranks=13,raises=4)",
    "poker(ranks=13,sizes=40)",
    "poker(ranks=13,rounds=3,suits=4)",
    "liars_dice(dice=3)",
    "goofspiel(cards=13)",
    "patrol(size=7,horizon=10)",
    "random_tree(actions=50,depth=20)",
]


def options() -> list[str]:
    lines = ["| game | options and their defaults |", "|---|---|"]
    for name, entry in BUILT_IN.items():
        parameters = inspect.signature(entry.load()).parameters.values()
        lines.append(f"| `{name}` | {', '.join(f'`{p.name}={p.default!r}`' for p in parameters)} |")
    return lines


def sizes() -> list[str]:
    lines = ["| game | actions | tensor | payoffs | nodes | information sets |", "|---|--:|--:|--:|--:|--:|"]
    for spec in [*BUILT_IN, *LARGER]:
        game = load_game(spec)
        facts, (low, high) = describe(game), game.payoff_range
        nodes = f"{facts['nodes']:,}" if facts["nodes_exact"] else f"about {facts['nodes']:.0e}"
        sets = f"{facts['infosets']:,}" if facts["infosets"] else ""
        lines.append(
            f"| `{spec}` | {game.num_actions} | {game.observation_size} "
            f"| {low:g} to {high:g} | {nodes} | {sets} |"
        )
    return lines


def layouts() -> list[str]:
    lines = ["| game | parts of the tensor |", "|---|---|"]
    for name in BUILT_IN:
        parts = load_game(name).observation_layout.items()
        lines.append(f"| `{name}` | {', '.join(f'`{part}` {at.start}:{at.stop}' for part, at in parts)} |")
    return lines


if __name__ == "__main__":
    old = new = PAGE.read_text(encoding="utf-8")
    for table in (options, sizes, layouts):
        mark = f"<!-- {table.__name__}: written by game_tables.py -->\n"
        new = re.sub(rf"{re.escape(mark)}(\|.*\n)*", mark + "\n".join(table()) + "\n", new)
    if "--check" not in sys.argv:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit("The tables in games.md are out of date. Run: python docs/game_tables.py")
