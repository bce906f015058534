"""Abstract games, CFR by bucket, and lifting."""

import itertools
import pickle

import numpy as np
import pytest

import agents
import regret_envs
from agents import CFRAgent, lift
from evaluation import expected_returns, exploitability, play_match
from evaluation.cli import main
from regret_envs import RegretError, abstract, load_game
from regret_envs.abstraction.clustering import SCALE
from regret_envs.holdem.bucket_equities import BLOCKED, Equities
from regret_envs.holdem.cards import Deck

LEDUC, FLOP, POKER = "leduc(ranks=13)", "flop_holdem(ranks=5,suits=2)", "poker(ranks=4,sizes=8)"


def after(game, *moves):
    state = game.initial_state()
    for move in moves:
        state = state.child(move)
    return state


def lifted_score(spec, iterations=100, **options):
    return exploitability(spec, lift(CFRAgent(abstract(spec, **options)).learn(iterations)))


def few_raises(observation):
    return ["fold", "call", "raise 1", "raise 4"]


def whole_observation(observation):
    return observation["observation"]


@pytest.mark.parametrize(
    ("spec", "buckets"), [("leduc", 100), ("leduc", whole_observation), ("kuhn", 3), (FLOP, (None, None))]
)
def test_a_lossless_abstraction_lifts_to_the_real_solution(spec, buckets):
    real = exploitability(spec, CFRAgent(spec).learn(1500 if spec != FLOP else 30))
    assert lifted_score(spec, 1500 if spec != FLOP else 30, buckets=buckets) == pytest.approx(
        real, rel=0.3, abs=1e-4
    )


def test_a_lossless_abstraction_has_the_real_regrets():
    small = abstract("leduc", buckets=whole_observation)
    ours, real = CFRAgent(small, variant="cfr").learn(7), CFRAgent("leduc", variant="cfr").learn(7)
    moves = ("K", "J", "raise", "call", "Q", "check")
    assert np.allclose(
        ours.cumulative_regrets(after(small, *moves)), real.cumulative_regrets(after(real.game, *moves))
    )


@pytest.mark.slow
@pytest.mark.parametrize(("spec", "counts"), [(LEDUC, (1, 3, 12)), (FLOP, (1, 3, (None, 30)))])
def test_fine_buckets_beat_coarse_ones(spec, counts):
    scores = [lifted_score(spec, buckets=count) for count in counts]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] < scores[0] / 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        "flop_holdem(ranks=4,suits=2)",
        "holdem(ranks=4,suits=2,board='2c3c4d',pot=4,stack=4,rounds=3,ranges=('any','55,44:0.5,54,53'))",
    ],
)
def test_the_two_engines_sum_the_same_regrets(spec):
    small = abstract(spec, buckets=3)
    solvers = (CFRAgent(small, variant="cfr", engine=engine) for engine in ("public_tree", "sequence_form"))
    one, other = (solver.learn(1).state_dict()["bucket_regrets"] for solver in solvers)
    assert np.count_nonzero(one) > len(one) / 2
    assert one == pytest.approx(other, abs=1e-5 * abs(other).max())


def test_scoring_by_bucket_is_scoring_by_hand():
    lifted = lift(CFRAgent(abstract(FLOP, buckets=4)).learn(5))
    asked = agents.FunctionAgent(lifted.action_probs, batched=True)
    assert exploitability(FLOP, lifted) == pytest.approx(exploitability(FLOP, asked), abs=1e-3)


def test_equities_are_those_of_the_calculator():
    deck, rng = Deck(), np.random.default_rng(0)
    equities = Equities(deck, 5)
    for size in (5, 5, 4, 3):
        cards = rng.choice(52, size + 2, replace=False)
        board, hand = int(deck.bits[cards[2:]].sum()), deck.hand_numbers[cards[0], cards[1]]
        features = equities.features(board, 8)[hand] / SCALE
        assert (np.diff(features) >= -1e-3).all()
        exact = regret_envs.equity(deck.text(cards[:2]), board=deck.text(cards[2:]))
        assert features.mean() == pytest.approx(exact, abs=5e-4)
    table, (row,), _ = equities.on_full_boards(deck.bits[:5].sum(keepdims=True))
    assert (table[row] != BLOCKED).sum() == 47 * 46 // 2


