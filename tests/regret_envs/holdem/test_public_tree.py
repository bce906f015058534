"""The public-tree engine, against the sequence form, published figures and sampled play."""

import copy
import os
import pickle
import signal
import tomllib

import numpy as np
import pytest
from places import SAMPLES

import agents
import regret_envs
from agents import CFRAgent, Lock
from agents.core.rules import RULES
from evaluation import approximate_exploitability, best_response, expected_returns, exploitability
from regret_envs import RegretError, load_game

SPOTS = tomllib.loads((SAMPLES / "spots.toml").read_text())
SMALL = {
    "flop": "flop_holdem(ranks=4,suits=2)",
    "preflop": "holdem(rounds=1,ranks=3,suits=3,stack=(7,12),ante=1)",
    "river": "holdem(board='Ks8d5c2hJd',pot=11,stack=30,ranges=('KK,AdQd,76s:0.5','AKs,55,QdTd:0.1'))",
    # Clubs and diamonds are alike here, and in the next one hearts too.
    "turn": "holdem(board='6h5h3s3h',pot=10,stack=(9,14),ranks=5,bets=0.5,ranges=('66,44:0.3','55,42s'))",
    "flop spot": "holdem(board='2s3s5s',pot=6,stack=3,ranks=4,bets=(),ranges=('44','55:0.5,43s'))",
    "all-in blind": "holdem(rounds=2,ranks=4,suits=2,stack=(1,5))",
}
GAMES = {name: load_game(spec) for name, spec in SMALL.items()}
TURN = GAMES["turn"]
every_game = pytest.mark.parametrize("name", SMALL)


def arbitrary(game, seed):
    """A policy that depends on all of the tensor, and in a spot on the suits."""
    weights = np.random.default_rng(seed).normal(size=(game.observation_size, game.num_actions))

    def probs(observation):
        odds = np.maximum(np.sin(observation["observation"] @ weights), 0) + 1e-9 * (
            np.arange(game.num_actions) == 1
        )
        return (
            odds * observation["action_mask"] / (odds * observation["action_mask"]).sum(axis=1, keepdims=True)
        )

    return agents.FunctionAgent(probs, batched=True)


def close(game):
    return 1e-6 * game.payoff_range[1]


@every_game
def test_the_two_engines_agree_on_values_and_best_responses(name):
    game = GAMES[name]
    solved = CFRAgent(game, variant="dcfr").learn(20)
    for players in (
        [arbitrary(game, 0), arbitrary(game, 1)],
        [solved, solved],
        [agents.RandomAgent(), solved],
    ):
        ours, theirs = (expected_returns(game, players, engine=e) for e in ("public_tree", "sequence_form"))
        np.testing.assert_allclose(ours, theirs, atol=close(game))
        for seat in range(2):
            response, exact = (
                best_response(game, players, seat),
                best_response(game, players, seat, engine="sequence_form"),
            )
            pair = [response if other == seat else players[other] for other in range(2)]
            played = [expected_returns(game, pair, engine=e)[seat] for e in ("public_tree", "sequence_form")]
            assert [response.value, *played] == pytest.approx([exact.value] * 3, abs=close(game))


@pytest.mark.slow
@pytest.mark.parametrize("variant", RULES)
def test_every_variant_converges_and_resumes_to_the_same_digits_on_any_threads(variant, tmp_path):
    whole, part = (
        CFRAgent(TURN, variant=variant, threads=1).learn(150),
        CFRAgent(TURN, variant=variant, threads=3).learn(60),
    )
    part.save(tmp_path / "a")
    for agent in (
        agents.load_agent(tmp_path / "a"),
        pickle.loads(pickle.dumps(part)),
        copy.deepcopy(part),
        part,
    ):
        np.testing.assert_equal(agent.learn(90).state_dict(), whole.state_dict())
    assert exploitability(TURN, whole, engine="sequence_form") < (
        0.1 if variant in ("cfr", "linear") else 0.02
    )


def test_a_steep_average_stays_within_float32():
    agent = CFRAgent(GAMES["river"], variant="dcfr", gamma=20).learn(1500)
    assert exploitability(agent.game, agent, engine="sequence_form") < 0.01


def test_a_small_deck_matches_the_published_figures():
    game = load_game("flop_holdem(ranks=5,suits=2)")
    fixed = [agents.RandomAgent(), agents.FixedAgent([0, 1, 0]), agents.FixedAgent([0, 1e-12, 1 - 1e-12])]
    assert [exploitability(game, agent) for agent in fixed] == pytest.approx(
        [152.1924, 38.9206, 123.5635], abs=2e-4
    )
    assert 3.30 < expected_returns(game, CFRAgent(game, variant="dcfr").learn(target=0.02))[0] < 3.36


