"""`train_baseline` with its defaults, seeds 0 to 2, and the stochastic policy scored exactly.

A share is the agent's mean payoff over both seats against uniform play, divided by a best response's.
Self-play is against the latest policy unless a pool is named. Uniform play has an exploitability of 0.458 in
Kuhn and 2.37 in Leduc. The run of 5 million steps has one seed.

The runs that vary the entropy bonus have one seed too. They keep the policy after every rollout of their last
two thirds. If self-play only circled round the equilibrium, the average of those policies would be near it.
"""

from collections.abc import Iterator

import numpy as np

import agents
import evaluation
import regret_envs
from benchmarks.harness import (
    Figure,
    Row,
)
from regret_envs.engines.sequence_form import get_tree

TITLE = "RL baselines"
LONG = True

SEEDS = (0, 1, 2)
NAMES = {"maskable_ppo": "MaskablePPO", "ppo": "PPO", "a2c": "A2C", "dqn": "DQN"}


def share(game: str, algo: str, at_least: float | None = None) -> Figure:
    uniform = agents.RandomAgent()
    best = np.mean([evaluation.best_response(game, uniform, seat).value for seat in range(2)])
    trained = (agents.train_baseline(game, algo, 200_000, opponent=uniform, seed=seed) for seed in SEEDS)
    shares = [float(100 * evaluation.play_match(game, [agent, uniform]).mean[0] / best) for agent in trained]
    work = f"{NAMES[algo]} on {game}, 200,000 steps: share of the best response's value against random"
    return Figure(work, shares, at_least=at_least, unit="%")


def self_play(
    game: str,
    steps: int,
    at_most: float | None = None,
    opponent: str = "self",
    seeds: tuple[int, ...] = SEEDS,
) -> Figure:
    trained = (agents.train_baseline(game, "maskable_ppo", steps, seed=s, opponent=opponent) for s in seeds)
    values = [evaluation.exploitability(game, agent) for agent in trained]
    how = "self-play" if opponent == "self" else "self-play with a pool"
    return Figure(f"MaskablePPO on {game}, {steps:,} steps of {how}: exploitability", values, at_most=at_most)


def circling(ent_coef: float, steps: int = 500_000) -> Iterator[Figure]:
    """The last policy of a run, and the reach-weighted average of the policies before it."""
    tree, reaches = get_tree(regret_envs.load_game("leduc")), []

    def keep(agent: agents.SB3Agent) -> None:
        if agent.timesteps > steps / 3:
            reaches.append(tree.reach(tree.strategy_of(agent, range(2))))

    agent = agents.train_baseline("leduc", "maskable_ppo", steps, seed=0, ent_coef=ent_coef, callback=keep)
    work = f"MaskablePPO on leduc, {steps:,} steps of self-play, `ent_coef={ent_coef}`: exploitability"
    yield Figure(f"{work} of the last policy", [evaluation.exploitability("leduc", agent)])
    average = tree.normalise(np.mean(reaches, axis=0))
    yield Figure(f"{work} of the average of {len(reaches)}", [tree.nash_conv(average) / 2])


def run() -> Iterator[Row]:
    yield share("kuhn", "maskable_ppo", 98)
    yield share("leduc", "maskable_ppo", 87)
    for algo in ("ppo", "a2c", "dqn"):
        yield share("leduc", algo)
    yield self_play("kuhn", 200_000, 0.10)
    yield self_play("leduc", 500_000, 0.7)
    yield self_play("leduc", 500_000, opponent="pool")
    yield self_play("leduc", 5_000_000, seeds=SEEDS[:1])
    for ent_coef in (0.13, 0.04):
        yield from circling(ent_coef)
