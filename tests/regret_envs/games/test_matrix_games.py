"""Payoff tables as games: their rules, their environments, and what they refuse."""

import copy
import itertools
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, load_game, matrix_game

NAMED = ["rps", "rpsls", "matching_pennies", "prisoners_dilemma", "blotto(4, 3)"]


def play(game, *actions):
    state = game.initial_state()
    for action in actions:
        state = state.child(action)
    return state


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("rps", "matrix_rps"),
        ("matching_pennies", "matrix_mp"),
        ("blotto(5, 3)", "blotto(coins=5,fields=3)"),
        ("blotto(3, 4)", "blotto(coins=3,fields=4)"),
    ],
)
def test_payoffs_and_action_ids_are_openspiels(ours, theirs):
    peer, game = pytest.importorskip("pyspiel").load_game(theirs), load_game(ours)
    assert game.num_actions == peer.num_distinct_actions()
    for moves in itertools.product(range(game.num_actions), repeat=2):
        state = peer.new_initial_state()
        state.apply_actions(list(moves))
        assert play(game, *moves).returns().tolist() == state.returns()


def test_rpsls_is_balanced_and_the_dilemma_is_one():
    table = load_game("rpsls").payoffs[0]
    assert (table == -table.T).all() and ((table == 1).sum(axis=1) == 2).all()
    assert (table[:3, :3] == load_game("rps").payoffs[0]).all()
    (reward, sucker), (temptation, punishment) = load_game("prisoners_dilemma").payoffs[0]
    assert temptation > reward > punishment > sucker and 2 * reward > temptation + sucker


@pytest.mark.parametrize("seed", range(8))
def test_any_table_pays_its_cell_after_every_round(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 5, rng.integers(2, 5))
    table = rng.normal(size=(len(shape), *shape))
    game = matrix_game(table, rounds=4, memory=int(rng.integers(1, 5)), layout="players")
    regret_envs.check_game(game, max_states=1000)
    env = regret_envs.parallel_env(game)
    env.reset()
    for turn in range(4):
        moves = tuple(rng.integers(shape).tolist())
        seen, rewards, done, _, _ = env.step(dict(zip(env.agents, moves, strict=True)))
        assert list(rewards.values()) == table[:, *moves].tolist()
        assert set(done.values()) == {turn == 3}
        assert {game.last_round(own["observation"]) for own in seen.values()} == {moves}


@pytest.mark.parametrize("flat", [False, True])
def test_the_second_mover_learns_nothing_of_the_first(flat):
    views = set()
    for move in range(3):
        env = regret_envs.env("rps(rounds=3)", flat=flat)
        env.reset()
        for action in (0, 1, move):
            env.step(action)
        views.add(repr((env.last(), env.rewards, env.infos["player_1"])))
    assert len(views) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("spec", [*NAMED, "rps(rounds=5, memory=2)", "goofspiel"])
def test_pettingzoos_own_checks(spec):
    api_test(regret_envs.env(spec), 20)
    parallel_api_test(regret_envs.parallel_env(spec), 20)


def test_parallel_games_are_registered_and_seeded():
    assert pettingzoo.make("parallel", "regret_envs/rps-v0", rounds=7).game == load_game("rps(7)")
    parallel_seed_test(lambda: regret_envs.parallel_env("rps(rounds=5)"))
    with pytest.raises(RegretError, match="take turns"):
        regret_envs.parallel_env("kuhn")


def test_a_parallel_observation_is_the_one_that_the_aec_form_gives():
    turns, rounds = regret_envs.env("goofspiel"), regret_envs.parallel_env("goofspiel")
    turns.reset()
    seen, _ = rounds.reset()
    for bids in [(0, 3), (2, 1), (3, 0)]:
        for agent, bid in zip(rounds.agents, bids, strict=True):
            np.testing.assert_equal(seen[agent], turns.observe(agent))
            turns.step(bid)
        seen, rewards, *_ = rounds.step(dict(zip(rounds.agents, bids, strict=True)))
    assert rewards == turns.rewards and not rounds.agents


@pytest.mark.parametrize(
    "actions", [{"player_0": 1, "player_1": 9}, {"player_0": 1}, [1, 1], {"player_0": 1, "player_1": 0.5}]
)
def test_a_refused_parallel_step_changes_nothing(actions):
    env = regret_envs.parallel_env("rps")
    with pytest.raises(RegretError, match="reset"):
        env.step(actions)
    env.reset()
    with pytest.raises(RegretError):
        env.step(actions)
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        assert twin.step({"player_0": 0, "player_1": 2})[1] == {"player_0": 1, "player_1": -1}
    with pytest.raises(RegretError, match="over"):
        env.step({})