@pytest.mark.slow
@pytest.mark.parametrize("name", ["river", "turn", "turn-two-tone", "flop-3bet"])
def test_uniform_play_in_the_reference_spots(name):
    spot, uniform = SPOTS[name], agents.RandomAgent()
    game = load_game("holdem", **spot["options"])
    assert exploitability(game, uniform) == pytest.approx(spot["uniform_exploitability"], rel=1e-4)
    assert expected_returns(game, uniform)[0] == pytest.approx(spot["uniform_value"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["river", "turn-two-tone"])
def test_the_values_of_the_reference_spots(name):
    spot = SPOTS[name]
    game = load_game("holdem", **spot["options"])
    agent = CFRAgent(game, variant="dcfr", threads=1).learn(target=0.01 * spot["options"]["pot"])
    assert abs(expected_returns(game, agent)[0] - spot["value"]) <= spot["value_error"] + 2 * agent.measure()


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["flop_holdem(ranks=3,suits=4)", SMALL["turn"]])
def test_sampled_play_in_the_environment_agrees_with_the_exact_value(spec):
    game = load_game(spec)
    players, rng = [CFRAgent(game).learn(30), agents.RandomAgent()], np.random.default_rng(0)
    env, won = regret_envs.env(game), []
    for hand in range(1500):
        env.reset(seed=hand)
        for name in env.agent_iter():
            observation, reward, done, _, _ = env.last()
            won += [reward] * (done and name == "player_0")
            env.step(None if done else players[int(name[-1])].act(observation, rng))
    margin = 3 * np.std(won) / len(won) ** 0.5
    assert abs(np.mean(won) - expected_returns(game, players)[0]) < margin


def test_a_table_of_any_agent_saves_and_plays_the_same(tmp_path):
    for agent in (agents.tabulate(TURN, arbitrary(TURN, 0)), best_response(TURN, arbitrary(TURN, 0), 0)):
        agent.save(tmp_path / "a")
        loaded = agents.load_agent(tmp_path / "a")
        assert loaded.value == agent.value
        assert expected_returns(TURN, [loaded, arbitrary(TURN, 0)])[0] == pytest.approx(
            agent.value or expected_returns(TURN, arbitrary(TURN, 0))[0], abs=close(TURN)
        )


def test_an_estimate_is_marked_and_nears_the_exact_figure():
    game, agent = load_game("flop_holdem(ranks=6)"), agents.FixedAgent([0, 1, 0])
    exact, estimate = exploitability(game, agent), exploitability(game, agent, boards=40)
    assert (repr(estimate)[0], estimate) == ("~", pytest.approx(exact, rel=0.1))
    assert repr(exploitability(game, agent, boards=10**6)) == repr(exact)


def test_a_bad_answer_names_its_information_set():
    with pytest.raises(RegretError, match=r"player_0's information set '.... on 6h5h3s3h'.*illegal"):
        exploitability(TURN, agents.FunctionAgent(lambda _: [1, 0, 0, 0]))


@pytest.mark.parametrize(
    ("name", "locks"),
    [
        (
            "turn",
            [Lock("", {"bet 5": 0.7, "check": 0.3}), Lock("", "check", "6c6s"), Lock("bet 5", "fold", "42s")],
        ),
        ("turn", [Lock("check, check / 2d, check", "all-in"), Lock("check, check", "check", "66")]),
        (
            "flop",
            [
                Lock("raise", "call", "55,44"),
                Lock("call, check / 5c3d2c", "bet"),
                Lock("raise, call", "check", "5c4c"),
            ],
        ),
    ],
)
def test_locks_give_the_same_solution_on_both_engines(name, locks, tmp_path):
    game = GAMES[name]
    ours, theirs = (
        CFRAgent(game, variant="dcfr", locks=locks, engine=e) for e in ("public_tree", "sequence_form")
    )
    assert ours.measure() == pytest.approx(theirs.measure(), abs=close(game))
    target = 2e-4 * game.payoff_range[1]
    values = [expected_returns(game, agent.learn(2000, target=target))[0] for agent in (ours, theirs)]
    assert max(ours.measure(), theirs.measure(), abs(values[0] - values[1]) / 4) <= target
    assert exploitability(game, ours) > 10 * target
    ours.save(tmp_path / "a")
    assert agents.load_agent(tmp_path / "a").learn(3).measure() == ours.learn(3).measure()


def test_locks_on_small_games():
    # Against a seat that always calls, betting only the king and checking the rest wins 1/3 in Kuhn poker.
    locks = [Lock("bet", "call"), Lock("check", "check")]
    agent = CFRAgent("kuhn", locks=locks).learn(target=1e-6)
    assert expected_returns("kuhn", agent)[0] == pytest.approx(1 / 3, abs=1e-5)
    by_text = CFRAgent(
        "kuhn", locks={"line": "K, after bet", "strategy": {"fold": 0.25, "call": 0.75}}
    ).learn(9)
    assert by_text.average_policy()["K, after bet"] == {"fold": 0.25, "call": 0.75}
    table = CFRAgent("leduc", locks=[Lock("check, check, Q", "bet", hands="J,K")]).learn(50).average_policy()
    always = [text for _, text, probs in table.rows() if probs.get("bet") == 1]
    assert len(always) == 2


