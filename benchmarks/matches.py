"""Leduc, between CFR+ agents.

The peer is OpenSpiel's `State` in a Python loop, with the same two policies as dictionaries from information
states. Coverage is the share of 1,000 seeded matches of 1,000 episodes whose 95% interval holds the exact
value; the unlike agents have had 1,000 and 10 iterations, and AIVAT knows the first one's strategy only. A
cut compares the spread of those matches' estimates with that of plain ones.
"""

import random
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

import agents
import regret_envs
from benchmarks.harness import Figure, Race, Row, peer, seconds_each
from evaluation import play_match

TITLE = "Matches"

EPISODES = 100_000


def as_dictionary(start: Any, agent: Any) -> dict[str, tuple[list[int], list[float]]]:
    """Our policy on OpenSpiel's information states, by walking the two games together."""
    table, stack = {}, [(start, agent.game.initial_state())]
    while stack:
        theirs, ours = stack.pop()
        if theirs.is_chance_node():
            # OpenSpiel numbers the six cards, and we the three ranks.
            stack += [(theirs.child(card), ours.child(card // 2)) for card, _ in theirs.chance_outcomes()]
        elif not theirs.is_terminal():
            legal = theirs.legal_actions()
            table[theirs.information_state_string()] = (
                legal,
                agent.action_probs(ours.observation())[legal].tolist(),
            )
            stack += [(theirs.child(action), ours.child(action)) for action in legal]
    return table


def openspiel_episode(players: list[Any], exact: float) -> list[float]:
    if (pyspiel := peer("pyspiel")) is None:
        return []
    game, rng, returns = pyspiel.load_game("leduc_poker"), random.Random(0), []
    tables = [as_dictionary(game.new_initial_state(), agent) for agent in players]

    def episodes() -> None:
        for turn in range(2000):
            state = game.new_initial_state()
            while not state.is_terminal():
                if state.is_chance_node():
                    actions, probs = zip(*state.chance_outcomes(), strict=True)
                else:
                    actions, probs = tables[(state.current_player() + turn) % 2][
                        state.information_state_string()
                    ]
                state.apply_action(rng.choices(actions, probs)[0])
            returns.append(state.returns()[turn % 2])

    seconds = seconds_each(episodes, per=2000)
    assert abs(np.mean(returns) - exact) < 5 * np.std(returns) / len(returns) ** 0.5, "not the same match"
    return seconds


def run() -> Iterator[Row]:
    game = regret_envs.load_game("leduc")
    solved, rough = (agents.CFRAgent(game).learn(iterations) for iterations in (1000, 10))
    unlike = [solved, rough]
    ours = seconds_each(lambda: play_match(game, unlike, EPISODES), per=EPISODES)
    theirs = openspiel_episode(unlike, play_match(game, unlike).mean[0])
    yield Race("A sampled episode", ours, "OpenSpiel's Python loop", theirs, at_least=30)
    with mock.patch("evaluation.match.sampled.as_tables", return_value=None):
        general = seconds_each(lambda: play_match(game, unlike, EPISODES), per=EPISODES)
    yield Race(
        "A sampled episode, by the fast path for tables", ours, "our general playout", general, at_least=1.5
    )

    functions = [agents.FunctionAgent(agent.action_probs, batched=True) for agent in unlike]
    users = seconds_each(lambda: play_match(game, functions, EPISODES), per=EPISODES)
    yield Race("A sampled episode between users' batched agents", users, "OpenSpiel's Python loop", theirs)
    yield Race("A sampled episode between users' batched agents", users, "our own tables", ours, at_most=2)

    for players, who, cut in ((unlike, "unlike agents", 45), ([solved, solved], "equilibrium self-play", 95)):
        exact, spread = play_match(game, players).mean[0], {}
        for method in ("plain", "duplicate", "aivat"):
            results = [play_match(game, players, 1000, method=method, seed=seed) for seed in range(1000)]
            spread[method] = np.std([result.mean[0] for result in results])
            covered = 100 * np.mean([abs(result.mean[0] - exact) <= result.margin[0] for result in results])
            miss = f"Coverage of {method} intervals, {who}: points away from 95%"
            yield Figure(miss, [abs(covered - 95)], at_most=2, note=f"It is {covered:.1f}%.")
        for method, target in (("duplicate", None), ("aivat", cut)):
            work = f"Cut in standard deviation by {method}, {who}"
            yield Figure(work, [100 * (1 - spread[method] / spread["plain"])], at_least=target, unit="%")
