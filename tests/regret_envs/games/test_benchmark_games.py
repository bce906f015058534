"""Phantom tic-tac-toe, dark hex, Battleship, Oshi-Zumo and Goofspiel with random prizes."""

import io
import random

import numpy as np
import pytest
from places import SAMPLES

import agents
import regret_envs
from evaluation import expected_returns, exploitability
from evaluation.cli import main
from regret_envs import CHANCE, TERMINAL, RegretError, load_game
from regret_envs.loading.adapters.twins import twin_of

TWINS = [
    "phantom_ttt",
    "phantom_ttt(abrupt=True)",
    "dark_hex",
    "dark_hex(abrupt=True)",
    "dark_hex(rows=2,columns=3)",
    "dark_hex(rows=4,columns=3,abrupt=True)",
    "dark_hex(rows=5,columns=5)",
    "battleship",
    "battleship(rows=2,columns=2,ships=(2,),shots=3)",
    "battleship(rows=3,columns=4,ships=(1,3,4,3),shots=12)",
    "battleship(rows=10,columns=10,ships=(2,3,3,4,5),shots=50)",
    "oshi_zumo",
    "oshi_zumo(coins=20,size=1,min_bid=3)",
    "goofspiel(cards=6,prizes='random')",
    "goofspiel(cards=3,prizes='random')",
]


@pytest.mark.parametrize("spec", TWINS)
def test_random_play_agrees_with_openspiel(spec):
    pytest.importorskip("pyspiel")
    game, rng, seen = load_game(spec), random.Random(0), set()
    twin = twin_of(game).game
    for _ in range(3 if game.num_actions > 200 else 150):
        ours, theirs = game.initial_state(), twin.new_initial_state()
        while not theirs.is_terminal():
            legal = theirs.legal_actions()
            if theirs.is_chance_node():
                assert ours.player == CHANCE
                assert dict(ours.chance_outcomes()) == pytest.approx(dict(theirs.chance_outcomes()))
            else:
                assert (ours.player, list(ours.legal_actions())) == (theirs.current_player(), legal)
                # Dark hex's text has the number of moves, which a seat does not know.
                by_tensor = game.name == "dark_hex"
                known = theirs.information_state_tensor() if by_tensor else theirs.information_state_string()
                tensor, text = ours.observation()["observation"].tobytes(), ours.information_state()
                seen.add(((ours.player, str(known)), tensor, (ours.player, text)))
            # Low actions are favoured, so that deep information sets are met more than once.
            action = legal[min(rng.randrange(len(legal)), rng.randrange(len(legal)))]
            ours = ours.child(action)
            theirs.apply_action(action)
        assert (ours.player, ours.returns().tolist()) == (TERMINAL, theirs.returns())
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [len(seen)] * 3


@pytest.mark.parametrize(
    "spec",
    ["battleship(rows=2,columns=2)", "oshi_zumo(coins=5,size=1)", "goofspiel(cards=3,prizes='random')"],
)
def test_small_games_have_openspiels_exploitability(spec):
    pyspiel = pytest.importorskip("pyspiel")
    twin = twin_of(load_game(spec)).game
    theirs = pyspiel.exploitability(twin, pyspiel.UniformRandomPolicy(twin))
    assert exploitability(spec, agents.RandomAgent()) == pytest.approx(theirs, abs=1e-12)


def test_openspiels_dark_hex_has_the_information_sets_of_its_tensor():
    pytest.importorskip("pyspiel")
    ours, theirs = "dark_hex(rows=2,columns=2)", "openspiel:dark_hex(board_size=2)"
    assert exploitability(theirs, agents.RandomAgent()) == pytest.approx(
        exploitability(ours, agents.RandomAgent())
    )


def test_an_older_agent_for_openspiels_dark_hex_keeps_its_information_sets():
    pytest.importorskip("pyspiel")
    agent = agents.load_agent(
        SAMPLES / "openspiel_dark_hex-v2.safetensors", "openspiel:dark_hex(board_size=2)"
    )
    first = agent.action_probs(agent.game.initial_state().observation())
    assert first == pytest.approx([0, 0.55510617, 0.44489383, 0])
    assert expected_returns(agent.game, agent) == pytest.approx([1, -1])


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("dark_hex(rows=0)", "rows"),
        ("dark_hex(rows=6,columns=6)", "36 cells, and the limit is 31"),
        ("phantom_ttt(abrupt='yes')", "abrupt"),
        ("battleship(ships=(7,))", "a ship's length"),
        ("battleship(ships=())", "the number of ships"),
        ("battleship(shots=37)", "shots"),
        ("battleship(rows=2,columns=2,ships=(2,2,1))", "do not fit on a board of 2 by 2"),
        ("battleship(rows=2,columns=5,ships=(4,3,3))", "do not fit"),
        ("battleship(rows=6,columns=6,ships=(4,4,4,4,4,4,4,4,4))", "do not fit"),
        ("oshi_zumo(min_bid=0)", "never finish"),
        ("oshi_zumo(coins=3,min_bid=4)", "min_bid"),
        ("goofspiel(prizes='ascending')", "prizes"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused(spec, cause):
    with pytest.raises(RegretError, match=cause):
        load_game(spec)


@pytest.mark.parametrize("name", ["phantom_ttt", "dark_hex", "battleship", "oshi_zumo", "goofspiel"])
def test_a_picture_follows_the_game(name):
    env, pictures = regret_envs.env(name, render_mode="rgb_array"), []
    env.reset(seed=0)
    pictures.append(env.render())
    for _ in range(2):
        env.step(int(np.flatnonzero(env.last()[0]["action_mask"])[-1]))
    pictures.append(env.render())
    assert pictures[0].shape == pictures[1].shape == (360, 480, 3)
    assert (pictures[0] != pictures[1]).any()


@pytest.mark.parametrize("name", ["phantom_ttt", "dark_hex", "battleship", "oshi_zumo"])
def test_a_seat_is_shown_nothing_of_the_others_first_move(name):
    start = load_game(name).initial_state()
    states = [start.child(action) for action in start.legal_actions()]
    assert len({state.game.render_for(regret_envs.state.batch_of(state)[0], 1) for state in states}) == 1


def test_a_person_plays_by_the_names_of_cells(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("b2\n"))
    assert main(["play", "phantom_ttt", "random", "--seat", "0"]) == 0
    assert " 2 . x ." in capsys.readouterr().out


def test_a_fleet_that_nearly_fills_the_board_can_be_placed():
    state = load_game("battleship(rows=8,columns=8,ships=(8,8,7,7,6,6,6,5,5,5))").initial_state()
    for _ in range(20):
        state = state.child(state.legal_actions()[-1])
    assert len(state.legal_actions()) == 64
