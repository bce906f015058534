"""OpenSpiel's games here, and policies scored by both libraries."""

import pickle

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test

import agents
import evaluation
import regret_envs
from regret_envs import RegretError, load_game
from regret_envs.game import has_fingerprint

pyspiel = pytest.importorskip("pyspiel")

GOOFSPIEL = "openspiel:goofspiel(num_cards=3, imp_info=True)"


@pytest.mark.parametrize(
    "spec",
    [
        *(
            "kuhn",
            "kuhn(3)",
            "leduc",
            "liars_dice(1, 4)",
            "liars_dice(2, 2)",
            "goofspiel",
            "prisoners_dilemma",
        ),
        *("openspiel:kuhn_poker", "openspiel:leduc_poker", "openspiel:liars_dice(dice_sides=3)", GOOFSPIEL),
    ],
)
def test_each_library_gives_the_others_policy_the_same_score(spec):
    game = load_game(spec)
    agent = agents.CFRAgent(game).learn(7)
    theirs, policy = agents.to_openspiel(game, agent)
    assert pyspiel.nash_conv(theirs, policy) == pytest.approx(evaluation.nash_conv(game, agent), abs=1e-9)
    solver = pyspiel.CFRSolver(theirs)
    for _ in range(2):
        solver.evaluate_and_update_policy()
    converted = agents.from_openspiel(game, policy := solver.average_policy())
    assert evaluation.nash_conv(game, converted) == pytest.approx(pyspiel.nash_conv(theirs, policy), abs=1e-9)


def test_openspiels_python_tools_work_too():
    from open_spiel.python import policy
    from open_spiel.python.algorithms import exploitability

    players = [agents.CFRAgent("kuhn").learn(9), agents.RandomAgent()]
    theirs, converted = agents.to_openspiel("kuhn", players)
    assert exploitability.exploitability(theirs, converted) == pytest.approx(
        evaluation.exploitability("kuhn", players)
    )
    first = agents.from_openspiel("kuhn", policy.FirstActionPolicy(theirs))
    assert evaluation.exploitability("kuhn", first) == pytest.approx(1)
    suited = policy.TabularPolicy(pyspiel.load_game("leduc_poker"))
    suited.action_probability_array[0] = [0, 1, 0]
    with pytest.raises(RegretError, match="one information set"):
        agents.from_openspiel("leduc", suited)
    with pytest.raises(RegretError, match="no answer"):
        agents.from_openspiel("leduc", policy.TabularPolicy(theirs))
    with pytest.raises(RegretError, match="no game that is known"):
        agents.to_openspiel("leduc(ranks=4)", agents.RandomAgent())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", ["leduc_poker(players=3)", "tic_tac_toe", "catch", "markov_soccer(horizon=5)"]
)
def test_an_episode_is_openspiels(name):
    game, rng = load_game(f"openspiel:{name}"), np.random.default_rng(0)
    regret_envs.check_game(game, max_states=300)
    api_test(regret_envs.env(game), 10)
    assert (
        pickle.loads(pickle.dumps(game)) == game == load_game(game.spec) == load_game(pyspiel.load_game(name))
    )
    ours, theirs = game.initial_state(), pyspiel.load_game_as_turn_based(name).new_initial_state()
    while not theirs.is_terminal():
        assert ours.legal_actions() == theirs.legal_actions()
        action = int(rng.choice(theirs.legal_actions()))
        ours, theirs = ours.child(action), theirs.child(action)
    assert ours.player == regret_envs.TERMINAL and ours.returns() == pytest.approx(theirs.returns())


def test_simultaneous_games_have_a_parallel_form():
    parallel_api_test(regret_envs.parallel_env(GOOFSPIEL), 10)


def test_imperfect_recall_is_found():
    with pytest.raises(RegretError, match="recall"):
        agents.CFRAgent("openspiel:liars_dice_ir(dice_sides=3,recall_length=1)")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kuhn_pokr", "Did you mean 'kuhn_poker'"),
        ("kuhn_poker(plyers=3)", "plyers"),
        ("kuhn_poker(players=", "cannot load"),
        ("negotiation", "its own chance"),
        ("mfg_garnet", "mean-field"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(RegretError, match=message):
        load_game(f"openspiel:{name}")


#: What version 0.1 stored for the game below.
RELEASED = "openspiel-v0:c7a0f126503156dc"
IMPOSSIBLE = """EFG 2 R "" { "a" "b" } ""
c "" 1 "" { "never" 0 "always" 1 } 0
t "" 1 "" { 100 -100 }
p "" 1 1 "" { "l" "r" } 0
t "" 2 "" { 1 -1 }
t "" 3 "" { 2 -2 }
"""


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (lambda: pyspiel.create_matrix_game([[1, 2], [3, 6]], [[0, 1], [2, 3]]), 3),
        (lambda: pyspiel.create_tensor_game([np.arange(8.0).reshape(2, 2, 2)] * 3), 3.5),
        (lambda: pyspiel.load_efg_game(pyspiel.get_kuhn_poker_efg_data()), 0.125),
        (lambda: pyspiel.load_efg_game(IMPOSSIBLE), 1.5),
    ],
)
def test_a_game_made_from_data_travels_with_its_agents(make, value):
    game = regret_envs.load_game(make())
    solver = agents.CFRAgent(game).learn(10)
    there, their_solver = pickle.loads(pickle.dumps((game, solver)))
    assert there == game and regret_envs.check_game(there).complete
    assert evaluation.expected_returns(there, agents.RandomAgent())[0] == pytest.approx(value)
    assert evaluation.nash_conv(there, their_solver) == pytest.approx(evaluation.nash_conv(game, solver))
    assert evaluation.nash_conv(game, their_solver) == pytest.approx(evaluation.nash_conv(game, solver))


def test_a_fingerprint_leaves_out_what_cannot_happen_and_the_former_one_still_counts():
    game, other = (
        regret_envs.load_game(pyspiel.load_efg_game(IMPOSSIBLE.replace("{ 1 -1", p)))
        for p in ("{ 1 -1", "{ 7 -7")
    )
    states = [state for episode in game._playouts(16, 100) for state in episode]
    assert max(state.returns()[0] for state in states) == 2
    assert has_fingerprint(game, RELEASED) and not has_fingerprint(other, RELEASED)


def test_games_that_broke_the_adapter():
    assert regret_envs.check_game("openspiel:morpion_solitaire", max_states=300).endings
    for spec in ("crossword", "repeated_game(stage_game=nonesuch(),num_repetitions=2)", "kuhn_pokr"):
        with pytest.raises(regret_envs.RegretError) as caught:
            regret_envs.load_game(f"openspiel:{spec}")
        assert len(str(caught.value)) < 800


def test_one_limit_on_actions():
    assert regret_envs.load_game("poker(ranks=2,sizes=20_000)").num_actions == 20_002
    assert (
        regret_envs.load_game(
            "openspiel:universal_poker(bettingAbstraction=fullgame,stack=20000 20000)"
        ).num_actions
        == 20_001
    )
    with pytest.raises(regret_envs.RegretError, match="1,000,000 actions"):
        regret_envs.load_game("openspiel:universal_poker(bettingAbstraction=fullgame,stack=2000000 2000000)")
