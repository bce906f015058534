"""Every method gets the same CPU time on one thread: 60 s on `flop_holdem`, and 30 s on the wide poker. That
includes building buckets and trees, and fitting a last policy network. Each method first tries four settings
for a quarter as long, and keeps the least exploitable, as estimated from 24 flops in hold'em. The final run
has a new seed, and its score is exact, in the real game, in chips. There is one final run, so read small
differences as ties. RETRE has a home advantage on the wide poker, since its defaults were chosen partly on
that game. An interrupted study resumes from `benchmarks/unfinished`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import agents
import regret_envs
from benchmarks.equal_time import Cells, train
from benchmarks.harness import (
    CPU,
    Figure,
    Row,
    timed,
)
from evaluation import exploitability
from regret_envs import Game

TITLE = "Abstraction, RETRE and deep learning at equal time"
LONG = True

POKER = "poker(ranks=8,sizes=30,raises=2)"
SECONDS = {"flop_holdem": 60, POKER: 30}


def bernstein(children: Any) -> Any:
    """A bound after Audibert et al. 2009, whose bonus scales with the spread and falls with the tries."""
    share = np.log(children.t + 1) / children.tries
    return children.value + children.spread * (np.sqrt(share / 2) + share)


BOUNDS = {"bernstein": bernstein}


class Method(NamedTuple):
    """A learner, and four settings to try. `abstract` in a setting holds the options of the abstraction."""

    learner: str
    settings: list[dict[str, Any]]


def methods(spec: str) -> dict[str, Method]:
    rates = {"nfsp": 0.004, "mmd": 0.012}
    faster, slower = ({name: {"learning_rate": rate * by} for name, rate in rates.items()} for by in (2, 0.5))
    smaller: list[dict[str, Any]]
    if spec == POKER:
        sizes = [(0.5, 1), (0.5, 1, 2), (0.25, 0.5, 1, 2, 4), (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 15)]
        smaller = [{"abstract": {"sizes": some}} for some in sizes]
    else:
        smaller = [{"abstract": {"buckets": (169, count)}} for count in (20, 60, 200, 600)]
    # The wide poker's abstractions are small enough for CFR to solve at once.
    blueprints = [one["abstract"] | {"resolve": False} for one in smaller]
    sampled = {} if spec == POKER else {"abstraction with MCCFR": Method("blueprint", blueprints)}
    plain, cards, wide = {"card_features": False}, {"card_features": True}, {"hidden": (128, 128)}
    return {
        "NFSP": Method("nfsp", [{}, faster["nfsp"], slower["nfsp"], {"anticipatory": 0.5}]),
        "MMD": Method("mmd", [{}, slower["mmd"], {"temperature": 0.1}, {"temperature": 0.04}]),
        "PPO": Method("maskable_ppo", [{}, {"ent_coef": 0.05}, {"ent_coef": 0.015}, {"opponent": "pool"}]),
        "Deep CFR": Method("deep_cfr", [plain, cards, cards | {"steps": 30}, cards | wide]),
        "MCCFR": Method("mccfr", [{}, {"sampling": "average"}, {"sampling": "outcome"}, {"baselines": True}]),
        "RETRE": Method("retre", [plain, cards, cards | {"bound": "ucb"}, cards | {"bound": "bernstein"}]),
        "abstraction with CFR": Method("dcfr", smaller),
        **sampled,
    }


def trained(
    game: Game, learner: str, setting: dict[str, Any], seconds: float, seed: int
) -> tuple[Any, float]:
    """An agent for the real game, and the CPU seconds that it took to get ready after it had learned."""
    options, started = dict(setting), CPU()
    if "bound" in options:
        options["bound"] = BOUNDS.get(options["bound"], options["bound"])
    small = regret_envs.abstract(game, **options.pop("abstract")) if "abstract" in options else game
    agent = train(learner, small, options, seconds - (CPU() - started), seed)
    fitting = timed(agent.network_policy) if hasattr(agent, "network_policy") else 0.0
    if learner == "blueprint":
        return agent.freeze(), fitting
    return agent if small is game else agents.lift(agent), fitting


def trial(game: Game, learner: str, setting: dict[str, Any], seconds: float) -> dict[str, float]:
    agent, fitting = trained(game, learner, setting, seconds, seed=0)
    score = exploitability(game, agent, boards=24 if game.name == "flop_holdem" else None)
    return {"score": score, "fitting": fitting}


def result(cells: Cells, spec: str, name: str, method: Method) -> dict[str, Any]:
    """A method's best setting, and the exact score of its final run."""
    game, seconds, learner = regret_envs.load_game(spec), SECONDS[spec], method.learner

    def work() -> dict[str, Any]:
        trained(game, learner, method.settings[0], 0, seed=0)  # so that loading kernels is in no one's time
        trials = [
            cells.get(f"{spec} {name} {i}", lambda one=one: trial(game, learner, one, seconds / 4))
            for i, one in enumerate(method.settings)
        ]
        best = min(range(len(trials)), key=lambda i: trials[i]["score"])
        agent, _ = trained(game, learner, method.settings[best], seconds - trials[best]["fitting"], seed=1)
        (agent.network_policy() if learner == "deep_cfr" else agent).save(
            cells.path(f"{spec} {name}", ".agent")
        )
        return {
            "best": best,
            "score": exploitability(game, agent),
        }

    found: dict[str, Any] = cells.get(f"{spec} {name}", work)
    return found


def refined(cells: Cells, spec: str, name: str) -> dict[str, float]:
    """The exact score of a final agent with re-solving, and the CPU seconds that scoring it took."""

    def work() -> dict[str, float]:
        game, started = regret_envs.load_game(spec), CPU()
        agent = agents.ResolvingAgent(game, agents.load_agent(cells.path(f"{spec} {name}", ".agent")))
        return {"score": exploitability(game, agent), "seconds": CPU() - started}

    found: dict[str, float] = cells.get(f"{spec} {name} re-solved", work)
    return found


def _written(setting: dict[str, Any]) -> str:
    flat = {key: value for key, value in setting.items() if key != "abstract"} | setting.get("abstract", {})
    return ", ".join(f"{key}={value}" for key, value in flat.items()) or "defaults"


def run() -> Iterator[Row]:
    cells = Cells("large_game_study")
    for spec, seconds in SECONDS.items():
        scores, game = {}, regret_envs.load_game(spec)
        for name, method in methods(spec).items():
            found = result(cells, spec, name, method)
            scores[name] = found["score"]
            yield Figure(
                f"`{spec}`: {name}", [found["score"]], note=f"With {_written(method.settings[found['best']])}"
            )
        best = min(scores, key=lambda name: scores[name])
        for name in dict.fromkeys([best, "abstraction with CFR"] if spec == POKER else [best]):
            again = refined(cells, spec, name)
            note = f"Re-solving and scoring every subgame took {again['seconds']:.0f} CPU seconds more"
            yield Figure(f"`{spec}`: {name}, with re-solving", [again["score"]], note=note)
        whole = cells.get(
            f"{spec} whole",
            lambda game=game, seconds=seconds: exploitability(game, train("dcfr", game, {}, seconds)),
        )
        yield Figure(f"`{spec}`: DCFR on the whole game, for comparison", [whole])
    cells.clear()
