"""Gambit's files: reading, refusing and writing them."""

import itertools
import json
import re
import warnings
from fractions import Fraction

import numpy as np
import pytest
from places import ROOT

import agents
import evaluation
import regret_envs
from evaluation.cli import main
from regret_envs import RegretError, export_game, load_game
from regret_envs.loading.formats import efg
from regret_envs.util import text

SHARED = ROOT.parent / "shared" / "gambit"
EXPECTED = json.loads((SHARED / "expected.json").read_text()) if SHARED.is_dir() else {}
UNIFORM = agents.RandomAgent()

HEAD = 'EFG 2 R "title" { "A" "B" }\n'
BLUFF = f"""{HEAD}"a comment"
c "" 1 "" {{ "king" 1/2 "jack" 1/2 }} 0
p "" 1 1 "high" {{ "bet" "fold" }} 0
p "" 2 1 "facing" {{ "call" "fold" }} 0
t "" 1 "" {{ 2, -2 }}
t "" 2 "" {{ 1, -1 }}
t "" 3 "" {{ -1, 1 }}
p "" 1 2 "low" {{ "bet" "fold" }} 0
p "" 2 1 0
t "" 4 "" {{ -2, 2 }}
t "" 2
t "" 3
"""
BY_PAYOFFS = 'NFG 1 R "" { "A" "B" } { 2 3 }\n1 -1 2 -2 3 -3\n0 0 5 -5 1 -1\n'
BY_OUTCOMES = """NFG 1 D "" { "A" "B" } { { "" "" } { "" "" "" } } "comment"
{ { "" 1, -1 } { "x" 2 -2 } { "x" 3.0,-3 }
{ "" 5e0, -10/2 } }
1 2 3 0 4 1
"""


@pytest.fixture
def load(tmp_path):
    def load(content, kind=None):
        data = content if isinstance(content, bytes) else content.encode()
        path = tmp_path / f"game.{kind or ('nfg' if data.startswith(b'NFG') else 'efg')}"
        path.write_bytes(data)
        return load_game(path)

    return load


# The table gives these the value 0. They have perfect information, no chance and payoffs of 1 or -1, so that
# cannot be, and backward induction takes its place.
MISVALUED = {"e10a.efg", "nim.efg", "nim7.efg"}


def minimax(state):
    if state.player == regret_envs.TERMINAL:
        return state.returns()[0]
    return (max, min)[state.player](minimax(state.child(action)) for action in state.legal_actions())


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_gambits_own_files(name, tmp_path):
    game, expected = load_game(SHARED / name), EXPECTED[name]
    assert (game.num_players, game.perfect_recall) == (expected["players"], expected["perfect_recall"])
    assert evaluation.expected_returns(game, UNIFORM) == pytest.approx(expected["uniform_values"], abs=1e-9)
    if "uniform_nash_conv" in expected:
        assert evaluation.nash_conv(game, UNIFORM) == pytest.approx(expected["uniform_nash_conv"], abs=1e-9)
    if "value" in expected:
        value = minimax(game.initial_state()) if name in MISVALUED else expected["value"]
        solver = agents.CFRAgent(game).learn(10**6, target=1e-5)
        assert evaluation.expected_returns(game, solver)[0] == pytest.approx(value, abs=2e-5)
    export_game(game, tmp_path / name)
    assert load_game(tmp_path / name) == game


def test_a_tree_is_solved(load):
    game = load(BLUFF)
    regret_envs.check_game(game)
    solver = agents.CFRAgent(game).learn(target=1e-5)
    assert evaluation.expected_returns(game, solver)[0] == pytest.approx(1 / 3, abs=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + BLUFF.replace("\n", "\r\n").replace(" 0", "\t0"),
        BLUFF.replace("title", "café").encode("cp1252"),
        BLUFF.encode("utf-16"),
        BLUFF.replace('"a comment"', "").replace("2 R", "2 D").replace(",", ""),
        BLUFF.replace("a comment", 'two\nlines, a \\"quote\\" and a { brace'),
        BLUFF.replace("1/2", ".5", 1).replace("1/2", "5E-1").replace("{ 2, -2 }", "{+2.,-4/2}"),
        BLUFF.replace("2 1 0", '2 1 "other" { "" "" } 0').replace('t "" 3\n', 't "" 3 "again" { -1 1 }'),
        BLUFF.replace('"" 1 2 "low"', '"" 1 77 "low"').replace("\n", " "),
        re.sub(r"(-?\d), (-?\d)", lambda m: f"{int(m[1]) - 1}, {int(m[2]) + 3}", BLUFF).replace(
            "} 0", '} 9 "at the root" { 1, -3 }', 1
        ),
    ],
)
def test_other_ways_to_write_the_same_tree(load, content):
    assert load(content) == load(BLUFF)


