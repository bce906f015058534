"""Trees that are built from what a game's seats only remember, against trees built from every history."""

import copy
import json

import numpy as np
import pytest

import agents
import evaluation
import regret_envs
from evaluation.cli import main
from regret_envs import CHANCE, TERMINAL, PythonGame, RegretError, check_game, load_game
from regret_envs.engines.sequence_form import cache, get_tree, memory
from regret_envs.engines.sequence_form.compiler import compile_tree
from regret_envs.engines.sequence_form.factored.build import factor_tree
from regret_envs.engines.sequence_form.factored.shared_blocks import shared_blocks
from regret_envs.engines.sequence_form.memory import Allowance

SMALL = [
    "dark_hex(rows=1,columns=1)",
    "dark_hex(rows=2,columns=3)",
    "dark_hex(rows=3,columns=2,abrupt=True)",
    "battleship(rows=2,columns=2,ships=(2,1),shots=3)",
    "battleship(rows=2,columns=3)",
    "oshi_zumo(coins=8,size=1)",
    "oshi_zumo(coins=9,size=2,min_bid=2)",
    "goofspiel(prizes='random')",
    "liars_dice(sides=4)",
]


class Arbitrary:
    """A policy that differs at every information set, and that never plays some actions."""

    def __init__(self, game, seed):
        self.weights = np.random.default_rng(seed).normal(size=(game.observation_size, game.num_actions))

    def action_probs(self, observation):
        masks = observation["action_mask"]
        weights = np.maximum(np.sin(observation["observation"] @ self.weights * 7) + 0.5, 0) * masks
        weights += masks * ~weights.any(axis=-1, keepdims=True)
        return weights / weights.sum(axis=-1, keepdims=True)


class Search(PythonGame):
    """Each seat hides a coin, and opens the other's boxes unseen. Box 0 costs, and chance sets the prize."""

    each_action_once = True
    payoff_sum = None

    def __init__(self, boxes=3):
        self.boxes, self.num_actions = boxes, 2 * boxes

    def start(self):
        return (), 0, ((), ()), None

    def to_move(self, state):
        _, turns, _, end = state
        return turns % 2 if end is None else CHANCE if len(end) == 1 else TERMINAL

    def legal_actions(self, state):
        _, turns, opened, _ = state
        if turns < 2:
            return range(self.boxes, 2 * self.boxes)
        return [box for box in range(self.boxes) if box not in opened[turns % 2]]

    def chance_outcomes(self, state):
        return {0: 0.25, 1: 0.5, 2: 0.25}

    def next_state(self, state, action):
        hidden, turns, opened, end = state
        if end is not None:
            return hidden, turns, opened, (*end, action % 2)
        if turns < 2:
            return (*hidden, action - self.boxes), turns + 1, opened, None
        seat = turns % 2
        opened = tuple((*own, action) if s == seat else own for s, own in enumerate(opened))
        return hidden, turns + 1, opened, (seat,) if action == hidden[1 - seat] else None

    def rewards(self, state, action):
        return [-0.125 * (seat == self.to_move(state) and action == 0) for seat in range(2)]

    def payoffs(self, state):
        winner, doubled = state[3]
        return [(1 + doubled) * (1 if seat == winner else -0.5) for seat in range(2)]

    def information_state(self, state, seat):
        return f"{state[0][seat : seat + 1]} {state[2][seat]}"

    def forget(self, state):
        return state[0], state[1], ((), ()), state[3]


class Uneven(Search):
    """No two actions are worth the same, so rounding cannot tip CFR one way or another."""

    def payoffs(self, state):
        prize = 1 + np.sin(3 * state[0][0] + 7 * state[0][1] + state[1] + state[3][1]) / 2
        return [prize if seat == state[3][0] else -prize for seat in range(2)]

    def rewards(self, state, action):
        return None


def plain_tree(game):
    return compile_tree(game, lambda nodes: None)


def assert_same(tree, plain):
    assert (tree.num_nodes, tree.num_sequences) == (plain.num_nodes, plain.num_sequences)
    assert np.array_equal(np.sort(tree.keys), np.sort(plain.keys))
    for seed in range(2):
        players = [Arbitrary(tree.game, 2 * seed + seat) for seat in range(2)]
        expected, best = plain.values_of(players)
        assert np.array(tree.values_of(players)) == pytest.approx(np.array([expected, best]), abs=1e-12)
        for seat in range(2):
            assert tree.best_response_to(players, seat)[0] == pytest.approx(best[seat], abs=1e-12)


@pytest.fixture
def always_factored(monkeypatch):
    def factor(store_bytes=1 << 22):
        monkeypatch.setattr(memory, "_FACTORED_NODES", (0, 0))
        monkeypatch.setattr(cache, "_compiled", {})
        monkeypatch.setattr(cache, "factor_tree", lambda *given: factor_tree(*given, store_bytes))

    return factor


