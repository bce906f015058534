"""Each figure is the CPU time of a fresh process on one thread, with compiled kernels. "The release" is the
first one, commit bb09f67, which runs the same script. RETRE has its defaults, plays its table, and is timed
from its constructor to the first exact measurement below 0.01, without the measurements. Compiled CFR's time
is that of building its tree and running the iterations that it needs. DCFR+ is the fastest of its variants on
that game. RETRE's defaults for wide games were chosen on these two pokers, among others.
"""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import agents
from benchmarks.harness import Figure, Race, Row
from benchmarks.release import ROOT, release_folder, run_on
from evaluation import exploitability, play_match

TITLE = "Sampling at compiled speed"
LONG = True

SEEDS, LARGE = range(3), "poker(ranks=13,rounds=3,suits=4)"
PYTHON_LEDUC = "benchmarks.python_leduc:Leduc"


def retre_to_goal(spec, seed):
    import time

    import agents
    import evaluation

    agents.RETREAgent("poker").learn(3)
    started = time.process_time()
    agent = agents.RETREAgent(spec, policy="table", seed=seed)
    seconds = time.process_time() - started
    while not agent.iterations or evaluation.exploitability(agent.game, agent) > 0.01:
        started = time.process_time()
        agent.learn(max(100, agent.iterations // 8))
        seconds += time.process_time() - started
    return seconds


def cfr_to_goal(spec, variant):
    import gc
    import time

    import agents

    needed = agents.CFRAgent(spec, variant=variant, threads=1).learn(target=0.01).iterations
    gc.collect()  # which frees the tree, so that it is compiled again
    started = time.process_time()
    agents.CFRAgent(spec, variant=variant, threads=1).learn(needed)
    return time.process_time() - started


def seconds_for_nodes(spec, sampling, nodes):
    import time

    import agents

    agents.MCCFRAgent(spec, sampling=sampling).learn(1)
    started = time.process_time()
    agent = agents.MCCFRAgent(spec, sampling=sampling).learn(nodes=nodes)
    return (time.process_time() - started) * nodes / agent.nodes_touched


def retre_peak_bytes(spec, seconds, path):
    import pathlib
    import time

    import agents

    end = time.process_time() + seconds
    agents.RETREAgent(spec).learn(10**9, callback=lambda _: time.process_time() < end).save(path)
    return 1024 * int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def both(function, *arguments, repeats=None):
    runs = [(*arguments, seed) for seed in SEEDS] if repeats is None else [arguments] * repeats
    pairs = [[run_on(folder, function, *run) for folder in (ROOT, release_folder())] for run in runs]
    return [ours for ours, _ in pairs], [theirs for _, theirs in pairs if theirs is not None]


def run() -> Iterator[Row]:
    spec = "poker(ranks=13,sizes=40)"
    ours, theirs = both(retre_to_goal, spec)
    yield Race(f"RETRE to 0.01, `{spec}`", ours, "the release", theirs, at_least=10)
    spec = "poker(ranks=8,sizes=30,raises=2)"
    turns = [
        [
            run_on(ROOT, retre_to_goal, spec, seed),
            *(run_on(ROOT, cfr_to_goal, spec, v) for v in ("dcfr", "dcfr+")),
        ]
        for seed in SEEDS
    ]
    ours, plain, best = zip(*turns, strict=True)
    yield Race(f"RETRE to 0.01, `{spec}`", ours, "our compiled DCFR", plain, at_least=1)
    yield Race(f"RETRE to 0.01, `{spec}`", ours, "our compiled DCFR+", best)

    assert math.isclose(*(exploitability(game, agents.RandomAgent()) for game in (PYTHON_LEDUC, "leduc")))
    ours, theirs = (
        [run_on(ROOT, seconds_for_nodes, game, "external", 1e7) for _ in SEEDS]
        for game in (PYTHON_LEDUC, "leduc")
    )
    yield Race(
        "external sampling, Leduc as a `PythonGame`, 10^7 nodes", ours, "the built-in game", theirs, at_most=2
    )
    ours, theirs = both(seconds_for_nodes, "goofspiel(cards=13)", "outcome", 1e7, repeats=3)
    yield Race("outcome sampling, `goofspiel(cards=13)`, 10^7 nodes", ours, "the release", theirs, at_least=3)

    if Path("/proc/self/status").exists() and release_folder():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("ours", "theirs")]
            # The first short run compiles the kernels.
            peaks = [
                [run_on(code, retre_peak_bytes, LARGE, seconds, str(path)) for seconds in (10, 120)][1]
                for code, path in zip((ROOT, release_folder()), paths, strict=True)
            ]
            for what, (ours, theirs) in (("peak memory", peaks), ("file", [p.stat().st_size for p in paths])):
                yield Race(
                    f"RETRE after two minutes on `{LARGE}`: {what}",
                    [ours],
                    "the release",
                    [theirs],
                    at_least=4,
                    unit="bytes",
                )
            match = play_match(LARGE, [agents.load_agent(path) for path in paths], 200_000)
        yield Figure(
            "its payoff against the release's agent", [match.mean[0]], note=f"±{match.margin[0]:.2g} chips"
        )
