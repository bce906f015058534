"""The self-play learners with their defaults, seeds 0 to 2, scored exactly, in CPU seconds of learning.

A run is scored at intervals that grow by an eighth, and ends as soon as it is at its goal. So a time is that
of the first score at the goal, and a later policy may be worse again. A run that is not there at its cap is
reported by its exploitability at the cap. The defaults were tuned on Kuhn and Leduc with another seed.
Goofspiel was kept out of the tuning, except that MMD's temperature for simultaneous moves was chosen on it.
PSRO with exact responses draws nothing, so it has one run.

OpenSpiel's NFSP has the settings of its Leduc example, on a tree equal to ours, and like ours two hidden
layers of 64 units. It has one run, which is cut off at twelve times our time. In the race of environments,
both sides draw random legal actions, build every observation and mask, and restart finished games.
"""

import functools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import agents
import evaluation
import regret_envs
from benchmarks.environments import BATCH, STEPS, pgx_batch
from benchmarks.harness import Figure, Race, Row, cpu_seconds, peer, seconds_each
from benchmarks.peers import openspiel_game
from regret_envs.engines.playout import sample
from regret_envs.policy import uniform

TITLE = "Self-play"
LONG = True

SEEDS = (0, 1, 2)
NAMES = {"nfsp": "NFSP", "mmd": "MMD", "psro": "PSRO with exact responses"}


def until(
    goal: float, cap: float, learn: Callable[[int], object], score: Callable[[], float], first: int
) -> list[tuple[float, float]]:
    """The CPU seconds and the score at each measurement, up to the goal or the cap."""
    curve, done = [(0.0, score())], 0
    while curve[-1][1] > goal and (spent := curve[-1][0]) < cap:
        more = max(first, done // 8)
        if done:
            more = min(more, 1 + int((cap - spent) * done / spent))
        curve.append((spent + cpu_seconds(functools.partial(learn, more)), score()))
        done += more
    return curve


def curves(name: str, game: str, goal: float, cap: float) -> list[list[tuple[float, float]]]:
    agents.make(name, game).learn(2)  # compiles
    learners = [agents.make(name, game, seed=seed) for seed in (SEEDS[:1] if name == "psro" else SEEDS)]
    first = 1 if name == "psro" else 10
    return [
        until(goal, cap, agent.learn, functools.partial(evaluation.exploitability, game, agent), first)
        for agent in learners
    ]


def result(name: str, game: str, goal: float, cap: float, runs: list[list[tuple[float, float]]]) -> Figure:
    seconds, scores = zip(*(run[-1] for run in runs), strict=True)
    if max(scores) <= goal:
        return Figure(f"{NAMES[name]} on {game}: CPU seconds to reach {goal}", seconds, at_most=cap, unit="s")
    work = f"{NAMES[name]} on {game}: exploitability after {cap} CPU seconds, or on reaching {goal}"
    return Figure(work, scores, at_most=goal)


def openspiel_nfsp(goal: float, cap: float) -> tuple[float, float]:
    """Its CPU seconds and its exploitability, at the goal or the cap."""
    from open_spiel.python import policy, rl_environment
    from open_spiel.python.algorithms import exploitability
    from open_spiel.python.pytorch import nfsp

    game = openspiel_game("leduc")
    env = rl_environment.Environment(game)
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    settings = {"replay_buffer_capacity": 200_000, "reservoir_buffer_capacity": 2_000_000}
    settings |= {"anticipatory_param": 0.1, "update_target_network_every": 19_200, "discount_factor": 1.0}
    settings |= {"epsilon_start": 0.06, "epsilon_end": 0.001, "epsilon_decay_duration": 20_000_000}
    seats = [nfsp.NFSP(seat, *sizes, [64, 64], **settings) for seat in range(2)]

    def learn(episodes: int) -> None:
        for _ in range(episodes):
            step = env.reset()
            while not step.last():
                step = env.step([seats[step.observations["current_player"]].step(step).action])
            for agent in seats:
                agent.step(step)

    def average(state: Any) -> dict[int, float]:
        seat, legal = state.current_player(), state.legal_actions()
        seen = {"info_state": [state.information_state_tensor()] * 2, "legal_actions": [legal] * 2}
        step = rl_environment.TimeStep(seen | {"current_player": seat}, None, None, None)
        with seats[seat].temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
            probs = seats[seat].step(step, is_evaluation=True).probs
        return {action: probs[action] for action in legal}

    def score() -> float:
        return exploitability.exploitability(game, policy.tabular_policy_from_callable(game, average))

    return until(goal, cap, learn, score, 20_000)[-1]


def race_nfsp(runs: list[list[tuple[float, float]]]) -> Race:
    ours = [next(seconds for seconds, score in run if score <= 0.5) for run in runs]
    work, name = "NFSP to 0.5 on leduc", "OpenSpiel's NFSP"
    if not (peer("pyspiel") and peer("open_spiel.python.pytorch.nfsp")):
        return Race(work, ours, name, [], at_least=10)
    seconds, score = openspiel_nfsp(0.5, 12 * statistics.median(ours))
    note = f"the peer was cut off at {score:.2f}, so the ratio is a lower bound" if score > 0.5 else ""
    return Race(work, ours, name, [seconds], at_least=10, note=note)


def race_steps() -> Iterator[Race]:
    env, rng, pgx = regret_envs.self_play_env("leduc", BATCH), np.random.default_rng(0), peer("pgx")
    info = env.reset(seed=0)[1]

    def steps() -> None:
        nonlocal info
        for _ in range(STEPS):
            info = env.step(sample(uniform(info["action_mask"]), rng.random(BATCH)))[4]

    ours, work = seconds_each(steps, per=BATCH * STEPS), "A move in `self_play_env`, Leduc, 1,024 games"
    yield Race(work, ours, "pgx", pgx_batch(pgx, scan=False) if pgx else [], at_least=3)
    yield Race(work, ours, "pgx, scanned", pgx_batch(pgx, scan=True) if pgx else [])


def to_goal(name: str, game: str, goal: float, cap: float) -> Iterator[Row]:
    runs = curves(name, game, goal, cap)
    yield result(name, game, goal, cap, runs)
    if (name, game) == ("nfsp", "leduc"):
        yield race_nfsp(runs)


def held_out(name: str) -> Figure:
    game, iterations = "goofspiel(cards=4)", 30 if name == "psro" else 300
    learners = [agents.make(name, game, seed=seed) for seed in (SEEDS[:1] if name == "psro" else SEEDS)]
    scores = [evaluation.exploitability(game, agent.learn(iterations)) for agent in learners]
    note = f"uniform play has {evaluation.exploitability(game, agents.RandomAgent()):.3f}"
    return Figure(f"{NAMES[name]} on {game}: exploitability after {iterations} iterations", scores, note=note)


def run() -> Iterator[Row]:
    for name, goal in (("nfsp", 0.1), ("mmd", 0.15), ("psro", 0.01)):
        yield from to_goal(name, "leduc", goal, 300)
    for name in NAMES:
        yield from to_goal(name, "kuhn", 0.02, 60)
    yield from map(held_out, NAMES)
    yield from race_steps()
