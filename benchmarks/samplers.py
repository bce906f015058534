"""Each solver learns in steps that grow by an eighth, and is scored exactly after each; only learning is
timed. Times are CPU seconds, and there are three seeds. OpenSpiel's external sampling is its C++ solver,
which has no linear discounting. Deep CFR's time includes one fit of the policy network. OpenSpiel's torch
Deep CFR has the settings of its own example, and one seed; it is scored each time that its time doubles, and
stopped at a cap.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import agents
from benchmarks import peers
from benchmarks.harness import Figure, Race, Row, cpu_seconds, peer, time_to
from benchmarks.peers import pyspiel
from evaluation import exploitability

TITLE = "Sampling solvers"
LONG = True

SEEDS, DEEP_CAP = range(3), 240.0


def our_external(spec: str, seed: int) -> float:
    agent = agents.MCCFRAgent(spec, seed=seed)
    return time_to(0.05, agent.learn, lambda: exploitability(agent.game, agent), 20)


def their_external(spec: str, seed: int) -> float:
    game = peers.openspiel_game(spec)
    solver = pyspiel.ExternalSamplingMCCFRSolver(game, seed=seed)

    def learn(iterations: int) -> None:
        for _ in range(iterations):
            solver.run_iteration()

    return time_to(0.05, learn, lambda: pyspiel.nash_conv(game, solver.average_policy(), True) / 2, 5000)


def our_deep(seed: int) -> float:
    agent, fits = agents.DeepCFRAgent("leduc", seed=seed), []

    def score() -> float:
        fits.append(cpu_seconds(agent.network_policy))
        return exploitability(agent.game, agent)

    return time_to(0.3, agent.learn, score, 4) + fits[-1]


def their_deep() -> tuple[list[float], str]:
    if not (deep_cfr := peer("open_spiel.python.pytorch.deep_cfr")):
        return [], ""
    from open_spiel.python import policy

    game = pyspiel.load_game("leduc_poker")
    settings = {"policy_network_layers": (64,), "advantage_network_layers": (64,), "learning_rate": 1e-3}
    settings |= {"batch_size_advantage": 256, "batch_size_strategy": 256, "memory_capacity": 100_000}
    settings |= {"advantage_network_train_steps": 375, "policy_network_train_steps": 2500}
    solver = deep_cfr.DeepCFRSolver(game, num_iterations=1, num_traversals=375, **settings)
    fit_policy, solver._learn_strategy_network = solver._learn_strategy_network, lambda: 0.0
    seconds, due, best = 0.0, DEEP_CAP / 16, float("inf")
    while due <= DEEP_CAP:
        while seconds < due:
            seconds += cpu_seconds(solver.solve)
        solver._reinitialize_policy_network()
        fitting = cpu_seconds(fit_policy)
        table = policy.tabular_policy_from_callable(game, solver.action_probabilities)
        best = min(best, pyspiel.exploitability(game, policy.python_policy_to_pyspiel_policy(table)))
        if best <= 0.3:
            return [seconds + fitting], ""
        due *= 2
    return [seconds + fitting], f"Theirs was stopped at the cap, at {best:.2f}"


def outcome_scaling() -> Iterator[Row]:
    spec, runs = "goofspiel(cards=13)", {}
    for nodes in (1e6, 1e7) * 3:
        agent = agents.MCCFRAgent(spec, sampling="outcome")
        seconds = cpu_seconds(functools.partial(agent.learn, nodes=nodes)) * nodes / agent.nodes_touched
        runs.setdefault(nodes, []).append(seconds)
    yield Race(f"outcome sampling, `{spec}`, 10^7 nodes", runs[1e7], "10^6 nodes", runs[1e6], at_most=13)
    note = f"{agent.num_infosets:,} sets"
    yield Figure(
        "its table, for each set visited", [agent.table_bytes / agent.num_infosets], unit="bytes", note=note
    )


def run() -> Iterator[Row]:
    # So that loading kernels and torch is in no one's time.
    agents.DeepCFRAgent("kuhn").learn(1)
    for spec in ("leduc", "liars_dice", "goofspiel"):
        agents.MCCFRAgent(spec).learn(1)
    for spec in ("leduc", "liars_dice"):
        ours, theirs = (
            [our_external(spec, s) for s in SEEDS],
            [their_external(spec, s) for s in SEEDS if pyspiel],
        )
        yield Race(f"external sampling to 0.05, `{spec}`", ours, "OpenSpiel", theirs, at_least=2)
    theirs, note = their_deep()
    yield Race(
        "Deep CFR to 0.3, `leduc`", [our_deep(s) for s in SEEDS], "OpenSpiel", theirs, at_least=5, note=note
    )
    yield from outcome_scaling()
    for name, spec, nodes, bar in [
        ("MCCFR", "leduc", 2e7, 0.05),
        ("DeepCFR", "leduc", 2e7, 0.2),
        ("DeepCFR", "kuhn", 2e6, 0.02),
    ]:
        learners = (getattr(agents, f"{name}Agent")(spec, seed=seed).learn(nodes=nodes) for seed in SEEDS)
        scores = [exploitability(spec, agent) for agent in learners]
        yield Figure(f"exploitability of `{name}Agent` on `{spec}`, {nodes:,.0f} nodes", scores, at_most=bar)
