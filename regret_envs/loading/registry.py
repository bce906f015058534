"""The games that have names, and their entries in PettingZoo's and Gymnasium's registries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import pettingzoo

from regret_envs.util.imports import resolve
from regret_envs.util.registry import Factory, Registry


class Entry(NamedTuple):
    """How to make the games of one name."""

    factory: Factory
    simultaneous: bool = False
    #: Where `factory` may read files: "module:name" of one that takes only what an agent file stores.
    stored: str | None = None

    def load(self) -> Callable[..., Any]:
        """The class or the function. A game that is already made is wrapped in one."""
        factory = resolve(self.factory) if isinstance(self.factory, str) else self.factory
        return factory if callable(factory) else lambda: factory

    def load_stored(self) -> Callable[..., Any]:
        """What makes the game from an agent file's options. It reads no file, whatever they say."""
        return Entry(self.stored or self.factory).load()


BUILT_IN: dict[str, Entry] = {
    "kuhn": Entry("regret_envs.games.kuhn:Kuhn"),
    "leduc": Entry("regret_envs.games.poker:Leduc"),
    "poker": Entry("regret_envs.games.poker:Poker"),
    "holdem": Entry(
        "regret_envs.holdem.no_limit:Holdem", stored="regret_envs.holdem.no_limit:Holdem.from_definition"
    ),
    "limit_holdem": Entry(
        "regret_envs.holdem.limit:LimitHoldem", stored="regret_envs.holdem.limit:LimitHoldem.from_definition"
    ),
    "flop_holdem": Entry("regret_envs.holdem.limit:FlopHoldem"),
    "liars_dice": Entry("regret_envs.games.liars_dice:LiarsDice"),
    "goofspiel": Entry("regret_envs.games.goofspiel:Goofspiel", simultaneous=True),
    "oshi_zumo": Entry("regret_envs.games.oshi_zumo:OshiZumo", simultaneous=True),
    "phantom_ttt": Entry("regret_envs.games.phantom:PhantomTicTacToe"),
    "dark_hex": Entry("regret_envs.games.phantom:DarkHex"),
    "battleship": Entry("regret_envs.games.battleship:Battleship"),
    "rps": Entry("regret_envs.games.classics:RockPaperScissors", simultaneous=True),
    "rpsls": Entry("regret_envs.games.classics:RockPaperScissorsLizardSpock", simultaneous=True),
    "matching_pennies": Entry("regret_envs.games.classics:MatchingPennies", simultaneous=True),
    "prisoners_dilemma": Entry("regret_envs.games.classics:PrisonersDilemma", simultaneous=True),
    "blotto": Entry("regret_envs.games.classics:Blotto", simultaneous=True),
    "patrol": Entry(
        "regret_envs.loading.sites.patrol:patrol",
        simultaneous=True,
        stored="regret_envs.loading.sites.patrol:stored_patrol",
    ),
    "random_tree": Entry("regret_envs.games.random_tree:RandomTree"),
}


def _entry_for(name: str, factory: Factory) -> Entry:
    # Whether its moves are simultaneous is not known until it is made. `parallel_env` refuses it if not.
    entry = Entry(factory, simultaneous=True)
    if name not in GAMES.registered:
        _publish(name, entry)
    return entry


GAMES: Registry[Entry] = Registry("game", BUILT_IN, _entry_for)


def register(name: str, factory: str | Callable[..., Any]) -> None:
    """Give a game a name for `load_game`, and the id `regret_envs/<name>-v0` in PettingZoo and Gymnasium.

    An installed package does the same with an entry point in the group `regret_envs.games`. Registering a
    name again replaces it.

    Args:
        name: Letters, digits and underscores.
        factory: A class or a function, or "module:name" of one. It takes the game's options, and returns a
            game or a PettingZoo environment.

    Raises:
        RegretError: If the name is malformed or belongs to a built-in game.
    """
    GAMES.register(name, factory)


def _publish(name: str, entry: Entry) -> None:
    """Make `regret_envs/<name>-v0` known to `pettingzoo.make` and `gymnasium.make`."""
    env_id, game = f"regret_envs/{name}-v0", {"game": name}
    pettingzoo.register("aec", env_id, "regret_envs.envs.aec:env", kwargs=game)
    if entry.simultaneous:
        pettingzoo.register("parallel", env_id, "regret_envs.envs.parallel:parallel_env", kwargs=game)
    vector = "regret_envs.envs.vector:vector_env"
    gymnasium.register(env_id, "regret_envs.envs.gym:gym_env", vector_entry_point=vector, kwargs=game)


for _name, _entry in BUILT_IN.items():
    _publish(_name, _entry)
