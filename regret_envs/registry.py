"""The games that have names, and their entries in PettingZoo's and Gymnasium's registries."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import NamedTuple

import gymnasium
import pettingzoo

from regret_envs.game import Game


class Entry(NamedTuple):
    #: A callable, or "module:name", which is imported on first use.
    factory: str | Callable[..., Game]
    simultaneous: bool = False

    def load(self) -> Callable[..., Game]:
        return pkgutil.resolve_name(self.factory) if isinstance(self.factory, str) else self.factory


BUILT_IN: dict[str, Entry] = {
    "kuhn": Entry("regret_envs.games.kuhn:Kuhn"),
    "leduc": Entry("regret_envs.games.poker:Leduc"),
    "poker": Entry("regret_envs.games.poker:Poker"),
    "liars_dice": Entry("regret_envs.games.liars_dice:LiarsDice"),
    "goofspiel": Entry("regret_envs.games.goofspiel:Goofspiel", simultaneous=True),
    "rps": Entry("regret_envs.games.classics:RockPaperScissors", simultaneous=True),
    "rpsls": Entry("regret_envs.games.classics:RockPaperScissorsLizardSpock", simultaneous=True),
    "matching_pennies": Entry("regret_envs.games.classics:MatchingPennies", simultaneous=True),
    "prisoners_dilemma": Entry("regret_envs.games.classics:PrisonersDilemma", simultaneous=True),
    "blotto": Entry("regret_envs.games.classics:Blotto", simultaneous=True),
    "patrol": Entry("regret_envs.games.patrol:Patrol"),
    "random_tree": Entry("regret_envs.games.random_tree:RandomTree"),
}


def publish(name: str, entry: Entry) -> None:
    """Make `regret_envs/<name>-v0` known to `pettingzoo.make` and `gymnasium.make`."""
    env_id, game = f"regret_envs/{name}-v0", {"game": name}
    pettingzoo.register("aec", env_id, "regret_envs.envs.aec:env", kwargs=game)
    if entry.simultaneous:
        pettingzoo.register("parallel", env_id, "regret_envs.envs.parallel:parallel_env", kwargs=game)
    vector = "regret_envs.envs.vector:vector_env"
    gymnasium.register(env_id, "regret_envs.envs.gym:gym_env", vector_entry_point=vector, kwargs=game)


for _name, _entry in BUILT_IN.items():
    publish(_name, _entry)
