"""`train_baseline` with its defaults on `limit_holdem`, against an opponent that always calls. It is scored
on 200,000 duplicate hands. A best response wins about 1,160 mbb a hand.
"""

from collections.abc import Iterator

import agents
import evaluation
from benchmarks.harness import (
    Figure,
    Row,
)

TITLE = "An RL baseline on hold'em"
LONG = True

STEPS = 200_000


def run() -> Iterator[Row]:
    caller = agents.FixedAgent([0, 1, 0])
    agent = agents.train_baseline("limit_holdem", "maskable_ppo", STEPS, opponent=caller, seed=0)
    result = evaluation.play_match("limit_holdem", [agent, caller], 200_000)
    note = f"One seed; the 95% interval is ±{10 * result.margin[0]:.0f}."
    yield Figure(f"MaskablePPO after {STEPS:,} steps", [result.mbb[0]], at_least=580, unit="mbb", note=note)
