"""Spots are solved by `CFRAgent(variant="dcfr+")` to 0.1% of the pot, each in a fresh process with compiled
kernels, on one thread. The time is CPU time, and includes building the tree and measuring. postflop-solver
(commit 9d1509f) is on no registry, so its side is **indirect**: times that were recorded on this kind of
processor in yardsticks, without building or measuring, and that are good to about a quarter. A yardstick is
the median CPU time of `np.add(a, b, out=a)` on 32 million float64, and is timed again in this run. The spots
are those of `tests/samples/spots.toml`, and of any file like it that `HOLDEM_SPOTS` names. The `libratus`
ones came from such a file: their boards and ranges are Carnegie Mellon's Sandholm Lab's, and are not in this
repository.
"""

from __future__ import annotations

import os
import statistics
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import agents
import evaluation
from benchmarks.harness import (
    CPU,
    WALL,
    Figure,
    Race,
    Row,
    alone,
    timed,
)
from regret_envs import load_game

TITLE = "Solving hold'em"
LONG = True

_FILES = Path(__file__).parents[1] / "tests" / "samples" / "spots.toml", os.environ.get("HOLDEM_SPOTS")
SPOTS = {
    name: spot
    for path in filter(None, _FILES)
    for name, spot in tomllib.loads(Path(path).read_text()).items()
}
VARIANT = "dcfr+"


def yardstick() -> float:
    a, b = np.ones(32_000_000), np.ones(32_000_000)
    return statistics.median(timed(lambda: np.add(a, b, out=a)) for _ in range(15))


def warm_and_alone(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """What a function returns in a fresh process that has loaded its kernels, with the peak in `bytes`."""
    result, peak = alone(_after_warm_up, work, *arguments)
    return result | {"bytes": peak}


def _after_warm_up(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    agents.CFRAgent("flop_holdem(ranks=4,suits=2)").learn(2).measure()
    return work(*arguments)


def solve(name: str, options: dict[str, Any], target: float, threads: int) -> dict[str, Any]:
    cpu, wall = CPU(), WALL()
    game = load_game(name, **options)
    agent = agents.CFRAgent(game, variant=VARIANT, threads=threads).learn(target=target)
    times = {"cpu": CPU() - cpu, "wall": WALL() - wall}
    value = evaluation.expected_returns(game, agent)[0]
    return times | {"iterations": agent.iterations, "value": value, "exploitability": agent.measure()}


def _score_network() -> dict[str, Any]:
    import torch

    torch.manual_seed(0)
    game, forward = load_game("flop_holdem"), [0.0]
    sizes = (game.observation_size, 128), (128, 128), (128, game.num_actions)
    first, second, last = (torch.nn.Linear(*size) for size in sizes)
    net = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)

    class Network(agents.Agent):
        def batch_probs(self, tensors: Any, masks: Any) -> Any:
            with torch.inference_mode():
                started = CPU()
                logits = net(torch.from_numpy(tensors))
                forward[0] += CPU() - started
                odds = logits.exp().numpy() * masks
            return odds / (odds @ np.ones((masks.shape[1], 1), np.float32))

    return {"cpu": timed(lambda: evaluation.exploitability(game, Network())), "forward": forward[0]}


def run() -> Iterator[Row]:
    unit, _ = alone(yardstick)
    yield Figure("one yardstick", [unit], unit="s")

    for name, spot in SPOTS.items():
        if "peer_yardsticks" in spot:
            solved = warm_and_alone(solve, "holdem", spot["options"], spot["options"]["pot"] / 1000, 1)
            assert abs(solved["value"] - spot["value"]) <= spot["value_error"] + 2 * solved["exploitability"]
            note = f"{solved['iterations']} iterations against {spot['peer_iterations']}"
            peer = "postflop-solver, indirect"
            yield Race(
                f"`{name}`", [solved["cpu"]], peer, [spot["peer_yardsticks"] * unit], at_least=3, note=note
            )
            limit, note = (
                spot["peer_megabytes"] + 300,
                f"the whole process; the peer's tables take {spot['peer_megabytes']}",
            )
            yield Figure(f"`{name}`: memory, in MB", [solved["bytes"] / 1e6], at_most=limit, note=note)

    errors = []
    for spot in SPOTS.values():
        ours = evaluation.exploitability(load_game("holdem", **spot["options"]), agents.RandomAgent())
        errors.append(abs(ours / spot["uniform_exploitability"] - 1))
    game = load_game("flop_holdem")
    for probs, known in (([1 / 3] * 3, 152.2267), ([0, 1, 0], 38.8305), ([0, 1e-12, 1 - 1e-12], 112.6461)):
        agent = agents.RandomAgent() if probs[0] else agents.FixedAgent(probs)
        errors.append(abs(evaluation.exploitability(game, agent) / known - 1))
    yield Figure(
        f"largest relative gap from {len(errors)} reference exploitabilities", [max(errors)], at_most=1e-4
    )

    scored = warm_and_alone(_score_network)
    work = "exact exploitability of a 128 by 128 network on `flop_holdem`"
    yield Race(work, [scored["cpu"]], "its forward passes", [scored["forward"]], at_most=2)
    yield Figure("memory for that network's exploitability, in GiB", [scored["bytes"] / 2**30], at_most=2)