def test_both_bodies_put_the_first_player_fastest(load):
    assert load(BY_PAYOFFS).payoffs[0].tolist() == [[1, 3, 5], [2, 0, 1]]
    assert load(BY_OUTCOMES) == load(BY_PAYOFFS)


def test_the_smallest_games(load):
    assert evaluation.expected_returns(load(HEAD + 't "" 1 "" { 3 4 }'), UNIFORM).tolist() == [3, 4]
    alone = load('NFG 1 R "" { "A" } { 3 } 1 7 2')
    assert agents.RegretMatchingAgent(alone).learn(100).freeze().mixes[0].argmax() == 1
    never = load(HEAD + 'c "" 1 "" { "" 0 "" 1 } 0 t "" 1 "" { 9 9 } t "" 0')
    assert never.initial_state().chance_outcomes() == [(1, 1.0)]


def test_rounded_probabilities_are_renormalised_with_a_warning(load):
    with pytest.warns(UserWarning, match=r"game\.efg, line 2: .*renormalised"):
        game = load(HEAD + 'c "" 1 "" { "" 0.333 "" 0.333 "" 0.333 } 0 t "" 1 "" { 3 0 } t "" 0 t "" 0')
    assert evaluation.expected_returns(game, UNIFORM) == pytest.approx([1, 0], abs=1e-15)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (BLUFF.replace("2, -2", "2,5, -2,5"), 6, "decimal comma"),
        (BLUFF.replace("1/2", "0,5"), 3, "decimal comma"),
        ('EFG 2 R "" { "" "" "" }\nt "" 1 "" { 2,5 1 }', 2, "ambiguous"),
        (BLUFF.replace("2, -2", "NaN, -2"), 6, "not a finite number"),
        (BLUFF.replace("2, -2", "1e999999999, -2"), 6, "not a finite number"),
        (BLUFF.replace("2, -2", "1e200, -2"), 6, "limit"),
        (BLUFF.replace("2, -2", "9" * 5000 + ", -2"), 6, "not a finite number"),
        (BLUFF.replace("2, -2", "1/0, -2"), 6, "zero"),
        (BLUFF.replace("2, -2", "2"), 6, "needs 2 payoffs"),
        (BLUFF.replace('"" 2 1 0', '"" 3 1 0'), 10, "unknown player 3"),
        (BLUFF.replace('"" 2 1 0', '"" 2 5 0'), 10, "set 5 of player 2, which is new"),
        (BLUFF.replace("2 1 0", '2 1 "" { "a" "b" "c" } 0'), 10, "3 actions here, and had 2"),
        (BLUFF.replace('t "" 2\n', 't "" 2 "" { 7 7 }\n'), 12, "other payoffs"),
        (BLUFF.replace('t "" 2\n', 't "" 8\n'), 13, "outcome 8, which is new"),
        (BLUFF.replace('t "" 1 "', 't "" 0 "'), 6, "outcome 0"),
        (BLUFF.replace("1/2", "0.4", 1), 3, "sum to 0.9"),
        (BLUFF.replace("1/2", "-1", 1).replace("1/2", "2"), 3, "negative"),
        (BLUFF.replace('{ "call" "fold" }', "{ }"), 5, "an action's name"),
        (BLUFF.removesuffix('t "" 3\n'), 12, "truncated"),
        (BLUFF.removesuffix('" 3\n'), 13, "never ends"),
        (BLUFF + 't "" 3', 14, "after the last node"),
        (BLUFF.replace("EFG 2", "EFG 3"), 1, "header"),
        ("", 1, "ends"),
        (BY_PAYOFFS.replace("5 -5", "2,5 -5"), 3, "decimal comma"),
        (BY_PAYOFFS.removesuffix("-1\n"), 3, "truncated"),
        (BY_PAYOFFS.replace("2 3 }", "2 3 4 }"), 1, "all 2 players"),
        (BY_PAYOFFS.replace("2 3 }", "9999 9999 }"), 1, "limit"),
        (BY_OUTCOMES.replace("0 4 1", "0 5 1"), 4, "unknown outcome 5"),
        (BY_OUTCOMES + "1", 5, "after the last"),
    ],
    ids=lambda value: "" if isinstance(value, str) and len(value) > 40 else None,
)
def test_an_error_gives_the_file_the_line_and_the_cause(load, content, line, cause):
    with pytest.raises(RegretError, match=rf"game\..fg, line {line}: .*{cause}"):
        load(content)


