import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from evaluation.standings import ratings

ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], float)


def nash(table):
    return ratings.nash_averaging(table, np.zeros(table.shape))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(2, 8), st.integers(0, 10**6), st.booleans())
def test_nash_averages_come_from_an_equilibrium_and_ignore_copies(size, seed, coarse):
    # Whole numbers make ties, and so many equilibria.
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(-1, 2, (size, size)) if coarse else rng.normal(size=(size, size)), 1)
    table = (upper - upper.T).astype(float)
    rating, mixture = nash(table)
    assert mixture.sum() == pytest.approx(1) and mixture.min() >= 0 and (table @ mixture).max() < 1e-7
    order = rng.permutation(np.r_[np.arange(size), rng.integers(size, size=2)])
    assert nash(table[np.ix_(order, order)])[0].value == pytest.approx(rating.value[order], abs=1e-5)


def test_the_nash_mixture_has_the_most_entropy():
    # Two agents draw, and each beats a third, so any mixture of the two is an equilibrium.
    rating, mixture = nash(np.array([[0, 0, 1], [0, 0, 3], [-1, -3, 0]], float))
    assert mixture == pytest.approx([0.5, 0.5, 0], abs=1e-6)
    assert rating.value == pytest.approx([0, 0, -2], abs=1e-6)
    # Now the third beats one of them, which may have a quarter at most.
    assert nash(np.array([[0, 0, 1], [0, 0, -3], [-1, 3, 0]], float))[1] == pytest.approx([0.75, 0.25, 0])


def test_nash_averaging_agrees_with_openspiel():
    lp = pytest.importorskip("pyspiel")
    from open_spiel.python.algorithms.cfr import CFRPlusSolver

    upper = np.triu(np.random.default_rng(3).normal(size=(5, 5)), 1)
    table = upper - upper.T
    solver = CFRPlusSolver(lp.convert_to_turn_based(lp.create_matrix_game(table, -table)))
    for _ in range(600):
        solver.evaluate_and_update_policy()
    assert nash(table)[1] == pytest.approx(solver.average_policy().action_probability_array[0], abs=0.02)


def test_noise_in_the_table_becomes_ties():
    table = np.array([[0, 0.01, 1], [-0.01, 0, 1], [-1, -1, 0]])
    assert np.transpose(nash(table)[0].ranks()).tolist() == [[1, 1], [2, 2], [3, 3]]
    noisy = ratings.nash_averaging(table, 0.1 * (1 - np.eye(3)))[0]
    assert np.transpose(noisy.ranks()).tolist() == [[1, 2], [1, 2], [3, 3]]


def test_elo_is_the_top_of_the_posterior():
    scores = np.array([[0, 1, 0.7], [0, 0, 0.4], [0.3, 0.6, 0]])
    games = 20 * (1 - np.eye(3))

    def cost(elo):
        chances = 1 / (1 + 10 ** ((elo - elo[:, None]) / 400))
        return -(games * scores * np.log(chances)).sum() + np.square(elo / 400).sum() / 2

    expected = optimize.minimize(cost, np.zeros(3), method="Nelder-Mead", tol=1e-9).x
    assert ratings.bradley_terry(scores, games, np.zeros((3, 3))).value == pytest.approx(expected, abs=0.01)


def test_an_agent_that_never_loses_has_a_finite_rating():
    order = np.triu(np.ones((6, 6)), 1)
    elo = ratings.bradley_terry(order, 1e12 * (order + order.T), np.zeros((6, 6))).value
    assert np.isfinite(elo).all() and (np.diff(elo) < -400).all()


def test_elo_intervals_cover_the_true_ratings():
    rng, true = np.random.default_rng(0), np.array([120.0, 30, -50, -100])
    chances, games = special.expit((true[:, None] - true) / ratings.ELO_PER_LOGIT), 400 * (1 - np.eye(4))
    covered = []
    for _ in range(500):
        won = rng.binomial(400, chances) / 400
        scores = np.triu(won, 1) + np.triu(1 - won, 1).T
        rating = ratings.bradley_terry(scores, games, 1.96 * np.sqrt(scores * (1 - scores) / 400))
        covered.append(np.abs(rating.value - true) <= rating.margin)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_cycles():
    beats = np.zeros((5, 5), bool)
    beats[1:4, 1:4], beats[0, 1:], beats[1:4, 4] = ROCK_PAPER_SCISSORS > 0, True, True
    assert ratings.cycles(beats) == [([1, 3, 2], [1, 2, 3])]
    assert ratings.cycles(np.triu(np.ones((4, 4), bool), 1)) == []