def test_a_draw_and_a_weak_pair_fall_apart_only_by_distribution():
    board, hands = "Kh9h4c2s", ("AhQh", "3d3c")
    assert abs(regret_envs.equity(hands[0], board=board) - regret_envs.equity(hands[1], board=board)) < 0.2
    game = load_game("limit_holdem", board=board, pot=200)

    def buckets(**options):
        small = abstract(game, **options)
        return [after(small, hand[:2], hand[2:], "7s", "6s").information_state() for hand in hands]

    assert len(set(buckets(buckets=(12, 1)))) == 2
    deck = game.deck
    draw, pair = (
        Equities(deck, 5).features(int(deck.bits[deck.parse(board)].sum()), 8)[
            deck.hand_numbers[tuple(deck.parse(hand))]
        ]
        for hand in hands
    )
    assert np.ptp(draw) > 1.2 * np.ptp(pair) or draw[-2] > pair[-2] + SCALE / 4


def test_buckets_do_not_depend_on_the_names_of_suits():
    small = abstract("limit_holdem(ranks=4)", buckets=6)
    cards, seen = ["5c", "4d", "2h", "2s", "5d", "3c", "2c", "4c", "3h"], set()
    for suits in itertools.permutations("cdhs"):
        named = [card[0] + suits["cdhs".index(card[1])] for card in cards]
        moves = [*named[:4], 1, 1, *named[4:7], 1, 1, named[7], 1, 1, named[8]]
        seen.add(tuple(after(small, *moves[:count]).information_state() for count in (4, 9, 12, 15)))
    assert len(seen) == 1


def test_buckets_forget_and_say_so():
    small = abstract(LEDUC, buckets=2)
    first, second = (after(small, card, "5", "check", "check", card) for card in ("2", "A"))
    assert first.information_state() == second.information_state() == "bucket 1, after check check /"
    assert np.array_equal(first.observation()["observation"], second.observation()["observation"])
    for learner in (CFRAgent(small), agents.MCCFRAgent(small)):
        assert "no Nash guarantee" in repr(learner)
        assert learner.learn(20, record=True).curve[-1].exploitability == pytest.approx(
            exploitability(LEDUC, lift(learner))
        )
    assert "guarantee" not in repr(CFRAgent(abstract(POKER, sizes=(1,))))
    with pytest.raises(RegretError, match=r"agents\.lift"):
        exploitability(small, learner)
    with pytest.raises(RegretError, match=r"agents\.lift"):
        exploitability(LEDUC, learner)
    with pytest.raises(RegretError, match="perfect recall"):
        CFRAgent("rps(rounds=3,memory=1)")


def test_mccfr_learns_by_bucket():
    small = abstract(LEDUC, buckets=8)
    assert exploitability(LEDUC, lift(agents.MCCFRAgent(small).learn(nodes=1e6))) < 0.2