@pytest.mark.parametrize("store_bytes", [0, 4096, 1 << 26], ids=["streamed", "overflowing", "stored"])
@pytest.mark.parametrize("spec", [*SMALL, Search()], ids=str)
def test_factored_payoffs_are_the_plain_trees(spec, store_bytes):
    game = load_game(spec)
    assert_same(factor_tree(game, Allowance(game, None), store_bytes), plain_tree(game))


@pytest.mark.parametrize("spec", ["liars_dice(sides=5)", "liars_dice(dice=2,sides=3)"])
def test_blocks_from_a_few_deals_are_those_from_all(spec):
    game = load_game(spec)
    shared = shared_blocks(game)
    assert len(shared.roots) == game.num_hands
    assert_same(compile_tree(game, lambda nodes: None, shared=shared), plain_tree(game))


@pytest.mark.parametrize("store_bytes", [0, 1 << 26], ids=["streamed", "stored"])
def test_every_tool_gives_the_plain_trees_results(store_bytes, always_factored, tmp_path):
    def results():
        game = Uneven()
        agent, other = agents.CFRAgent(game, variant="cfr").learn(5, record=True), Arbitrary(game, 0)
        agent.save(tmp_path / "cfr.safetensors")
        table = evaluation.analyze(game, [agent, other], line="3, 4, 0")
        table = table.sort_values(["information_state", "action"])[["reach", "value", "regret"]]
        response = evaluation.best_response(game, other, 1)
        return bool(get_tree(game).lines), [
            agent.curve[-1].exploitability,
            evaluation.exploitability(game, agents.load_agent(tmp_path / "cfr.safetensors", game).learn(2)),
            evaluation.exploitability(game, copy.deepcopy(agent.freeze())),
            *evaluation.expected_returns(game, [other, response]),
            *evaluation.play_match(game, [agent, other]).mean,
            *table.to_numpy().ravel(),
        ]

    was_factored, plain = results()
    always_factored(store_bytes)
    is_factored, factored = results()
    assert (was_factored, is_factored) == (False, True)
    assert factored == pytest.approx(plain, abs=1e-10, nan_ok=True)


def test_a_sweep_gives_the_same_digits_on_one_thread_and_on_two(always_factored):
    always_factored(0)
    game = load_game("dark_hex(rows=2,columns=3)")
    one, two = (agents.CFRAgent(game, threads=threads).learn(10).state_dict() for threads in (1, 2))
    assert np.array_equal(one["regrets"], two["regrets"])


def changed(**members):
    return type("Changed", (Search,), members)()


def _peeking(self, state, seat):
    return f"{state[0][seat : seat + 1]} {state[2][seat]} {state[2][1 - seat][-1:]}"


FALSE = {
    "which actions are legal": {"each_action_once": False},
    "whose turn": {"forget": lambda self, s: (s[0], s[1] + (s[1] > 2), ((), ()), s[3])},
    "what a move pays": {"rewards": lambda self, s, a: [len(s[2][0]), 0]},
    "who moves next|what a move leads to": {
        "forget": lambda self, s: ((0,) * len(s[0]), s[1], ((), ()), s[3])
    },
    "has just learnt": {"information_state": _peeking},
    "more than it knows": {
        "information_state": lambda self, s, seat: (
            f"{s[0][seat : seat + 1]} {s[2][seat] or (s[1] > 3 and s[0])}"
        )
    },
    "a state to hash": {"forget": lambda self, s: [s[0], s[1], ((), ()), s[3]]},
}


@pytest.mark.parametrize("cause", FALSE)
def test_a_false_declaration_is_caught(cause, always_factored):
    with pytest.raises(RegretError, match=f"forget.*({cause})"):
        check_game(changed(**FALSE[cause]))
    always_factored()
    with pytest.raises(RegretError, match=f"forget.*({cause})"):
        evaluation.exploitability(changed(**FALSE[cause]), agents.RandomAgent())


@pytest.mark.parametrize(
    ("member", "cause"), [("payoffs", "what a move pays"), ("information_state", "has just learnt")]
)
def test_check_game_finds_a_falsehood_that_random_episodes_miss(member, cause):
    class Rare(PythonGame):
        num_actions = num_chance_outcomes = 2

        def start(self):
            return ()

        def to_move(self, state):
            return (CHANCE, 0, 1, TERMINAL)[len(state)]

        def chance_outcomes(self, state):
            return {0: 1 - 1e-9, 1: 1e-9}

        def next_state(self, state, action):
            return (*state, action)

        def payoffs(self, state):
            return member == "payoffs" and state[0], 0

        def information_state(self, state, seat):
            return f"{member == 'information_state' and state[:1]} {state[seat + 1 : seat + 2]}"

        def forget(self, state):
            return (0,) * len(state)

    with pytest.raises(RegretError, match=f"forget.*{cause}"):
        check_game(Rare())


