"""Dense blocks that the compiler finds by itself, against plain recursion and the sparse matrix."""

import numpy as np
import pytest

import agents
from regret_envs import CHANCE, TERMINAL, PythonGame, sequence_form
from regret_envs.engines.sequence_form import block_search, get_tree


class Awkward(PythonGame):
    """One deal gives 7 hands against 6. Some pairs never meet, one is dealt twice, and one almost never.

    The payoffs are general-sum. The first seat can end the game before the second moves, and a coin that no
    one sees is tossed before some endings.
    """

    num_actions = 3
    deals = ((0, 1), *((a, b) for a in range(7) for b in range(6) if a != b))

    def start(self):
        return ()

    def to_move(self, state):
        if not state or (len(state) == 5 and state[-1]):
            return CHANCE
        return TERMINAL if len(state) > 4 or state[1:][-1:] == (0,) else (len(state) - 1) % 2

    def chance_outcomes(self, state):
        weights = np.array([1.0, 3.0] if state else [*range(1, len(self.deals)), 1e-20])
        return list(enumerate((weights / weights.sum()).tolist()))

    def legal_actions(self, state):
        return range(3)

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        first, second = self.deals[state[0]]
        return float((first - second) * len(state) + sum(state[1:])), float(first * second % 5 - state[-1])

    def information_state(self, state, seat):
        return f"{self.deals[state[0]][seat] if state else ''} {state[1:5]}"


def recurse(state, agent):
    if state.player == TERMINAL:
        return state.returns()
    if state.player == CHANCE:
        moves = state.chance_outcomes()
    else:
        moves = [(action, agent.action_probs(state)[action]) for action in state.legal_actions()]
    return sum(probability * recurse(state.child(move), agent) for move, probability in moves)


@pytest.fixture(scope="module")
def game():
    game = Awkward()
    assert get_tree(game).payoffs.blocks.rows.shape[2] == 7
    return game


def test_found_blocks_give_the_returns_of_plain_recursion(game):
    agent = agents.CFRAgent(game).learn(3).freeze()
    expected = recurse(game.initial_state(), agent)
    np.testing.assert_allclose(get_tree(game).returns_of([agent, agent]), expected, rtol=1e-12)


def test_found_blocks_hold_every_entry_of_the_sparse_matrix(game, monkeypatch):
    found = sequence_form(game).payoffs
    monkeypatch.setattr(block_search, "FEWEST_LEAVES", 10**9)
    monkeypatch.setattr("regret_envs.engines.sequence_form.cache._compiled", {})
    sparse = sequence_form(other := Awkward()).payoffs
    assert not get_tree(other).payoffs.blocks.rows.size
    for one, another in zip(found, sparse, strict=True):
        np.testing.assert_allclose(one.toarray(), another.toarray(), rtol=1e-14)


def test_threads_share_found_blocks_without_changing_the_result(game):
    one, three = (agents.CFRAgent(game, threads=n).learn(20).state_dict() for n in (1, 3))
    np.testing.assert_equal(one, three)
    blocks, roots = get_tree(game).payoffs.blocks, get_tree(game).treeplex.roots
    for seat in range(2):
        runs = np.broadcast_to(blocks.run[seat, :-1, None], blocks.rows[seat].shape)
        pairs = np.unique(np.stack((blocks.rows[seat], runs))[:, blocks.rows[seat] != roots[seat]], axis=1)
        assert len(set(pairs[0])) == pairs.shape[1], "a sequence is written in two runs"