@pytest.mark.slow
def test_a_blueprint_nears_what_cfr_finds_on_its_buckets():
    blueprint = agents.BlueprintAgent(FLOP, buckets=5, resolve=False).learn(60)
    assert exploitability(FLOP, blueprint) < 1.25 * lifted_score(FLOP, buckets=5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("leduc(ranks=4)", {"buckets": 2}),
        ("leduc(players=3)", {"buckets": (2, None)}),
        ("kuhn(cards=6)", {"buckets": 2, "cluster_by": "equity"}),
        (POKER, {"sizes": (0.5, 2), "buckets": 2}),
        (POKER, {"actions": few_raises}),
        ("goofspiel(cards=3)", {"actions": lambda seen: np.flatnonzero(seen["action_mask"])[:2]}),
        ("kuhn", {"buckets": lambda seen: int(seen["observation"][5:].sum())}),
        ("holdem(ranks=4,suits=2,stack=6,rounds=2,bets='any')", {"sizes": (1,)}),
        ("holdem(ranks=4,suits=2,stack=6,rounds=2)", {"sizes": (1,), "buckets": 3}),
    ],
)
def test_an_abstraction_is_a_game_like_any_other(spec, options, tmp_path):
    small = abstract(spec, **options)
    assert small.real_game == load_game(spec) != small
    assert pickle.loads(pickle.dumps(small)) == small == abstract(spec, **options)
    env = regret_envs.env(small)
    env.reset(seed=0)
    assert env.observation_space(env.agent_selection).contains(env.last()[0])
    solver = CFRAgent(small).learn(4)
    solver.save(tmp_path / "small")
    lift(solver).save(tmp_path / "lifted")
    loaded = agents.load_agent(tmp_path / "small")
    assert loaded.game == small
    scores = [
        exploitability(spec, agent)
        for agent in (lift(solver), lift(loaded), agents.load_agent(tmp_path / "lifted"))
    ]
    assert scores[0] == scores[1] == scores[2]
    assert exploitability(spec, lift(loaded.learn(3))) == exploitability(spec, lift(solver.learn(3)))


@pytest.mark.parametrize("form", [list, np.array, lambda mask: [bool(x) for x in mask], np.flatnonzero])
def test_actions_may_be_a_mask_of_any_type(form):
    small = abstract("poker(ranks=3,sizes=3)", actions=lambda seen: form([1, 1, 0, 1, 0]))
    assert after(small, 0, 1).legal_actions() == [1, 3]


def test_sizes_are_fractions_of_the_pot_after_calling():
    small = abstract("poker(raises=2)", sizes=(0.5, 2), raise_sizes=(1,))
    names = [
        [state.action_name(a) for a in state.legal_actions()]
        for state in (after(small, 0, 1), after(small, 0, 1, "bet 4"))
    ]
    assert names == [["check", "bet 1", "bet 4"], ["fold", "call", "raise 10"]]
    assert load_game(str(small)) == small


def test_an_unknown_size_is_translated_by_the_pseudo_harmonic_rule():
    small, game = abstract("poker(raises=0)", sizes=(0.5, 3)), load_game("poker(raises=0)")
    solver = CFRAgent(small).learn(50)
    low, high = (solver.action_probs(after(small, 0, 5, bet)) for bet in ("bet 1", "bet 6"))
    assert abs(low - high).max() > 0.1
    # A pot-sized bet, between half the pot and three times it: (3 - 1)(1 + 0.5) / ((3 - 0.5)(1 + 1)).
    for bet, share in (("bet 1", 1), ("bet 2", 0.6), ("bet 6", 0), ("bet 20", 0)):
        assert lift(solver).action_probs(after(game, 0, 5, bet)) == pytest.approx(
            share * low + (1 - share) * high
        )


def test_a_lifted_agent_plays_as_if_it_drew_one_reading_and_remembered():
    spec = "poker(ranks=3,sizes=12,raises=0,rounds=2,suits=2)"
    game, small = load_game(spec), abstract(spec, sizes=(0.5, 3))
    solver = CFRAgent(small).learn(3)
    lifted, facing = lift(solver), ("J", "Q", "bet 2")
    # The chance of calling, and then of checking behind, is that of doing both under either reading.
    both = [
        solver.action_probs(after(small, "J", "Q", bet))[1]
        * solver.action_probs(after(small, "J", "Q", bet, 1, "K", 1))[1]
        for bet in ("bet 1", "bet 6")
    ]
    ours = (
        lifted.action_probs(after(game, *facing))[1] * lifted.action_probs(after(game, *facing, 1, "K", 1))[1]
    )
    assert ours == pytest.approx(0.6 * both[0] + 0.4 * both[1])
    assert both[0] != pytest.approx(both[1], rel=0.05)