@pytest.mark.parametrize(
    ("game", "lock", "message"),
    [
        (TURN, Lock("check, bet 6", "call"), "no move 'bet 6' after 'check'.*are: check, bet 5, all-in"),
        (TURN, Lock("", "fold"), "no move 'fold' at the start"),
        (TURN, Lock("bet 5, fold", "call"), "hand is over"),
        (TURN, Lock("check, check, 3h", "check"), "3h appears twice"),
        (TURN, Lock("", {"check": 0.5}), "sum to 1"),
        (TURN, Lock("", "check", "22"), "never holds"),
        ("kuhn", Lock("check, raise", "call"), "no move 'raise' after 'check'.*are: check, bet"),
        ("kuhn", Lock("", "bet", "A"), "No hand is called 'A'"),
        ("kuhn", "bet", "list of agents.Lock"),
    ],
)
def test_a_bad_lock_lists_what_exists(game, lock, message):
    with pytest.raises(RegretError, match=message):
        CFRAgent(game, locks=[lock])


@pytest.mark.parametrize(
    "spec", ["holdem", "limit_holdem", "holdem(bets='any')", "holdem(board='Ks8d5c',pot=10,stack=900)"]
)
def test_a_game_that_does_not_fit_is_refused_with_the_ways_out(spec):
    with pytest.raises(
        RegretError,
        match=r"needs (about|more than) [\d.,]+ .iB.*max_bytes.*fewer bet sizes.*later street.*sample",
    ):
        CFRAgent(spec)


def test_each_limit_is_its_own_engine_s():
    game = load_game(SMALL["river"])
    assert exploitability(game, agents.RandomAgent(), max_nodes=1) > 0
    game.max_bytes = 100
    with pytest.raises(RegretError, match="max_bytes"):
        CFRAgent(game)
    with pytest.raises(RegretError, match="heads-up hold'em"):
        CFRAgent("leduc", engine="public_tree")


def test_ctrl_c_saves_a_solve(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        CFRAgent(TURN).learn(
            99, callback=lambda _: os.kill(os.getpid(), signal.SIGINT), every=4, checkpoint=tmp_path / "a"
        )
    np.testing.assert_equal(
        agents.load_agent(tmp_path / "a").state_dict(), CFRAgent(TURN).learn(4).state_dict()
    )


@pytest.mark.parametrize(
    "spec",
    [
        "holdem(board='QsQh5d5c2c',pot=30,stack=40,ranges=('AsAh,AsKs','AsAd,AhKh:0.1,KsKh'))",
        # On a river ace or king, some hands of each seat block all that is left to the other.
        "holdem(board='2c2d2h7s',pot=10,stack=10,bets=(),ranges=('AsAh,AsAd,AhAd','KK,AKs'))",
    ],
)
def test_an_agent_is_not_asked_about_hands_that_no_deal_gives(spec):
    table = CFRAgent(spec, engine="sequence_form").learn(10)
    exact = exploitability(spec, table, engine="sequence_form")
    assert exploitability(spec, table) == pytest.approx(exact, abs=close(table.game))
    bound = approximate_exploitability(spec, table, episodes=50)
    assert bound.value < exact + 4 * bound.stderr + 1e-6


def test_ranges_that_nearly_block_each_other_are_scored_in_float64():
    spot = {"board": "Qs9s5h2d3c", "pot": 10, "stack": 30}
    game = load_game("holdem", **spot, ranges=("AsAh,AsKd:0.7", "AsKs,AsJd:0.3,QhQd:1e-7,JhTh:1e-7"))
    same = load_game("holdem", **spot, ranges=("AsAh,AsKd:0.7", "QhQd,JhTh"))
    player = agents.RandomAgent()
    assert exploitability(game, player) == pytest.approx(exploitability(same, player), abs=close(game))
    assert CFRAgent(game).learn(target=0.01).measure() < 0.01
    with pytest.raises(RegretError, match="share a card"):
        exploitability(game, player, engine="public_tree")


def test_a_file_has_the_locks_that_the_agent_was_given(tmp_path):
    mix = {"check": 1.0}
    agent = CFRAgent(GAMES["river"], locks=[Lock("", mix)]).learn(3)
    mix.update({"check": 0.0, "all-in": 1.0})
    agent.save(tmp_path / "locked.safetensors")
    assert agents.load_agent(tmp_path / "locked.safetensors").learn(3).measure() == agent.learn(3).measure()


def test_too_much_betting_is_named_as_the_cause():
    with pytest.raises(RegretError, match=r"betting is too large.*max_raises"):
        CFRAgent("holdem(bets='any',board='Ks8d5c2h3h',pot=10,ranges=('AA','KK'))")