def test_memory_keeps_a_long_game_small_and_exact_tools_refuse_it():
    short, long = load_game("rps(rounds=4, memory=1)"), load_game("rps(rounds=1000000, memory=1)")
    assert long.initial_batch(1).size == short.initial_batch(1).size
    assert play(long, 0, 0, 1, 2).information_state(0) == "last round: paper vs scissors"
    for game in (short, long):
        with pytest.raises(RegretError, match=r"recall .* is imperfect"):
            evaluation.exploitability(game, agents.RandomAgent())
    with pytest.raises(RegretError, match="memory=1"):
        load_game("rps(rounds=1000000)")


def test_cfr_and_exploitability_work_unchanged():
    game = matrix_game([[3, -1, 5], [-2, 1, 4]], rounds=2)
    solver = agents.CFRAgent(game).learn(2000)
    # Each round has the value (ad - bc) / (a + d - b - c), since the third column is dominated.
    assert evaluation.expected_returns(game, solver)[0] == pytest.approx(2 / 7, abs=1e-3)
    assert evaluation.exploitability(game, solver) < 2e-3
    assert evaluation.exploitability("rps", agents.FixedAgent([0.4, 0.3, 0.3])) == pytest.approx(0.1)


def test_the_ways_to_write_a_table_agree():
    rows, columns = [[3, 0], [5, 1]], [[3, 5], [0, 1]]
    cells = [[(3, 3), (0, 5)], [(5, 0), (1, 1)]]
    ways = [
        matrix_game((rows, columns)),
        matrix_game([np.array(rows), np.array(columns)]),
        matrix_game(cells),
        matrix_game(np.array(cells), layout="cells"),
    ]
    assert len(set(ways)) == 1 and (ways[0].payoffs == load_game("prisoners_dilemma").payoffs).all()
    assert ways[0].payoff_sum is None and ways[0] != matrix_game((columns, rows))
    assert matrix_game([[Fraction(1, 2), 1]]).zero_sum
    frame = matrix_game(pd.DataFrame([[1, 2]], index=["up"], columns=["left", "right"]))
    assert play(frame, 0).action_name(1) == "right"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[[1, 2], [3]]], r"ragged.*payoffs\[1\] has length 1"),
        ([[[1, np.nan]]], r"payoffs\[0\]\[1\] is nan"),
        ([[[1], [-np.inf]]], r"payoffs\[1\]\[0\] is -inf"),
        ([[[1, "x"]]], "real number"),
        ([[[1, None]]], "real number"),
        ([[1, 2]], "rows and columns"),
        ([[[]]], "rows and columns"),
        ([np.zeros((2, 2, 2))], "two ways"),
        ([np.zeros((3, 3, 3))], "needs 2 payoffs"),
        ([[[1, 2]], ["a", "b"]], "one name for each move"),
    ],
)
def test_a_bad_table_is_refused(arguments, message):
    with pytest.raises(RegretError, match=message):
        matrix_game(*arguments)


@pytest.mark.parametrize("spec", ["rps(rounds=0)", "rps(memory=0)", "blotto(1000, 50)", "blotto(5, 1)"])
def test_a_bad_option_is_refused(spec):
    with pytest.raises(RegretError, match=r"must be|limit"):
        load_game(spec)


def test_frames_hold_pairs_or_one_table_for_each_player():
    def frame(cells):
        return pd.DataFrame(cells, index=["u", "d"], columns=["l", "r"])

    first, second = [[1, 3], [5, 7]], [[2, 4], [6, 8]]
    wanted = matrix_game((first, second), [["u", "d"], ["l", "r"]])
    assert matrix_game(frame([[(1, 2), (3, 4)], [(5, 6), (7, 8)]])) == wanted
    assert matrix_game((frame(first), frame(second))) == wanted
    with pytest.raises(RegretError, match="same order"):
        matrix_game((frame(first), frame(second)[["r", "l"]]))


def test_masked_cells_and_workbooks_are_refused():
    with pytest.raises(RegretError, match="masked"):
        matrix_game(np.ma.masked_equal([[1, 2]], 2))
    with pytest.raises(RegretError, match=r"Save the sheet .* as \.csv"):
        load_game("my game.xlsx")
