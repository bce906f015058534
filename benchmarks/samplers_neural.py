"""CPU seconds of learning until exact exploitability is 0.3, with one fit of the policy network. Both sides
have Leduc with suit isomorphism, and networks with two hidden layers of 128 units. They race twice: both
keeping their advantage networks from one iteration to the next, as we do by default, and both training them
from scratch, as the paper does. An iteration then has 100 or 375 Adam steps for each seat, on either side.

The other settings are each side's own: our defaults, and those of OpenSpiel's example for its torch Deep CFR.
Its probabilities are scaled to sum to 1 over the legal actions. A run is scored each time that its seconds
have grown by a third, and is stopped at a cap. Where only theirs is stopped, the ratio is a lower bound. Ours
has three seeds, and OpenSpiel one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import agents
from benchmarks.harness import (
    Race,
    Row,
    peer,
    timed,
)
from benchmarks.peers import openspiel_game, pyspiel
from evaluation import exploitability

TITLE = "Deep CFR"
LONG = True

SEEDS, GOAL, CAP, HIDDEN = range(3), 0.3, 160.0, (128, 128)
#: The Adam steps in an iteration, by whether the networks start from scratch.
STEPS = {False: 100, True: 375}


def to_goal(
    iterate: Callable[[], object], fit: Callable[[], object], score: Callable[[], float], due: float
) -> tuple[float, float]:
    """The seconds and the best score, at the goal or the cap. The first score is `due` seconds in."""
    seconds, best = 0.0, float("inf")
    while True:
        while seconds < min(due, CAP):
            seconds += timed(iterate)
        fitting = timed(fit)
        best, due = min(best, score()), seconds * 4 / 3
        if best <= GOAL or seconds >= CAP:
            return seconds + fitting, best


def our_run(from_scratch: bool, seed: int) -> tuple[float, float]:
    options = {"hidden": HIDDEN, "from_scratch": from_scratch, "steps": STEPS[from_scratch], "seed": seed}
    agent = agents.DeepCFRAgent("leduc", **options)
    score = functools.partial(exploitability, agent.game, agent)
    return to_goal(lambda: agent.learn(1), agent.network_policy, score, 4.0)


def their_run(deep_cfr: Any, from_scratch: bool) -> tuple[float, float]:
    from open_spiel.python import policy

    game = openspiel_game("leduc")
    settings = {"policy_network_layers": HIDDEN, "advantage_network_layers": HIDDEN, "learning_rate": 1e-3}
    settings |= {"batch_size_advantage": 256, "batch_size_strategy": 256, "memory_capacity": 100_000}
    settings |= {"advantage_network_train_steps": STEPS[from_scratch], "policy_network_train_steps": 2500}
    settings |= {"num_traversals": 375, "reinitialize_advantage_networks": from_scratch}
    solver = deep_cfr.DeepCFRSolver(game, num_iterations=1, **settings)
    fit_policy, solver._learn_strategy_network = solver._learn_strategy_network, lambda: 0.0

    def fit() -> None:
        solver._reinitialize_policy_network()
        fit_policy()

    def probabilities(state: Any) -> dict[int, float]:
        probs = solver.action_probabilities(state)
        return {action: float(p) / float(sum(probs.values())) for action, p in probs.items()}

    def score() -> float:
        table = policy.tabular_policy_from_callable(game, probabilities)
        return pyspiel.exploitability(game, policy.python_policy_to_pyspiel_policy(table))

    return to_goal(solver.solve, fit, score, 24.0)


def run() -> Iterator[Row]:
    agents.DeepCFRAgent("leduc").learn(1)  # so that loading kernels and torch is in no one's time
    deep_cfr = peer("open_spiel.python.pytorch.deep_cfr")
    for from_scratch, how in ((False, "keeping the networks"), (True, "from scratch")):
        ours = [our_run(from_scratch, seed) for seed in SEEDS]
        theirs = [their_run(deep_cfr, from_scratch)] if deep_cfr else []
        note = "; ".join(
            f"{who} was stopped at the cap, at {score:.2f}"
            for who, runs in (("A run of ours", ours), ("Theirs", theirs))
            for _, score in runs
            if score > GOAL
        )
        our_seconds, their_seconds = ([seconds for seconds, _ in runs] for runs in (ours, theirs))
        stopped = any(score > GOAL for _, score in theirs)
        work = f"Deep CFR to {GOAL}, `leduc`, {how}"
        yield Race(work, our_seconds, "OpenSpiel", their_seconds, at_least=5, note=note, stopped=stopped)
