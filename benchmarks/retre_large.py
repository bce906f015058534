"""RETRE with default options learns for 30 CPU seconds, and then fits its policy network. Each form of MCCFR
that fits the game gets as long as those two took together, and memory enough. They then play 100,000
duplicate episodes, and a network responder with 5 million nodes bounds each one's exploitability. There are
three seeds. Payoffs are in chips or points.
"""

from __future__ import annotations

import collections
import time
from collections.abc import Iterator

from agents import MCCFRAgent, RETREAgent
from agents.core.learner import Learner
from benchmarks.harness import Figure, Row, cpu_seconds
from evaluation import approximate_exploitability, play_match
from regret_envs import load_game

TITLE = "RETRE on games that no one can enumerate"
LONG = True

SECONDS, EPISODES, BUDGET, SEEDS = 30, 100_000, 5e6, range(3)
GAMES = {
    "poker(ranks=13,rounds=3,suits=4)": ("external", "outcome"),
    "patrol(size=7,horizon=10)": ("outcome",),
}


def learn(agent: Learner, seconds: float) -> float:
    """Learn for this much CPU time. Returns how much it took, with the last iteration."""
    end = time.process_time() + seconds
    return cpu_seconds(lambda: agent.learn(10**9, callback=lambda _: time.process_time() < end))


def compare(spec: str, samplings: tuple[str, ...]) -> Iterator[Row]:
    game = load_game(spec)
    RETREAgent(game).learn(2)  # so that loading kernels and torch is in no one's time
    bounds, wins, lows = (collections.defaultdict(list) for _ in range(3))
    for seed in SEEDS:
        ours = RETREAgent(game, seed=seed)
        seconds = learn(ours, SECONDS) + cpu_seconds(ours.network_policy)
        bounds["RETRE"].append(approximate_exploitability(game, ours, BUDGET, seed=seed).value)
        for sampling in samplings:
            name = f"{sampling} sampling"
            rival = MCCFRAgent(game, sampling=sampling, max_bytes=8 << 30, seed=seed)
            learn(rival, seconds)
            bounds[name].append(approximate_exploitability(game, rival, BUDGET, seed=seed).value)
            match = play_match(game, [ours, rival], EPISODES, seed=seed)
            wins[name].append(match.mean[0])
            lows[name].append(match.mean[0] - 1.96 * match.stderr[0])
            del rival
    for name, means in wins.items():
        note = f"The lowest end of any seed's 95% interval is {min(lows[name]):.3g}"
        yield Figure(f"`{spec}`: RETRE's payoff against {name}", means, at_least=0, note=note)
    for name, values in bounds.items():
        yield Figure(f"`{spec}`: exploitability of {name}, at least", values)


def run() -> Iterator[Row]:
    for spec, samplings in GAMES.items():
        yield from compare(spec, samplings)