@pytest.mark.parametrize("options", ["stack=40", "stack=(9,60),ante=1", "players=3,stack=(30,11,20)"])
def test_a_lifted_agent_has_a_legal_answer_to_any_betting(options):
    game = load_game(f"holdem({options},bets='any')")
    lifted = lift(agents.RandomAgent(abstract(game, sizes=(0.5, 2))))
    low = agents.FunctionAgent(
        lambda seen: (
            (mask := seen["action_mask"] / (1 + np.arange(game.num_actions)) ** 2)
            / mask.sum(axis=1, keepdims=True)
        ),
        batched=True,
    )
    assert play_match(game, [lifted, *[low] * (game.num_players - 1)], 120).mean.sum() == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.slow
def test_on_its_own_sizes_a_lifted_agent_plays_as_it_did():
    game = load_game("holdem(ranks=4,suits=2,stack=12,rounds=2,bets='any')")
    solver = CFRAgent(abstract(game, sizes=(1,))).learn(10)
    assert expected_returns(game, lift(solver)) == pytest.approx(
        expected_returns(solver.game, solver), abs=1e-5
    )


def test_a_function_on_a_game_too_large_to_list_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("regret_envs.abstraction.building.MOST_ANSWERS", 20)
    small = abstract("leduc", buckets=whole_observation)
    solver = agents.MCCFRAgent(small).learn(3)
    solver.save(tmp_path / "agent")
    with pytest.raises(RegretError, match="calls a function of yours"):
        agents.load_agent(tmp_path / "agent")
    loaded = agents.load_agent(tmp_path / "agent", abstract("leduc", buckets=whole_observation))
    assert exploitability("leduc", lift(loaded)) == exploitability("leduc", lift(solver))


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (
            "leduc",
            {"actions": lambda seen: ["raise"]},
            r"keeps none .* after bet raise.* history \[chance: 0, chance: 0, player_0: 2, player_1: 2\]",
        ),
        (
            "leduc",
            {"buckets": lambda seen: 0},
            r"same actions.*'J, after check'.*history \[chance: 0, chance: 0, player_0: 2\]",
        ),
        ("leduc", {"actions": lambda seen: ["shove"]}, "'shove', which is no action"),
        ("leduc", {"actions": lambda seen: None}, "list of actions"),
        ("leduc", {"buckets": lambda seen: object()}, "a number, text"),
        ("leduc", {"buckets": (2, 2, 2)}, "2 rounds"),
        ("leduc", {"buckets": 0}, "buckets"),
        ("leduc", {"sizes": (1,)}, "holdem and poker"),
        ("leduc", {}, "what to shrink"),
        ("poker", {"sizes": (-1,)}, "sizes"),
        ("poker", {"sizes": (1,), "actions": few_raises}, "one way"),
        ("goofspiel", {"buckets": 3}, "a function"),
        ("poker(ranks=1000,rounds=3)", {"buckets": 3}, "at most"),
    ],
)
def test_bad_abstractions_are_refused(spec, options, message):
    with pytest.raises(RegretError, match=message):
        abstract(spec, **options)


def test_lifting_refuses_another_game():
    with pytest.raises(RegretError, match="say which game"):
        lift(CFRAgent(POKER))
    with pytest.raises(RegretError, match="cannot be lifted"):
        lift(CFRAgent(POKER), "poker(ranks=5,sizes=8)")


def test_commands_take_an_abstraction_and_lift_its_agent(tmp_path, capsys):
    path = str(tmp_path / "agent.safetensors")
    assert main(["train", "abstract('leduc',buckets=2)", "--iterations", "20", "--out", path]) == 0
    score = f"{exploitability('leduc', lift(agents.load_agent(path))):.6g}"
    trained = capsys.readouterr().out
    assert f"{score}, lifted to leduc" in trained
    assert "no Nash guarantee" in trained
    assert main(["exploit", path]) == 0
    assert score[:5] in capsys.readouterr().out
