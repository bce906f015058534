"""`BlueprintAgent` and MaskablePPO in self-play each learn for the same CPU time on one thread, with default
options. Matches use AIVAT. Local best response gives a lower bound on
exploitability, and lower is better. Figures are thousandths of a big blind a hand, with the ends of a 95%
interval in brackets, from one seed. Moves are timed in hands of `bets="any"`, against an opponent that calls
until the river and then often makes the smallest raises, each of which starts a new subgame. An interrupted
run resumes from `benchmarks/unfinished`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import agents
import regret_envs
from benchmarks.equal_time import Cells, train
from benchmarks.harness import (
    CPU,
    Figure,
    Row,
)
from evaluation import approximate_exploitability, play_match
from regret_envs import Game

TITLE = "A hold'em opponent in ten minutes"
LONG = True

SECONDS = 600
#: Hands of a match against each rival, and of local best response in each seat.
HANDS, RESPONSE_HANDS = {"EquityAgent": 1600, "always-call": 500, "PPO": 800}, 200


def trained(cells: Cells, game: Game, name: str) -> Any:
    path = cells.path(f"{game} {name}", ".agent")
    if not path.exists():
        train(name, game, {}, SECONDS).save(path)
    return agents.load_agent(path)


def interval(mean: float, stderr: float, game: Any) -> list[float]:
    return [1000 * (mean + side * 1.96 * stderr) / game.big_blind for side in (-1, 0, 1)]


def match(game: Game, ours: Any, rival: Any, hands: int) -> list[float]:
    result = play_match(game, [ours, rival], hands, method="aivat")
    return interval(result.mean[0], result.stderr[0], game)


def local_best_response(game: Game, agent: Any) -> list[float]:
    bound = approximate_exploitability(game, agent, responder="lbr", episodes=RESPONSE_HANDS)
    return interval(bound.value, bound.stderr, game)


def move_seconds(blueprint: Any) -> list[float]:
    game = regret_envs.load_game("holdem", bets="any")
    agent, rng, seconds = agents.lift(blueprint, game), np.random.default_rng(0), []
    for hand in range(60):
        state = game.initial_state()
        while state.player != regret_envs.TERMINAL:
            if state.player == regret_envs.CHANCE:
                move = rng.choice([card for card, _ in state.chance_outcomes()])
            elif state.player == hand % 2:
                started = CPU()
                move = agent.act(state, rng)
                seconds.append(CPU() - started)
            else:
                raises = [action for action in state.legal_actions() if action >= 2]
                move = raises[0] if raises and str(state).startswith("river") and rng.random() < 0.7 else 1
            state = state.child(int(move))
    return seconds


def rivals_of(cells: Cells, game: Game) -> dict[str, Any]:
    calling = agents.FixedAgent(np.eye(game.num_actions)[1], game=game)
    return {
        "EquityAgent": agents.EquityAgent(game),
        "always-call": calling,
        "PPO": trained(cells, game, "maskable_ppo"),
    }


def run() -> Iterator[Row]:
    cells, game = Cells("blueprint"), regret_envs.load_game("holdem")
    ours, rivals = trained(cells, game, "blueprint"), rivals_of(cells, game)
    for name, rival in rivals.items():
        won = cells.get(f"match {name}", partial(match, game, ours, rival, HANDS[name]))
        yield Figure(f"Winnings against {name}, in {HANDS[name]:,} hands", won, at_least=0, unit="mbb")
    for name, agent in {"the blueprint agent": ours, **rivals}.items():
        lost = cells.get(f"lbr {name}", partial(local_best_response, game, agent))
        yield Figure(f"What local best response wins from {name}", lost, unit="mbb")
    seconds = cells.get("moves", partial(move_seconds, ours))
    yield Figure("Its slowest move", [max(seconds)], at_most=2, unit="s", note=f"Of {len(seconds)} moves")
    cells.clear()
