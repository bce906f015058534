"""The settings of a tournament that its results depend on."""

from __future__ import annotations

from typing import NamedTuple

from evaluation.match.play import MAX_EPISODES, MAX_REPETITIONS, choose_method
from evaluation.tournament.identity import check_version
from regret_envs.errors import check_int


class Settings(NamedTuple):
    """`Tournament` says what each one means."""

    episodes: int | None
    method: str
    repetitions: int
    seed: int
    max_nodes: int | None
    bound_nodes: int | None
    game_version: str | int | None = None


def check_settings(given: Settings) -> Settings:
    """The settings with whole numbers as ints, or an error that names the wrong one."""
    episodes = None if given.episodes is None else check_int("episodes", given.episodes, 1, MAX_EPISODES)
    choose_method(given.method, episodes)
    return Settings(
        episodes,
        given.method,
        check_int("repetitions", given.repetitions, 1, MAX_REPETITIONS),
        check_int("seed", given.seed, 0),
        None if given.max_nodes is None else check_int("max_nodes", given.max_nodes, 1),
        None if given.bound_nodes is None else check_int("bound_nodes", given.bound_nodes, 0),
        check_version("game_version", given.game_version),
    )