def chain(depth):
    return (
        HEAD
        + "".join(f'p "" {i % 2 + 1} {i} "" {{ "on" }} 1 "" {{ 1 -1 }}\n' for i in range(depth))
        + 't "" 0'
    )


@pytest.mark.slow
def test_a_deep_tree_needs_no_stack(load, tmp_path):
    game = load(chain(100_000))
    assert game.payoff_range == (-100_000, 100_000) and game.perfect_recall
    export_game(deep := load(chain(3000)), tmp_path / "out.efg")
    assert load_game(tmp_path / "out.efg") == deep
    assert evaluation.expected_returns(deep, UNIFORM).tolist() == [3000, -3000]


@pytest.mark.parametrize(
    ("module", "limit"), [(efg, "MAX_DEPTH"), (efg, "MAX_NODES"), (text, "MAX_FILE_BYTES")]
)
def test_limits(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(RegretError, match="limit"):
        load(chain(60))


def test_imperfect_recall_plays_but_is_not_solved(load):
    driver = 'p "" 1 1 "junction" { "exit" "on" } 0 t "" 0 p "" 1 1 0 t "" 1 "" { 4 0 } t "" 2 "" { 1 0 }'
    game = load(HEAD + driver)
    assert not game.perfect_recall and regret_envs.check_game(game).complete
    assert evaluation.expected_returns(game, UNIFORM)[0] == 1.25
    for job in (agents.CFRAgent, lambda game: evaluation.best_response(game, UNIFORM, 0)):
        with pytest.raises(RegretError, match=r"recall.*set 1: junction"):
            job(game)


def test_results_say_where_cfr_has_no_guarantee(load, capsys):
    for content, warned in [(BLUFF, False), (BLUFF.replace("2, -2", "2, 0"), True)]:
        assert main(["train", load(content).spec, "--iterations", "5"]) == 0
        assert ("no Nash guarantee" in capsys.readouterr().out) == warned


def test_an_agent_notices_that_its_file_has_changed(load, tmp_path):
    agents.CFRAgent(load(BLUFF)).learn(5).save(tmp_path / "agent")
    assert agents.load_agent(tmp_path / "agent", load(BLUFF.replace("a comment", "new"))).iterations == 5
    with pytest.raises(RegretError, match="not a built-in game"):
        agents.load_agent(tmp_path / "agent")
    with pytest.raises(RegretError, match="has changed"):
        agents.load_agent(tmp_path / "agent", load(BLUFF.replace("2, -2", "3, -3")))


def random_tree(rng, players):
    """A tree with awkward labels and payoffs on inner nodes, as text, and the value of uniform play."""
    lines, numbers = [], itertools.count(1)
    labels = ['""', '"a"', '"a"', '"\\"q\\""', '"é  \n"', '"\\\\"', '"剪"']

    def node(depth):
        payoffs = [Fraction(int(rng.integers(-9, 10)), int(rng.integers(1, 8))) for _ in range(players)]
        outcome = f'{next(numbers)} "" {{ {" ".join(map(str, payoffs))} }}'
        width, player = int(rng.integers(1, 4)), int(rng.integers(players + 1))
        if depth == 4 or (depth and rng.random() < 0.2):
            lines.append(f't "" {outcome}')
            return np.array(payoffs)
        weights = [1] * width if player else [1, *rng.integers(0, 5, width - 1).tolist()]
        probs = [Fraction(weight, sum(weights)) for weight in weights]
        moves = " ".join(f"{rng.choice(labels)} {'' if player else prob}" for prob in probs)
        start = f'p "" {player}' if player else 'c ""'
        lines.append(f"{start} {next(numbers)} {rng.choice(labels)} {{ {moves} }} {outcome}")
        return np.array(payoffs) + sum(prob * node(depth + 1) for prob in probs)

    value = node(0).astype(float)
    return "\n".join([f'EFG 2 R "" {{ {" ".join(labels[:players])} }}', *lines]), value


@pytest.mark.parametrize("seed", range(20))
def test_a_random_tree_has_its_exact_value_and_survives_export(load, tmp_path, seed):
    content, value = random_tree(np.random.default_rng(seed), 1 + seed % 4)
    game = load(content)
    assert evaluation.expected_returns(game, UNIFORM) == pytest.approx(value, abs=1e-12)
    export_game(game, tmp_path / "out.efg")
    assert load_game(tmp_path / "out.efg") == game


@pytest.mark.parametrize("original", [BLUFF, BY_PAYOFFS, BY_OUTCOMES], ids=["efg", "payoffs", "outcomes"])
def test_damaged_files_are_sound_games_or_are_refused(load, original):
    rng, loaded = np.random.default_rng(0), 0
    pieces = [*'{}",\\/.-0129ecpt\n', "", "", '""', "nan", "1e400", "9" * 30, "²", "\0"]
    for _ in range(400):
        words = re.findall(r"\S+|\s", original) if rng.random() < 0.5 else list(original)
        for _ in range(rng.integers(1, 3)):
            words[rng.integers(len(words))] = pieces[rng.integers(len(pieces))]
        try:
            with warnings.catch_warnings(action="ignore"):
                game = load("".join(words), original[:3].lower())
        except RegretError as error:
            assert re.search(r"game\..fg, line \d+: ", str(error))
        else:
            values, loaded = evaluation.expected_returns(game, UNIFORM), loaded + 1
            assert game.payoff_range[0] <= values.min() <= values.max() <= game.payoff_range[1]
    assert 10 < loaded < 300


@pytest.mark.parametrize("spec", ["kuhn(3)", "leduc", "goofspiel(3)", "prisoners_dilemma(2)"])
def test_a_built_in_game_keeps_its_values(spec, tmp_path):
    export_game(spec, tmp_path / "out.efg")
    games = load_game(spec), load_game(tmp_path / "out.efg")
    ours, back = (evaluation.nash_conv(game, agents.CFRAgent(game).learn(3)) for game in games)
    assert back == pytest.approx(ours, abs=1e-9)


@pytest.mark.parametrize(
    ("spec", "name"), [("kuhn", "a.nfg"), ("rps(2)", "a.nfg"), ("rps", "a.txt"), ("liars_dice(3)", "a.efg")]
)
def test_a_refused_export_writes_nothing(spec, name, tmp_path):
    with pytest.raises(RegretError):
        export_game(spec, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_pygambit_reads_what_we_write(load, tmp_path):
    gambit, rng = pytest.importorskip("pygambit"), np.random.default_rng(0)
    table = regret_envs.matrix_game(rng.normal(size=(3, 2, 3, 4)) * 1e-9 + rng.integers(5, size=(3, 2, 3, 4)))
    games = [(load(random_tree(rng, 3)[0]), "efg") for _ in range(10)] + [
        (load_game("leduc"), "efg"),
        (table, "nfg"),
    ]
    for game, kind in games + [(load_game(SHARED / name), name[-3:]) for name in EXPECTED]:
        export_game(game, path := tmp_path / f"out.{kind}")
        theirs = getattr(gambit, f"read_{kind}")(str(path))
        if game.perfect_recall:
            profile = theirs.mixed_behavior_profile() if kind == "efg" else theirs.mixed_strategy_profile()
            values = [profile.payoff(player) for player in theirs.players]
            assert values == pytest.approx(evaluation.expected_returns(game, UNIFORM), abs=1e-9)
    export_game("kuhn", path := tmp_path / "kuhn.efg")
    kuhn = gambit.read_efg(str(path))
    assert gambit.nash.lp_solve(kuhn).equilibria[0].payoff("player_0") == Fraction(-1, 18)


RESTATED = """EFG 2 R "" { "a" "b" } ""
c "" 1 "" { "x" 1/2 "y" 1/2 } 0
p "" 1 1 "" { "l" "r" } 0
t "" 1 "" { 1 -1 }
t "" 2 "" { 2 -2 }
p "" 1 1 "" { "l" "r" } 0
t "" 1
t "" 2
"""


@pytest.mark.parametrize(
    ("name", "wrapping"),
    [("g.txt", "{}"), ("g.gbt", "{}"), ("g.gbt", "<?xml?>\n<game><efgfile>\n{}</efgfile></game>")],
)
def test_gambits_text_under_another_ending(tmp_path, name, wrapping):
    (tmp_path / name).write_text(wrapping.format(RESTATED))
    (tmp_path / "g.efg").write_text(RESTATED)
    assert load_game(tmp_path / name) == load_game(tmp_path / "g.efg")
    (tmp_path / name).write_text(wrapping.replace("efg", "nfg").format('NFG 1 R "" {"a" "b"} {1 1} 4 5'))
    assert load_game(tmp_path / name, rounds=2).payoff_range == (8, 10)


def test_a_set_restated_in_another_order_is_refused(tmp_path):
    (path := tmp_path / "g.efg").write_text('"r" "l"'.join(RESTATED.rsplit('"l" "r"', 1)))
    with pytest.raises(RegretError, match="line 6: set 1 of player 1 had its actions in another order"):
        load_game(path)
