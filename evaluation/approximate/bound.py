"""A lower bound on exploitability, for games whose tree does not fit: train a responder, then score it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agents.neural.config import warn_if_featureless
from agents.sampling.responder import Responder
from agents.sampling.streams import Purpose, generator
from evaluation.exact import Players
from regret_envs.engines.playout import play_out
from regret_envs.engines.sequence_form.size import estimate_size
from regret_envs.errors import InputError, check_choice, check_int
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, seat_players

RESPONDERS = ("auto", "table", "network", "ppo")

_Z95 = 1.959964

#: The default budgets. A game that cannot be copied is someone else's environment, and far slower.
_NODES, _NODES_UNBRANCHABLE, _PPO_TIMESTEPS = 10_000_000, 200_000, 400_000

#: Sets the default number of episodes, so that scoring costs about as much as training or less.
_BUDGET_AN_EPISODE = {"table": 10, "network": 100, "ppo": 4}


@dataclass(frozen=True)
class ExploitabilityBound:
    """What the trained responders gain, on average over the seats. A better responder may gain more."""

    value: float
    stderr: float
    responder: str
    #: The fresh episodes on which each responder was scored.
    episodes: int

    @property
    def interval(self) -> tuple[float, float]:
        """95% confidence for `value`. Its low end is thus a lower bound on exploitability, at 97.5%."""
        return self.value - _Z95 * self.stderr, self.value + _Z95 * self.stderr

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        gain = f"{self.value:.4g} ± {_Z95 * self.stderr:.2g}"
        if self.interval[0] <= 0:
            return f"not shown to be above 0: a {self.responder} responder gained {gain} (95%)"
        return f"at least {gain} (95%, by a {self.responder} responder)"


def approximate_exploitability(
    game: GameLike,
    agent: Players,
    budget: float | None = None,
    *,
    responder: str = "auto",
    episodes: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> ExploitabilityBound:
    """A lower bound on `exploitability`, with a confidence interval, for one agent or one for each seat.

    The seats share `budget`, which counts nodes, or for "ppo" timesteps. "auto" is "table" where the budget
    covers the tree, and otherwise "network", which generalises to sets that it has not visited.
    """
    game = load_game(game)
    seats = game.num_players
    players = seat_players(game, agent, fixed_for="Exploitability")
    check_choice("responder", responder, RESPONDERS)
    seed = check_int("seed", seed, 0, 2**32 - 1)
    default = _PPO_TIMESTEPS if responder == "ppo" else _NODES if game.branchable else _NODES_UNBRANCHABLE
    budget = check_int("budget", default if budget is None else budget, seats)
    if responder == "auto":
        covered = game.branchable and estimate_size(game, stop_above=budget).nodes <= budget
        responder = "table" if covered or not game.has_features else "network"
    elif responder == "network":
        warn_if_featureless(game)
    if episodes is None:
        episodes = max(1000, min(2_000_000, budget // _BUDGET_AN_EPISODE[responder]))
    episodes = check_int("episodes", episodes, 30)

    totals = []
    for seat in range(seats):
        trained = _train(game, players, seat, responder, budget // seats, seed, progress)
        seated = [trained if other == seat else player for other, player in enumerate(players)]
        totals.append(play_out(game, seated, episodes, generator(seed, Purpose.SCORING, seat))[:, seat])
    if game.payoff_sum is None:
        totals.append(-play_out(game, players, episodes, generator(seed, Purpose.SCORING, seats)).sum(axis=1))
    gain = float(np.sum(totals)) / episodes - (game.payoff_sum or 0.0)
    stderr = math.sqrt(np.var(totals, axis=1, ddof=1).sum() / episodes)
    return ExploitabilityBound(gain / seats, stderr / seats, responder, episodes)


def _train(
    game: Game, players: Sequence[Policy], seat: int, responder: str, budget: int, seed: int, progress: bool
) -> Policy:
    if responder != "ppo":
        learner = Responder(game, players, seat, network=responder == "network", nodes=budget, seed=seed)
        return learner.learn(nodes=budget, progress=progress)
    from agents.sb3.training import train_baseline

    first, *others = (player for other, player in enumerate(players) if other != seat)
    if any(player is not first for player in others):
        raise InputError(
            "The PPO responder plays against one agent in all other seats. Use responder='network'."
        )
    return train_baseline(
        game, "maskable_ppo", budget, opponent=first, seat=seat, seed=seed, progress=progress
    )
