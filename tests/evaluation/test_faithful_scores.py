"""Whatever is done to an agent, its exact score is the score of what it actually plays."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import agents
from agents.core import registry
from evaluation import best_response, expected_returns, exploitability
from regret_envs import CHANCE, TERMINAL, RegretError, load_game, matrix_game
from regret_envs.policy import frozen

KUHN, RPS = load_game("kuhn"), matrix_game([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
SMALL = {"hidden": (8,), "policy_steps": 20}
OPTIONS = {"fixed": {"probs": [0.3, 0.7]}, "retre": SMALL, "deep_cfr": SMALL | {"steps": 3, "batch_size": 8}}
OPTIONS |= {name: {"hidden": (8,), "batch_size": 32} for name in ("nfsp", "mmd")}
MATRIX = ("regret_matching", "cycle", "beat_last", "fictitious_play")
NAMES = [name for name, entry in registry.BUILT_IN.items() if entry.listed and "holdem" not in name]


def played_value(game, players, state=None):
    """Seat 0's return, from one question to an agent at each node, and no shortcut."""
    state = state or game.initial_state()
    if state.player == TERMINAL:
        return state.returns()[0]
    if state.player == CHANCE:
        moves = state.chance_outcomes()
    else:
        moves = enumerate(players[state.player].action_probs(state.observation()))
    return sum(prob * played_value(game, players, state.child(move)) for move, prob in moves if prob)


def tilted(probs, masks, tilt):
    weights = np.asarray(probs) + masks * tilt[: masks.shape[-1]]
    return weights / weights.sum(axis=-1, keepdims=True)


class Wrapper:
    def __init__(self, inner, tilt):
        self.inner, self.tilt = inner, tilt

    def __getattr__(self, name):
        if name.startswith("__") or name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    def action_probs(self, observation):
        return tilted(self.inner.action_probs(observation), observation["action_mask"], self.tilt)


def subclassed(agent, tilt):
    class Tilted(type(agent)):
        def batch_probs(self, tensors, masks):
            return tilted(super().batch_probs(tensors, masks), masks, tilt)

    changed = copy.deepcopy(agent)
    changed.__class__ = Tilted
    return changed


def patched(agent, tilt):
    changed = copy.deepcopy(agent)
    changed.batch_probs = lambda tensors, masks: tilted(agent.batch_probs(tensors, masks), masks, tilt)
    return changed


def trained(name):
    game = RPS if name in MATRIX else KUHN
    agent = agents.make(name, game, **OPTIONS.get(name, {}))
    return game, agent.learn(64 if hasattr(agent, "timesteps") else 5) if hasattr(agent, "learn") else agent


def kinds(name):
    """The agent, and for some, the other kinds of agent that come from it."""
    game, agent = trained(name)
    yield game, agent
    if agent.adaptive:
        yield game, agent.freeze()
    if name == "deep_cfr":
        yield game, agent.network_policy()
    if name == "cfr":
        yield game, agents.tabulate(game, agent)
        yield game, best_response(game, agent, 0)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "equity"])
def test_the_exact_score_is_of_what_is_played(name, tmp_path):
    rng, other = np.random.default_rng(list(name.encode())), agents.RandomAgent()
    for game, agent in kinds(name):
        agent.save(tmp_path / "a")
        same = [
            agent,
            copy.deepcopy(agent),
            pickle.loads(pickle.dumps(agent)),
            agents.load_agent(tmp_path / "a", game),
        ]
        changed = [change(agent, rng.random(3)) for change in (Wrapper, subclassed, patched)]
        for one in same + changed:
            is_same = any(one is twin for twin in same)
            played = played_value(game, [one, other])
            if is_same:
                assert played == pytest.approx(played_value(game, [agent, other]), abs=1e-6)
            if one.adaptive and is_same:
                continue  # These freeze to their average strategy, as documented.
            scored = [frozen(one)] if one.adaptive else [one, frozen(one), agents.tabulate(game, one)]
            for form in scored:
                assert expected_returns(game, [form, other])[0] == pytest.approx(played, abs=1e-6)
        with pytest.raises(RegretError, match="agent files hold none"):
            changed[1].save(tmp_path / "b")


def test_a_table_s_memory_follows_the_legal_actions():
    game = load_game("poker(ranks=2,sizes=300)")
    agent, state = agents.CFRAgent(game).learn(2), game.initial_state().child(0).child(1)
    exploitability(
        "kuhn", [best_response("kuhn", agents.CFRAgent("kuhn"), seat) for seat in (0, 1)]
    )  # compiles
    tracemalloc.start()
    agent.act(state), best_response(game, agent, 0), exploitability(game, agent.freeze())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    table = agent.average_policy().state_dict()
    assert peak < 8 * len(table["keys"]) * game.num_actions / 4
    assert sum(array.nbytes for array in table.values()) < 20 * len(table["probs"])


def test_a_table_is_read_by_name_and_printed_as_text():
    table = agents.CFRAgent("kuhn").learn(2000).average_policy()
    assert (
        table["K, after bet"] == table[1, "K, after bet"] == pytest.approx({"fold": 0, "call": 1}, abs=1e-5)
    )
    with pytest.raises(KeyError, match="nearest are: 'K, after bet'"):
        table["K after bet"]
    game = matrix_game([[1, 0], [0, 1]], names=[["a\x1b[2J", "<b>"], ["c", "d"]])
    table, mixes = agents.tabulate(game, agents.RandomAgent()), agents.RegretMatchingAgent(game).freeze()
    assert "\x1b" not in str(table) + str(mixes)
    assert "&lt;b&gt;" in table._repr_html_()
    assert "<b>" not in table._repr_html_()


def test_cumulative_regrets_are_the_hand_computed_ones():
    state = KUHN.initial_state().child(2).child(0).child(0).child(1)  # a king that checked, facing a bet
    # Against uniform play it gets here with chance 1/3 * 1/2, and calling wins 2 where folding loses 1.
    np.testing.assert_allclose(
        agents.CFRAgent(KUHN, variant="cfr").learn(1).cumulative_regrets(state), [-0.25, 0.25]
    )
    sampled = agents.MCCFRAgent(KUHN, batch_size=20_000).learn(1).cumulative_regrets(state)
    np.testing.assert_allclose(sampled / 20_000, [-0.25, 0.25], atol=0.02)
