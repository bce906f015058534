import numpy as np
import pytest
from sparring import Prefers, Toll

import agents
import regret_envs
from evaluation import expected_returns
from regret_envs import TERMINAL
from regret_envs.engines.playout import fixed_deals, play, policy_mover, random_deals
from regret_envs.util.draws import uniform_draws

RANDOM = agents.RandomAgent()


@pytest.mark.parametrize("spec", ["leduc", "kuhn(players=3)", Toll()], ids=str)
def test_a_playout_that_is_stopped_and_resumed_has_the_exact_mean(spec):
    game, rng = regret_envs.load_game(spec), np.random.default_rng(0)
    players = [RANDOM, agents.CFRAgent(game).learn(2), RANDOM][: game.num_players]
    states, until = game.initial_batch(20_000), rng.integers(game.num_players, size=20_000)
    move, deal = policy_mover(game, players, rng), random_deals(rng)
    returns = play(game, states, move, deal, until=until)
    seats = game.player(states)
    assert ((seats == until) | (seats == TERMINAL)).all() and (seats == until).any()
    play(game, states, move, deal, returns=returns)
    assert (game.player(states) == TERMINAL).all()
    error = np.abs(returns.mean(axis=0) - expected_returns(game, players))
    assert (error < 4 * returns.std(axis=0) / 20_000**0.5).all()


def test_the_watched_moves_lead_to_the_states_and_returns_that_are_left():
    game, rng = regret_envs.load_game("leduc"), np.random.default_rng(1)
    states, replayed = game.initial_batch(50), [game.initial_state()] * 50

    def watch(rows, actions):
        for row, action in zip(rows, actions, strict=True):
            replayed[row] = replayed[row].child(action)

    returns = play(game, states, policy_mover(game, [RANDOM] * 2, rng), random_deals(rng), watch=watch)
    assert [game.render(state) for state in states] == [str(state) for state in replayed]
    assert returns.tolist() == [state.returns().tolist() for state in replayed]


def test_fixed_deals_give_the_same_cards_however_the_seats_bet():
    game, rng = regret_envs.load_game("leduc"), np.random.default_rng(2)
    deals, winners = rng.integers(0, 2**64, 200, np.uint64), []
    for action in (1, 2):
        move = policy_mover(game, [Prefers(action), Prefers(1)], rng)
        winners.append(np.sign(play(game, game.initial_batch(200), move, fixed_deals(deals))))
    assert (winners[0] == winners[1]).all() and len(np.unique(winners[0])) == 3


def test_draws_span_the_unit_interval_and_never_reach_one():
    assert uniform_draws(np.array([0, 2**63, 2**64 - 1], np.uint64)).tolist() == [0, 0.5, 1 - 2.0**-53]
