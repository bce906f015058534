"""Spots are solved by `CFRAgent(variant="dcfr+")` to 0.1% of the pot, each in a fresh process with compiled
kernels, on one thread. The time is CPU time, and includes building the tree and measuring. postflop-solver
(commit 9d1509f) is on no registry, so its side is **indirect**: times that were recorded on this kind of
processor in yardsticks, without building or measuring, and that are good to about a quarter. A yardstick is
the median CPU time of `np.add(a, b, out=a)` on 32 million float64, and is timed again in this run. The spots
are read from the file that `HOLDEM_SPOTS` names, which is not part of this repository, and are skipped
without it. The `libratus` ones have the boards and ranges that Carnegie Mellon's Sandholm Lab published.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import agents
import evaluation
from benchmarks.harness import Figure, Race, Row, cpu_seconds
from regret_envs import load_game

TITLE = "Solving hold'em"
LONG = True

SPOTS = Path(os.environ.get("HOLDEM_SPOTS", Path(__file__).parents[2] / "shared" / "holdem" / "spots.json"))
VARIANT = "dcfr+"


def yardstick() -> float:
    a, b = np.ones(32_000_000), np.ones(32_000_000)
    return statistics.median(cpu_seconds(lambda: np.add(a, b, out=a)) for _ in range(15))


def alone(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, work, *arguments).result()


def _with_memory(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    agents.CFRAgent("flop_holdem(ranks=4,suits=2)").learn(2).measure()
    result = work(*arguments)
    # Not ru_maxrss where Linux has better, since that counts the parent's memory before the exec.
    status = Path("/proc/self/status")
    peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else None
    return result | {"bytes": 1024 * int(peak or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)}


def solve(name: str, options: dict[str, Any], target: float, threads: int) -> dict[str, Any]:
    cpu, wall = time.process_time(), time.perf_counter()
    game = load_game(name, **options)
    agent = agents.CFRAgent(game, variant=VARIANT, threads=threads).learn(target=target)
    times = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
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
                started = time.process_time()
                logits = net(torch.from_numpy(tensors))
                forward[0] += time.process_time() - started
                odds = logits.exp().numpy() * masks
            return odds / (odds @ np.ones((masks.shape[1], 1), np.float32))

    return {"cpu": cpu_seconds(lambda: evaluation.exploitability(game, Network())), "forward": forward[0]}


def run() -> Iterator[Row]:
    spots = json.loads(SPOTS.read_text()) if SPOTS.exists() else {}
    unit = alone(_yardstick_alone)["seconds"]
    yield Figure("one yardstick", [unit], unit="s")

    for name, spot in spots.items():
        if "peer_yardsticks" in spot:
            solved = alone(solve, "holdem", spot["options"], spot["options"]["pot"] / 1000, 1)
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
    for spot in spots.values():
        ours = evaluation.exploitability(load_game("holdem", **spot["options"]), agents.RandomAgent())
        errors.append(abs(ours / spot["uniform_exploitability"] - 1))
    game = load_game("flop_holdem")
    for probs, known in (([1 / 3] * 3, 152.2267), ([0, 1, 0], 38.8305), ([0, 1e-12, 1 - 1e-12], 112.6461)):
        agent = agents.RandomAgent() if probs[0] else agents.FixedAgent(probs)
        errors.append(abs(evaluation.exploitability(game, agent) / known - 1))
    yield Figure(
        f"largest relative gap from {len(errors)} reference exploitabilities", [max(errors)], at_most=1e-4
    )

    scored = alone(_score_network)
    work = "exact exploitability of a 128 by 128 network on `flop_holdem`"
    yield Race(work, [scored["cpu"]], "its forward passes", [scored["forward"]], at_most=2)
    yield Figure("memory for that network's exploitability, in GiB", [scored["bytes"] / 2**30], at_most=2)


def _yardstick_alone() -> dict[str, Any]:
    return {"seconds": yardstick()}
