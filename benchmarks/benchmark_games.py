"""Each game is scored in a fresh process whose kernels are compiled. The first score builds the tree, and
scores the uniform policy. A later one scores a table, of the *rising* policy that plays each legal action in
proportion to its id plus 1. Times are CPU seconds, summed over both threads where a sweep has two, unless a
row says otherwise. A yardstick is the time of `a += b` on two arrays of 32 million float64.

Every run checks its values against published ones: for the phantom games to 1e-9, and for the others against
nashbench's float32 to 1e-5. nashbench needs Python 3.12, so `NASHBENCH_PYTHON` names an interpreter that has
it. It runs on the CPU, and both of its scores are of the uniform policy; its first includes JAX's compiling.
Its phantom games are too slow there to race, and its Battleship runs out of memory at 19 GiB.

The network has two hidden layers of 128 units, in torch, on one thread. Its *own passes* are the time inside
the policy function. OpenSpiel's loop makes random moves and builds the mover's information-state tensor.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents import CFRAgent, FunctionAgent, RandomAgent, tabulate
from benchmarks.environments import openspiel_state, self_play
from benchmarks.harness import CPU, WALL, Figure, Race, Row, alone, in_turns, timed
from benchmarks.peers import pyspiel
from benchmarks.public_tree import yardstick
from evaluation import expected_returns, exploitability
from regret_envs import Game, load_game
from regret_envs.engines.sequence_form import get_tree
from regret_envs.loading.adapters.twins import twin_of

TITLE = "The field's benchmark games"
LONG = True

#: Seat 0's value and each seat's best response, under the uniform policy and the rising one.
PHANTOM = {
    "phantom_ttt": (0.2968253968, 0.953125, 0.6243386243, 0.3175750817, 0.9917447543, 0.8467864198),
    "dark_hex": (1 / 3, 1, 0.8328042328, 0.3376085437, 1, 0.9558748679),
    "phantom_ttt(abrupt=True)": (
        0.3162748278,
        0.8471395503,
        0.3915288801,
        0.3895608989,
        0.9559095324,
        0.6648227036,
    ),
    "dark_hex(abrupt=True)": (
        0.2669257055,
        0.9080302028,
        0.6171792328,
        0.3701367676,
        0.9795752744,
        0.8511064179,
    ),
}
#: nashbench's name, and the exploitability that it gives those policies.
OTHERS = {
    "liars_dice(dice=2,sides=5)": ("liars_dice", (0.890598, 0.900328)),
    "goofspiel(cards=6,prizes='random')": ("goofspiel", (0.811111, 0.875379)),
    "oshi_zumo": ("oshi_zumo", (0.996456,)),
    "battleship": (None, ()),
}


def rising(observation: Any) -> Any:
    weights = observation["action_mask"] * np.arange(1.0, 1 + observation["action_mask"].shape[1])
    return weights / weights.sum(axis=1, keepdims=True)


def score(spec: str) -> dict[str, Any]:
    game, figures = load_game(spec), []

    def values(agent: Any) -> None:
        expected, best = get_tree(game).values_of([agent] * 2)  # what `exploitability` sums
        figures.append([expected[0], *best])

    first = timed(lambda: values(RandomAgent()))
    table, started = tabulate(game, FunctionAgent(rising, batched=True)), WALL()
    later = timed(lambda: values(table))
    result = {"first": first, "later": [later], "wall": WALL() - started, "uniform": sum(figures[0][1:]) / 2}
    result["later"] += [timed(lambda: exploitability(game, table)) for _ in range(4 * (later < 5))]
    if spec in PHANTOM:
        np.testing.assert_allclose(np.ravel(figures), PHANTOM[spec], rtol=0, atol=1e-9)
    else:
        known = OTHERS[spec][1]
        np.testing.assert_allclose(
            [sum(one[1:]) / 2 for one in figures[: len(known)]], known, rtol=0, atol=1e-5
        )
    return result


def score_network(game: Game) -> tuple[float, float]:
    """The seconds of the score, and those of them that the policy took."""
    import torch

    layers = [torch.nn.Linear(game.observation_size, 128), torch.nn.ReLU(), torch.nn.Linear(128, 128)]
    network, own = torch.nn.Sequential(*layers, torch.nn.ReLU(), torch.nn.Linear(128, game.num_actions)), 0.0

    @torch.no_grad()
    def policy(observation: Any) -> Any:
        nonlocal own
        started, masks = CPU(), torch.from_numpy(observation["action_mask"])
        probs = (
            network(torch.from_numpy(observation["observation"]))
            .masked_fill(masks == 0, -torch.inf)
            .softmax(-1)
        )
        own += CPU() - started
        return probs

    return timed(lambda: exploitability(game, FunctionAgent(policy, batched=True))), own


def study(spec: str) -> Iterator[Row]:
    game = load_game(spec)
    table = tabulate(game, RandomAgent())
    later = timed(lambda: exploitability(game, table))
    whole, own = score_network(game)
    work = f"scoring a network on `{spec}`, less a table's score"
    yield Race(work, [whole - later], "its own passes", [own], at_most=1.3)
    agent = CFRAgent(game, variant="dcfr+", threads=1)
    seconds = timed(lambda: agent.learn(target=1e-3))
    note = f"{agent.iterations} iterations of DCFR+, at a value of {expected_returns(game, agent)[0]:.4f}"
    yield Figure(f"`{spec}` solved to 1e-3", [seconds], unit="s", note=note)


def nashbench(name: str) -> dict[str, float]:
    if not (python := os.environ.get("NASHBENCH_PYTHON")):
        return {}
    done = subprocess.run(
        [python, Path(__file__).with_name("nashbench_score.py"), name], stdout=subprocess.PIPE
    )
    done.check_returncode()
    return json.loads(done.stdout)


def scores(spec: str, unit: float) -> Iterator[Row]:
    (ours, peak), abrupt = alone(score, spec), "abrupt" in spec
    first, later = f"the first score, `{spec}`", f"a later score, `{spec}`"
    if spec in OTHERS and (name := OTHERS[spec][0]):
        theirs = nashbench(name)
        assert abs(theirs.get("exploitability", ours["uniform"]) - ours["uniform"]) < 1e-5
        yield Race(first, [ours["first"]], "nashbench", [theirs["first"]] if theirs else [], at_least=2)
        yield Race(later, ours["later"], "nashbench", [theirs["later"]] if theirs else [], at_least=20)
    else:
        targets = (None, None) if spec in OTHERS else (None, 2000) if abrupt else (1000, 40)
        again = (f"{later}, by the wall clock", [ours["wall"]]) if abrupt else (later, ours["later"])
        for (work, seconds), most in zip([(first, [ours["first"]]), again], targets, strict=True):
            note = f"{np.median(seconds):.3g} s"
            yield Figure(work, [one / unit for one in seconds], at_most=most, unit="yardsticks", note=note)
    gibibytes = 4 if spec in OTHERS else 5 if abrupt else 2
    yield Figure(f"peak memory, `{spec}`", [peak / 2**30], at_most=gibibytes, unit="GiB")


def run() -> Iterator[Row]:
    for spec in ("phantom_ttt", "dark_hex", "battleship") if pyspiel else ():
        ours, theirs = in_turns(self_play(spec), openspiel_state(twin_of(load_game(spec)).game))
        yield Race(
            f"A move in `self_play_env`, `{spec}`, 1,024 games", ours, "OpenSpiel's loop", theirs, at_least=10
        )
    unit, _ = alone(yardstick)
    yield Figure("one yardstick", [unit], unit="s")
    for spec in [*PHANTOM, *OTHERS]:
        yield from scores(spec, unit)
    yield from study("phantom_ttt")
