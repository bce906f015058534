"""CPU seconds of learning until exact exploitability is 0.3, with one fit of the policy network. Ours has
three seeds, and is scored every four iterations. OpenSpiel's torch Deep CFR has the settings of its own
example, and one seed; it is scored each time that its time doubles, and stopped at a cap.
"""

from __future__ import annotations

from collections.abc import Iterator

import agents
from benchmarks.harness import Race, Row, cpu_seconds, peer, time_to
from benchmarks.peers import pyspiel
from evaluation import exploitability

TITLE = "Deep CFR"
LONG = True

SEEDS, CAP = range(3), 160.0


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
    seconds, due, best = 0.0, CAP / 8, float("inf")
    while due <= CAP:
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


def run() -> Iterator[Row]:
    agents.DeepCFRAgent("leduc").learn(1)  # so that loading kernels and torch is in no one's time
    theirs, note = their_deep()
    yield Race(
        "Deep CFR to 0.3, `leduc`", [our_deep(s) for s in SEEDS], "OpenSpiel", theirs, at_least=5, note=note
    )
