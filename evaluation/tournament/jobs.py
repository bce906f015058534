"""The pieces of work that a worker does. Each depends on its arguments alone, and writes no result."""

from __future__ import annotations

import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from agents.core.registry import BASELINES
from agents.policies.simple import RandomAgent
from agents.policies.tabular import TabularAgent, table_of
from evaluation.jobs.payload import Payload
from evaluation.match.episodes import blaming, culprit
from evaluation.match.play import play_match
from evaluation.match.result import plain
from evaluation.tournament.identity import is_users
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import TooLargeError, UnsupportedGameError
from regret_envs.game import Game
from regret_envs.policy import ask, uniform
from regret_envs.util.keys import KeyIndex

_REASON_LENGTH = 1000

#: A worker's latest compiled games. Holding a tree keeps the next job from compiling it again.
_trees: dict[str, Tree] = {}
#: The solvers, and their games, that have run in this process.
_rehearsed: set[tuple[str, str]] = set()


class Done(NamedTuple):
    record: dict[str, Any]
    #: The content of an agent file, if the job made one.
    file: bytes | None = None


class Failed(NamedTuple):
    reason: str
    #: The place among the job's players of the one at fault, if it is known.
    player: int | None = None


class Job(NamedTuple):
    work: Callable[..., Done]
    game: Payload
    players: list[Payload]
    keywords: dict[str, Any]


def perform(job: Job) -> Done | Failed:
    try:
        game, players = job.game.open(), []
        for place, parcel in enumerate(job.players):
            with blaming(place):
                players.append(parcel.open())
        with _one_thread():
            done = job.work(game, *players, **job.keywords)
    except (Exception, SystemExit) as error:
        return Failed(_reason(error), culprit(error))
    if game._tree is not None and not isinstance(job.game, Payload):
        _trees[game.fingerprint] = game._tree
        for old in list(_trees)[:-4]:
            _trees.pop(old, None)
    return done


def _reason(error: BaseException) -> str:
    """The error, and the last line of the user's own code that it passed through."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [(f, line) for f, line in frames if is_users(sys.modules.get(f.f_globals.get("__name__", "")))]
    where = f" ({Path(own[-1][0].f_code.co_filename).name}, line {own[-1][1]})" if own else ""
    return f"{type(error).__name__}: {error}"[:_REASON_LENGTH].encode(errors="replace").decode() + where


@contextmanager
def _one_thread() -> Iterator[None]:
    """A network's rounding depends on torch's threads, and no result may depend on the machine's cores."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 1
    if torch and threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if torch and threads > 1:
            torch.set_num_threads(threads)


def tree_if_it_fits(game: Game, max_nodes: int | None) -> Tree | None:
    try:
        return get_tree(game, max_nodes)
    except (TooLargeError, UnsupportedGameError):
        return None


def warm_up(game: Game, *, max_nodes: int | None) -> Done:
    """Compile what a timed job would otherwise have to, so that the limit is spent on the agents."""
    play_match(game, RandomAgent(), 2)
    if tree := tree_if_it_fits(game, max_nodes):
        uniform = table_of(tree, tree.profile([RandomAgent()] * game.num_players))
        tree.values(tree.profile([uniform] * game.num_players))
    return Done({})


def train(game: Game, recipe: Any, *, seed: int, max_nodes: int | None) -> Done:
    tree = tree_if_it_fits(game, max_nodes) if recipe.record else None
    with _one_thread():
        if recipe.agent not in BASELINES and (kind := (recipe.agent, game.fingerprint)) not in _rehearsed:
            # A process's first iteration loads or compiles kernels, which is not one entrant's time.
            recipe._untrained(game, seed).learn(1)
            _rehearsed.add(kind)
        agent = recipe._untrained(game, seed)
        agent.learn(**recipe.budget, record=tree is not None and tree.imperfect_recall_at is None)
    return Done(
        {"seconds": agent.seconds, "curve": [plain(list(point)) for point in agent.curve]}, _file_of(agent)
    )


def measure(
    game: Game, agent: Any, *, table: bool, max_nodes: int | None, bound_nodes: int, seed: int
) -> Done:
    """An agent's exploitability and, for exact matches, its table. It is asked about each set once."""
    if (tree := tree_if_it_fits(game, max_nodes)) is None:
        return Done(_bound(game, agent, bound_nodes, seed))
    # The first question in a process loads kernels, which is not the agent's time.
    first = tree.states[:1]
    ask(game, TabularAgent(game, KeyIndex(tree.keys[:1]), uniform(game.legal_mask(first))), first)
    started = time.perf_counter()
    strategy = tree.strategy_of(agent, range(game.num_players))
    record: dict[str, Any] = {
        "seconds_per_decision": (time.perf_counter() - started) / max(len(tree.keys), 1)
    }
    if tree.imperfect_recall_at is None:
        record |= {"exploitability": tree.nash_conv(strategy) / game.num_players, "kind": "exact"}
    return Done(record, _file_of(table_of(tree, strategy)) if table else None)


def _bound(game: Game, agent: Any, nodes: int, seed: int) -> dict[str, Any]:
    from evaluation.approximate.bound import approximate_exploitability

    try:
        bound = approximate_exploitability(game, agent, nodes, seed=seed) if nodes else None
    except UnsupportedGameError:
        bound = None
    if bound is None:
        return {}
    margin = (bound.interval[1] - bound.interval[0]) / 2
    return {"exploitability": plain(bound.value), "margin": plain(margin), "kind": "lower bound"}


def play(game: Game, *players: Any, **settings: Any) -> Done:
    return Done(play_match(game, list(players), **settings).to_dict())


def _file_of(agent: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(path := Path(folder, "agent.safetensors"))
        return path.read_bytes()
