"""RETRE with default options learns for 30 CPU seconds, and then fits its policy network. So does Deep CFR.
Each other rival gets as long as RETRE took for both, with its default options and memory enough. They then
play 100,000 duplicate episodes, and a network responder with 2 million nodes bounds each one's
exploitability. There is one seed. Payoffs are in chips or points.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from functools import partial

from agents import DeepCFRAgent, MCCFRAgent, MMDAgent, RETREAgent
from agents.core.learner import Learner
from benchmarks.harness import (
    Figure,
    Row,
    learn_for,
    timed,
)
from evaluation import approximate_exploitability, play_match
from regret_envs import load_game

TITLE = "RETRE on games that no one can enumerate"
LONG = True

SECONDS, EPISODES, BUDGET, SEEDS = 30, 100_000, 2e6, range(1)
RIVALS = {
    "external sampling": partial(MCCFRAgent, sampling="external", max_bytes=8 << 30),
    "outcome sampling": partial(MCCFRAgent, sampling="outcome", max_bytes=8 << 30),
    "Deep CFR": DeepCFRAgent,
    "MMD": MMDAgent,
}
#: A traversal of the patrol game is too large for external sampling, and so for Deep CFR.
GAMES = {
    "poker(ranks=13,rounds=3,suits=4)": tuple(RIVALS),
    "patrol(size=7,horizon=10)": ("outcome sampling", "MMD"),
}


def learn(agent: Learner, seconds: float) -> float:
    """Learn for this much CPU time. Returns how much it took, with the last iteration."""
    return timed(lambda: learn_for(agent, seconds))


def compare(spec: str, rivals: tuple[str, ...]) -> Iterator[Row]:
    game = load_game(spec)
    RETREAgent(game).learn(2)  # so that loading kernels and torch is in no one's time
    bounds, wins, margins = (collections.defaultdict(list) for _ in range(3))
    for seed in SEEDS:
        ours = RETREAgent(game, seed=seed)
        learning, fitting = learn(ours, SECONDS), timed(ours.network_policy)
        bounds["RETRE"].append(approximate_exploitability(game, ours, BUDGET, seed=seed).value)
        for name in rivals:
            rival = RIVALS[name](game, seed=seed)
            learn(rival, learning if name == "Deep CFR" else learning + fitting)
            bounds[name].append(approximate_exploitability(game, rival, BUDGET, seed=seed).value)
            match = play_match(game, [ours, rival], EPISODES, seed=seed)
            wins[name].append(match.mean[0])
            margins[name].append(1.96 * match.stderr[0])
            del rival
    for name, means in wins.items():
        note = f"Its 95% interval is ±{max(margins[name]):.2g}"
        yield Figure(f"`{spec}`: RETRE's payoff against {name}", means, note=note)
    for name, values in bounds.items():
        yield Figure(f"`{spec}`: exploitability of {name}, at least", values)


def run() -> Iterator[Row]:
    for spec, rivals in GAMES.items():
        yield from compare(spec, rivals)
