"""What sampling must not depend on: the payoffs' unit and origin, third seats, and pauses."""

import copy
import itertools

import numpy as np
import pytest

import agents
from agents.sampling.table import proportional
from evaluation import expected_returns, exploitability
from regret_envs import load_game, matrix_game

TABLE = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0.5]])
SMALL = {"hidden": (8,), "policy_steps": 5}
NO_NETWORKS = {"exploration_network": False, "policy_network": False}
SAMPLERS = {
    "outcome": lambda game: agents.MCCFRAgent(game, sampling="outcome", batch_size=64).learn(200),
    "baselines": lambda game: agents.MCCFRAgent(
        game, sampling="outcome", baselines=True, batch_size=64
    ).learn(200),
    "average": lambda game: agents.MCCFRAgent(game, sampling="average", batch_size=64).learn(200),
    "ucb": lambda game: agents.RETREAgent(game, k=1, bound="ucb", **NO_NETWORKS).learn(100),
    "bandit": lambda game: agents.RegretMatchingAgent(game, feedback="bandit").learn(2000).freeze(),
}


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize(("unit", "origin"), [(2.0**-33, 0), (1, 10_000)])
def test_a_change_of_unit_or_origin_changes_no_strategy(name, unit, origin):
    plain = matrix_game([TABLE, -TABLE], rounds=2)
    moved = matrix_game([unit * TABLE + origin, -unit * TABLE + origin], rounds=2)
    scores = [exploitability(game, SAMPLERS[name](game)) for game in (plain, moved)]
    assert scores[1] / unit == pytest.approx(scores[0], rel=0.05)
    assert scores[0] < exploitability(plain, agents.RandomAgent())


def decisions(state, path=()):
    """Each decision, with the earlier ones on its path as (state, action)."""
    if state.player >= 0:
        yield state, [(before, action) for before, action in path if before.player == state.player]
    for action in state.legal_actions():
        yield from decisions(state.child(action), (*path, (state, action)))


@pytest.mark.parametrize("sampling", ["external", "outcome"])
def test_with_three_seats_the_average_is_weighted_by_own_reach_alone(sampling):
    game = load_game("kuhn(players=3)")
    infosets = {(s.player, s.information_state()): (s, own) for s, own in decisions(game.initial_state())}
    agent, sums = agents.MCCFRAgent(game, sampling=sampling, batch_size=30_000), dict.fromkeys(infosets, 0.0)

    def current(state):
        return proportional(agent.cumulative_regrets(state), np.array([2], np.int32))

    for t in range(1, 7):
        for key, (state, own) in infosets.items():
            sums[key] += t * np.prod([current(before)[action] for before, action in own]) * current(state)
        agent.learn(1)
    for key, (state, _) in infosets.items():
        np.testing.assert_allclose(agent.action_probs(state), sums[key] / sums[key].sum(), atol=0.05)


PAUSING = {
    "mccfr": lambda game: agents.MCCFRAgent(game, sampling="outcome", batch_size=16),
    "deep_cfr": lambda game: agents.DeepCFRAgent(game, batch_size=4, steps=3, **SMALL),
    "retre": lambda game: agents.RETREAgent(
        game, k=1, traversal="sampled", min_visits=5, batch_size=4, **SMALL
    ),
}


@pytest.mark.parametrize("name", PAUSING)
def test_pausing_within_an_iteration_changes_no_digit(name, tmp_path, monkeypatch):
    game = load_game("kuhn(players=3)")
    whole, agent = PAUSING[name](game).learn(3), PAUSING[name](game)
    asked, pauses = itertools.count(1), 0
    monkeypatch.setattr("agents.core.run.Run.is_overdue", lambda self: next(asked) % 13 == 0)
    while agent.learn(3 - agent.iterations).iterations < 3:
        pauses += 1
        if pauses % 2:
            agent = copy.deepcopy(agent)
        else:
            agent.save(tmp_path / "a")
            agent = agents.load_agent(tmp_path / "a")
    assert pauses > 5
    assert agent.nodes_touched == whole.nodes_touched
    assert exploitability(game, agent) == exploitability(game, whole)


NEURAL = {
    "nfsp": lambda game: agents.NFSPAgent(game, batch_size=512).learn(150),
    "mmd": lambda game: agents.MMDAgent(game, batch_size=512).learn(100),
}


@pytest.mark.parametrize("name", NEURAL)
def test_a_network_learns_a_table_whose_every_entry_is_raised(name):
    game = matrix_game(np.array([[3, -1], [-1, 0]]) + 1000, rounds=3)
    assert exploitability(game, NEURAL[name](game)) < 0.4 * exploitability(game, agents.RandomAgent())


def test_a_baseline_finds_the_best_reply_whatever_each_round_pays_besides():
    game = matrix_game(np.eye(3) + 1000, rounds=3)
    rival = agents.FixedAgent([0, 0, 1])
    agent = agents.train_baseline(game, "dqn", 12_000, opponent=rival, seat=0, net_arch=[16])
    assert expected_returns(game, [agent, rival])[0] == pytest.approx(3003)


def test_deep_cfr_s_targets_keep_their_size_when_one_seat_pays_the_other_a_constant():
    games = [matrix_game(TABLE + offset, rounds=2) for offset in (0, 1000)]
    options = {"batch_size": 20, "steps": 20, "policy_steps": 50, "hidden": (8,)}
    plain, moved = (exploitability(game, agents.DeepCFRAgent(game, **options).learn(4)) for game in games)
    assert moved == pytest.approx(plain, rel=1e-3)
