"""Exact exploitability in the real game, in chips. Abstractions are solved by DCFR by bucket, for 500
iterations, or 40 on `flop_holdem`. Re-solving has its default options. Nothing is merged before the last
round. An interrupted run resumes from `benchmarks/unfinished`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import agents
import regret_envs
from benchmarks.equal_time import Cells
from benchmarks.harness import (
    Figure,
    Row,
)
from evaluation import exploitability

TITLE = "Buckets, translation and re-solving"
LONG = True

LEDUC, FLOP = "leduc(ranks=13)", "flop_holdem"
RANGES = ("55+,A8s+,KJs+,76s,AQo+", "22-TT,A2s-AJs,K9s+,QJs,98s,KQo")
RIVER = f"holdem(board='Ks8d5c2h2s',pot=8,stack=20,bets='any',ranges={RANGES})"

#: For each game: the buckets of its first round, and some numbers for its last, of which the first is coarse.
BUCKETS = {LEDUC: (None, (3, 6, 12)), FLOP: (169, (5, 50))}


@functools.lru_cache(maxsize=1)
def blueprint(spec: str, **options: Any) -> Any:
    solver = agents.CFRAgent(regret_envs.abstract(spec, **options), variant="dcfr")
    return agents.lift(solver.learn(40 if spec == FLOP else 500))


def score(cells: Cells, spec: str, options: dict[str, Any], safe: bool | None = None) -> float:
    """Of a blueprint, or with `safe` either way, of re-solving from it."""

    def work() -> float:
        agent = blueprint(spec, **options)
        return exploitability(
            agent.game, agent if safe is None else agents.ResolvingAgent(agent.game, agent, safe=safe)
        )

    found: float = cells.get(f"{spec[:24]} {options} {safe}", work)
    return found


def rows(cells: Cells) -> Iterator[Row]:
    for spec, name in (("poker", "`poker`"), (RIVER, "A river spot with any amount")):
        sizes = {"sizes": (0.5, 1)}
        translated, resolved = score(cells, spec, sizes), score(cells, spec, sizes, True)
        note = f"Translation: {translated:.3g}. Re-solving: {resolved:.3g}"
        yield Figure(
            f"{name}, from `sizes=(0.5, 1)`: re-solving as a share of translation",
            [resolved / translated],
            at_most=1 / 3,
            note=note,
        )
    for spec, (first, counts) in BUCKETS.items():
        coarse = {"buckets": (first, counts[0])}
        before, after = score(cells, spec, coarse), score(cells, spec, coarse, True)
        note = f"Blueprint: {before:.3g}. Safe: {after:.3g}"
        if spec == LEDUC:
            note += f". Unsafe: {score(cells, spec, coarse, False):.3g}"
        yield Figure(
            f"`{spec}`, {counts[0]} buckets in the last round: safe re-solving as a share of the blueprint",
            [after / before],
            at_most=0.5,
            note=note,
        )
        for count in counts[1:]:
            yield Figure(
                f"`{spec}`, {count} buckets in the last round",
                [score(cells, spec, {"buckets": (first, count)})],
            )


def run() -> Iterator[Row]:
    yield from rows(cells := Cells("resolving"))
    cells.clear()
