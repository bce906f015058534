"""One match: exact on the tree, or sampled with an honest interval."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

import numpy as np

from agents.policies.simple import RandomAgent
from evaluation.exact import Players
from evaluation.match.aivat import Estimator
from evaluation.match.episodes import TimedSeat, blaming, play_deals
from evaluation.match.histories import MAX_HISTORIES, Histories, histories_of, outcomes
from evaluation.match.result import MatchResult, Moments
from evaluation.match.walks import Walk, walkable_tree
from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import InputError, TooLargeError, check_bool, check_choice, check_int
from regret_envs.game import Game, require_branching
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, check_seated, is_adaptive, one_for_each_seat
from regret_envs.util.jit import Array

METHODS = ("auto", "exact", "plain", "duplicate", "aivat")
MAX_EPISODES = 10**12
MAX_REPETITIONS = 10_000

#: Each row of a game that cannot branch is a whole environment of someone else's.
_ENVIRONMENTS = 64


def play_match(
    game: GameLike,
    players: Players,
    episodes: int | None = None,
    *,
    method: str = "auto",
    rotate: bool = True,
    seed: int = 0,
    repetitions: int = 10,
    max_nodes: int | None = None,
) -> MatchResult:
    """What each player gets for an episode, as the players move round the seats. No agent is changed.

    Without `episodes` the result is exact. With them, they are shared among the seatings, and `method` is
    "plain", "duplicate" (the default: every seating gets the same deals) or "aivat". If any player adapts,
    the match is played `repetitions` times, each from a fresh start, and a repetition is one sample.
    """
    game = load_game(game)
    given, rotate = one_for_each_seat(game, players), check_bool("rotate", rotate)
    seatings = seatings_of(game, rotate)
    for seating in seatings:
        for seat, player in enumerate(seating):
            check_seated(game, given[player], seat)
    seed = check_int("seed", seed, 0)
    repetitions = check_int("repetitions", repetitions, 1, MAX_REPETITIONS)
    method = choose_method(method, episodes, rotate)
    if episodes is not None:
        episodes = check_int("episodes", episodes, 1, MAX_EPISODES)
        return _sample(game, given, seatings, episodes, method, seed, repetitions, max_nodes)
    if adapting := [type(agent).__name__ for agent in given if is_adaptive(agent)]:
        raise InputError(
            f"A match without episodes is exact and needs fixed policies, but this {adapting[0]} adapts as "
            "it plays. Give a number of episodes (--episodes), or pass agent.freeze()."
        )
    tree = get_tree(game, max_nodes)
    strategies, seconds = [], np.zeros(len(given))
    for player, agent in enumerate(given):
        seats = [seating.tolist().index(player) for seating in seatings]
        started = time.perf_counter()
        strategies.append(tree.strategy_of(agent, seats))
        asked = np.diff(tree.seat_infosets)[seats].sum()
        seconds[player] = (time.perf_counter() - started) / asked if asked else np.nan
    return exact_match(tree, strategies, seatings, seconds)


def seatings_of(game: Game, rotate: bool = True) -> list[Array]:
    """For each seating, the player in each seat."""
    return [np.roll(np.arange(game.num_players), turn) for turn in range(game.num_players if rotate else 1)]


def choose_method(method: str, episodes: int | None, rotate: bool = True) -> str:
    if check_choice("method", method, METHODS) == "auto":
        return "exact" if episodes is None else "duplicate" if rotate else "plain"
    if method == "exact" and episodes is not None:
        raise InputError("An exact match plays no episodes. Leave out episodes, or choose another method.")
    if method != "exact" and episodes is None:
        raise InputError(f"The method {method!r} samples, so it needs a number of episodes (--episodes).")
    if method == "duplicate" and not rotate:
        raise InputError("Duplicate deals need the seats to rotate. Let them, or use the method 'plain'.")
    return method


def exact_match(
    tree: Tree, strategies: Sequence[Array], seatings: list[Array], seconds: Array
) -> MatchResult:
    mean, shares = np.zeros(len(strategies)), np.zeros((len(strategies), 3))
    for seating in seatings:
        profile = _profile(tree, [strategies[player] for player in seating])
        mean[seating] += tree.values(profile)[0]
        listed = tree.num_nodes <= MAX_HISTORIES
        shares[seating] += histories_of(tree).outcome_probs(profile) if listed else np.nan
    wins, draws, losses = shares.T / len(seatings)
    sure = np.zeros(len(strategies))
    return MatchResult("exact", 0, 1, 0, mean / len(seatings), sure, wins, draws, losses, sure, seconds)


def _profile(tree: Tree, strategies: Sequence[Array]) -> Array:
    return np.concatenate([strategy[tree.sequences_of(seat)] for seat, strategy in enumerate(strategies)])


def aivat_tree(game: Game, max_nodes: int | None) -> Tree:
    require_branching(game, "AIVAT")
    limit = MAX_HISTORIES if max_nodes is None else max_nodes
    try:
        return get_tree(game, limit)
    except TooLargeError:
        raise TooLargeError(
            f"AIVAT lists every history, and {game} has more than {limit:,}. Use the method 'duplicate', "
            "or raise max_nodes (--max-nodes) if memory allows."
        ) from None


def _estimators(tree: Tree, players: list[Policy], seatings: list[Array]) -> list[Estimator]:
    """One for each seating. The first known player also stands in for the unknown."""
    fixed = [player for player, agent in enumerate(players) if not is_adaptive(agent)]
    if not fixed:
        raise InputError("AIVAT needs one known strategy, but every player adapts. Use 'duplicate'.")
    # To know them all would be to compute the exact result.
    known = fixed[:1] if len(fixed) == len(players) else fixed
    seats, strategies = range(len(players)), {}
    for player in known:
        own = getattr(players[player], "seat", None)
        with blaming(player):
            strategy = tree.strategy_of(players[player], seats if own is None else [own])
        if own is not None:
            uniform = tree.strategy_of(RandomAgent(), seats)
            strategy = _profile(tree, [strategy if seat == own else uniform for seat in seats])
        strategies[player] = strategy
    return [
        Estimator(
            histories_of(tree),
            _profile(tree, [strategies.get(player, strategies[known[0]]) for player in seating.tolist()]),
            [seat for seat in seats if seating[seat] in known],
        )
        for seating in seatings
    ]


def _sample(
    game: Game,
    players: list[Policy],
    seatings: list[Array],
    episodes: int,
    method: str,
    seed: int,
    repetitions: int,
    max_nodes: int | None,
) -> MatchResult:
    histories: Histories | None = None
    if method == "aivat":
        tree = aivat_tree(game, max_nodes)
        histories, estimators = histories_of(tree), _estimators(tree, players, seatings)
    adapting = any(map(is_adaptive, players))
    rounds = -(-episodes // len(seatings))
    dealer, *rngs = np.random.default_rng(seed).spawn(1 + len(players))
    moments, shares = Moments(), np.zeros((len(players), 3))
    seconds, decisions = np.zeros((2, len(players)))

    # A row is one sample: a deal played in every seating or, where someone adapts, all of a repetition.
    samples, length = (repetitions, rounds) if adapting else (rounds, 1)
    walks: list[Walk] = []
    for batch, rows in enumerate(_batches(samples, batch_rows(game) if game.branchable else _ENVIRONMENTS)):
        # The first batch always asks the agents, which times them.
        if batch == 1 and (known := walkable_tree(game, players, episodes)):
            walks = [Walk(known, players, seating.tolist()) for seating in seatings]
        tables = [
            [TimedSeat(game, s, players[p], rngs[p], p, rows) for s, p in enumerate(o.tolist())]
            for o in seatings
        ]
        payoffs, points = np.zeros((2, len(players), rows))
        for _ in range(length):
            for turn, (seating, table) in enumerate(zip(seatings, tables, strict=True)):
                if turn == 0 or method == "plain":
                    deals = dealer.integers(0, 2**64, rows, np.uint64)
                returns, leaves = (
                    walks[turn](deals, rngs) if walks else play_deals(game, table, deals, histories)
                )
                results = outcomes(returns)
                payoffs[seating] += (returns if histories is None else estimators[turn](leaves)).T
                points[seating] += results[0] + results[1] / 2
                shares[seating] += np.count_nonzero(results, axis=2).T
        moments.add(np.vstack((payoffs, points)).T / (length * len(seatings)))
        for seated in (seated for table in tables for seated in table):
            seconds[seated.player] += seated.seconds
            decisions[seated.player] += seated.decisions

    wins, draws, losses = shares.T / (samples * length * len(seatings))
    stderr, wins_stderr = np.split(moments.stderr, 2)
    if histories is not None:
        for seating, estimator in zip(seatings, estimators, strict=True):
            unseen = estimator.unseen_variance(samples * length) / (samples * length * len(seatings) ** 2)
            stderr[seating] = np.sqrt(stderr[seating] ** 2 + unseen)
    counts = (rounds * len(seatings), repetitions if adapting else 1, samples)
    pace = seconds / np.where(decisions, decisions, np.nan)
    return MatchResult(
        method, *counts, moments.mean[: len(players)], stderr, wins, draws, losses, wins_stderr, pace
    )


def _batches(total: int, size: int) -> Iterator[int]:
    return (min(size, total - start) for start in range(0, total, size))