class LongShot(PythonGame):
    """The payoffs add up to 0, except after an outcome that no random episode meets."""

    num_actions, num_chance_outcomes, payoff_sum = 2, 2, 0

    def start(self):
        return ()

    def to_move(self, state):
        return (0, 1, CHANCE, TERMINAL)[len(state)]

    def chance_outcomes(self, state):
        return {0: 1 - 1e-9, 1: 1e-9}

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        return 1, state[2] - 1

    def information_state(self, state, seat):
        return f"{state[seat : seat + 1]}"

    def forget(self, state):
        return (0,) * len(state)


def _unlikely(self, states):
    return PythonGame.chance_probs(self, states) * 0.9


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: changed(payoff_sum=0), "add up to payoff_sum"),
        (LongShot, "add up to payoff_sum"),
        (lambda: changed(chance_probs=_unlikely), "sum to 1"),
        (lambda: changed(forget=lambda self, s: None), "forget must give a state"),
    ],
)
def test_a_factored_game_is_held_to_its_other_declarations(make, cause, always_factored):
    always_factored()
    with pytest.raises(RegretError, match=cause):
        evaluation.exploitability(make(), agents.RandomAgent())


@pytest.mark.parametrize(
    "spec",
    [
        "dark_hex(rows=4,columns=4)",
        "liars_dice(dice=2,sides=6)",
        "battleship(shots=3)",
        "oshi_zumo(coins=20)",
        "goofspiel(cards=7,prizes='random')",
        "kuhn(players=9)",
    ],
)
def test_a_game_that_does_not_fit_is_refused_with_its_memory(spec):
    with pytest.raises(RegretError, match=r"needs (about|more than) [\d.,]+ [GTPE]iB of memory"):
        evaluation.exploitability(spec, agents.RandomAgent())


def test_the_limit_is_the_games_own_and_cfr_needs_more_than_a_score(monkeypatch):
    monkeypatch.setattr(cache, "_compiled", {})
    game = load_game("oshi_zumo(coins=8)")
    needs = memory.needs_of(game)
    game.max_bytes = int(needs.score / 2)
    with pytest.raises(RegretError, match="max_bytes"):
        evaluation.exploitability(game, agents.RandomAgent())
    game.max_bytes = int(needs.score + needs.solve) // 2
    with pytest.raises(RegretError, match="max_bytes"):
        agents.CFRAgent(game)
    assert evaluation.exploitability(game, agents.RandomAgent()) > 0.9


@pytest.mark.parametrize(
    ("spec", "infosets"),
    [
        ("phantom_ttt", 5_990_669),
        ("dark_hex(abrupt=True)", 27_325_277),
        ("liars_dice(dice=2,sides=5)", 15_728_640),
        ("goofspiel(cards=6,prizes='random')", 23_050_572),
        ("oshi_zumo", 31_502_916),
    ],
)
def test_information_sets_are_estimated_near_the_published_counts(spec, infosets):
    assert 0.6 < memory.needs_of(load_game(spec)).infosets / infosets < 1.5


def test_regret_games_gives_the_memory(capsys):
    assert main(["games", "battleship", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert 4 << 30 < facts["score_bytes"] < 8 << 30 < facts["solve_bytes"]
    assert "cfr and its variants" not in facts["solvers"]


@pytest.mark.slow
def test_phantom_tic_tac_toe_has_the_figures_of_exp_a_spiel():
    class Rising:
        def action_probs(self, observation):
            weights = observation["action_mask"] * np.arange(1, 10)
            return weights / weights.sum(axis=-1, keepdims=True)

    game = load_game("phantom_ttt")
    tree = get_tree(game)
    expected, best = tree.values_of([Rising()] * 2)
    assert tree.num_infosets == 5_990_669
    with pytest.raises(RegretError, match="with line or where"):
        evaluation.analyze(game, agents.RandomAgent(), min_reach=0.1)
    assert [expected[0], *best] == pytest.approx([0.3175750817, 0.9917447543, 0.8467864198], abs=1e-9)


def test_jobs_that_visit_every_history_refuse_a_factored_giant(tmp_path, capsys):
    with pytest.raises(RegretError, match="stops at 100,000,000"):
        regret_envs.sequence_form("dark_hex")
    assert main(["view", "random", "--game", "dark_hex", "--out", str(tmp_path / "page.html")]) == 2
    assert "stops at 100,000,000" in capsys.readouterr().err
