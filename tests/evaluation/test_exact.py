"""Exact values and best responses, and what they refuse."""

import csv
import itertools

import numpy as np
import pytest

import agents
import regret_envs
from agents import CFRAgent, FunctionAgent, RandomAgent
from evaluation import best_response, expected_returns, exploitability, nash_conv
from regret_envs import RegretError


def kuhn_equilibrium(alpha):
    """Kuhn's family of equilibria, as the chance of a bet or a call with J, Q and K."""
    bets = {
        (): (alpha, 0, 3 * alpha),
        (0,): (1 / 3, 0, 1),
        (1,): (0, 1 / 3, 1),
        (0, 1): (0, alpha + 1 / 3, 1),
    }

    def policy(observation):
        tensor = observation["observation"]
        bet = bets[tuple(np.flatnonzero(tensor[5:]) % 2)][tensor[2:5].argmax()]
        return [1 - bet, bet]

    return FunctionAgent(policy)


@pytest.mark.parametrize("alpha", [0, 0.2, 1 / 3])
def test_the_closed_form_of_kuhn(alpha):
    assert nash_conv("kuhn", kuhn_equilibrium(alpha)) < 1e-14
    np.testing.assert_allclose(expected_returns("kuhn", kuhn_equilibrium(alpha)), [-1 / 18, 1 / 18])


@pytest.mark.parametrize("seat", [0, 1])
def test_a_best_response_is_the_best_of_all_pure_strategies(seat):
    opponent, values = CFRAgent("kuhn").learn(3), []
    for choices in itertools.product(range(2), repeat=6):

        def pure(observation, choices=choices):
            tensor = observation["observation"]
            return np.eye(2)[choices[2 * tensor[2:5].argmax() + int(tensor[6] + tensor[8])]]

        values.append(expected_returns("kuhn", [FunctionAgent(pure), opponent][:: 1 - 2 * seat])[seat])
    response = best_response("kuhn", opponent, seat)
    assert response.value == pytest.approx(max(values), abs=1e-14)
    assert expected_returns("kuhn", [response, opponent][:: 1 - 2 * seat])[seat] == pytest.approx(
        response.value
    )


def test_a_table_plays_and_scores_like_its_source():
    solver = CFRAgent("leduc").learn(20)
    asked = FunctionAgent(solver.action_probs, batched=True)
    scores = [exploitability("leduc", agent) for agent in (solver, asked, agents.tabulate("leduc", asked))]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-14)


def test_a_table_reads_and_exports(tmp_path):
    table = agents.tabulate("kuhn", kuhn_equilibrium(0))
    assert "K, after bet: call 100%" in str(table)
    table.to_csv(tmp_path / "kuhn.csv")
    with open(tmp_path / "kuhn.csv", newline="") as file:
        rows = {
            (row["information_state"], row["action_name"]): row["probability"] for row in csv.DictReader(file)
        }
    assert len(rows) == 24
    assert float(rows["J, after check", "bet"]) == pytest.approx(1 / 3)


def test_every_form_of_observation_gets_one_answer():
    agent, env = CFRAgent("leduc").learn(20), regret_envs.env("leduc")
    env.reset(seed=0)
    observation = env.last()[0]
    flat, probs = np.concatenate(list(observation.values())), agent.action_probs(observation)
    assert np.array_equal(agent.action_probs(flat), probs)
    assert np.array_equal(agent.action_probs(np.stack([flat, flat])), [probs, probs])
    assert agent.predict(flat, deterministic=True)[0] == probs.argmax()
    draws = agent.act(np.tile(flat, (20_000, 1)), rng=0)
    np.testing.assert_allclose(np.bincount(draws, minlength=3) / 20_000, probs, atol=0.015)
    assert not agent.action_probs(env.observe("player_1")).any()


@pytest.mark.parametrize(
    ("probs", "fault"),
    [
        ([0, np.nan, 1], "NaN"),
        ([0, 1.5, -0.5], "negative"),
        ([0.5, 0.5, 0], "illegal"),
        ([0, 0.9, 0], "sum to 1"),
    ],
)
def test_bad_probabilities_name_the_set(probs, fault):
    for job in (exploitability, expected_returns, agents.tabulate):
        with pytest.raises(RegretError, match=f"information set '., .*{fault}"):
            job("leduc", FunctionAgent(lambda observation: probs))


def test_rounded_probabilities_are_renormalised():
    rounded = FunctionAgent(lambda observation: [0.500004, 0.500004])
    assert exploitability("kuhn", rounded) == pytest.approx(exploitability("kuhn", RandomAgent()), abs=1e-14)


def test_an_agent_stays_in_its_game_and_its_seat():
    with pytest.raises(RegretError, match="is for leduc"):
        exploitability("leduc(bets=(1,2))", CFRAgent("leduc"))
    with pytest.raises(RegretError, match="only knows seat 0"):
        expected_returns("kuhn", [RandomAgent(), best_response("kuhn", RandomAgent(), 0)])
    with pytest.raises(RegretError, match="2 seats"):
        expected_returns("kuhn", [RandomAgent()] * 3)


def test_a_table_refuses_an_observation_of_another_game_or_seat():
    state = regret_envs.load_game("leduc(bets=(1,8))").initial_state().child(0).child(1).child(2)
    with pytest.raises(RegretError, match="another game or seat"):
        CFRAgent("leduc").act(state.observation())
    first_move = regret_envs.load_game("kuhn").initial_state().child(0).child(1)
    with pytest.raises(RegretError, match="seat 1 of kuhn"):
        best_response("kuhn", RandomAgent(), 1).act(first_move.observation())
