import io
import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from sparring import Prefers, Tiring, Toll

import agents
import regret_envs
from evaluation import analysis, analyze, belief, expected_returns
from evaluation.cli import main
from regret_envs import CHANCE, TERMINAL, RegretError

RANDOM = agents.RandomAgent()
LEDUC = regret_envs.load_game("leduc")


def by_recursion(game, players):
    """For each seat and text: the set's reach, and each history with its counterfactual reach and values."""
    found = defaultdict(lambda: [0.0, []])

    def visit(state, reaches):
        seat = state.player
        if seat == TERMINAL:
            return state.returns()
        if seat == CHANCE:
            moves = dict(state.chance_outcomes())
        else:
            moves = {a: players[seat].action_probs(state.observation())[a] for a in state.legal_actions()}
        mover = np.arange(len(reaches)) == seat % len(reaches)
        after = {a: visit(state.child(a), np.where(mover, reaches * p, reaches)) for a, p in moves.items()}
        value = sum(moves[a] * after[a] for a in moves)
        if seat != CHANCE:
            entry = found[seat, state.information_state()]
            entry[0] += reaches.prod()
            entry[1].append((state, reaches[~mover].prod(), {a: after[a][seat] for a in moves}, value[seat]))
        return value

    visit(game.initial_state(), np.ones(game.num_players + 1))
    return found


def table_for(game):
    return [agents.CFRAgent(game).learn(4), Prefers(1), RANDOM][: game.num_players]


@pytest.mark.parametrize(
    "spec", ["leduc", "kuhn(cards=6)", "kuhn(players=3)", "prisoners_dilemma(rounds=3)", Toll()], ids=str
)
def test_every_figure_agrees_with_plain_recursion(spec):
    game = regret_envs.load_game(spec)
    players = table_for(game)
    frame, expected = analyze(game, players), by_recursion(game, players)
    assert len(frame) == sum(len(histories[0][2]) for _, histories in expected.values())
    for row in frame.itertuples():
        reach, histories = expected[row.seat, row.information_state]
        first, total = histories[0][0], sum(weight for _, weight, _, _ in histories)
        worth = sum(w * (after[row.action] - s.returns()[row.seat]) for s, w, after, _ in histories)
        regret = sum(w * (after[row.action] - value) for _, w, after, value in histories)
        assert row.action_name == first.action_name(row.action)
        assert (row.probability, row.reach, row.value, row.regret) == pytest.approx(
            (
                players[row.seat].action_probs(first)[row.action],
                reach,
                worth / total if total else np.nan,
                regret,
            ),
            nan_ok=True,
        )


@pytest.mark.parametrize("spec", ["leduc", "kuhn(players=3)"])
def test_beliefs_agree_with_plain_recursion(spec):
    game = regret_envs.load_game(spec)
    players = table_for(game)
    for (seat, text), (_, histories) in list(by_recursion(game, players).items())[::7]:
        weights = defaultdict(float)
        for state, weight, _, _ in histories:
            weights[str(state)] += weight
        if not (total := sum(weights.values())):
            with pytest.raises(RegretError, match="never lead"):
                belief(game, players, text, seat=seat)
            continue
        found = belief(game, players, text, seat=seat)
        assert found.equals(belief(game, players, histories[-1][0]))
        wanted = {state: weight / total for state, weight in weights.items() if weight}
        assert found.groupby("state").probability.sum().to_dict() == pytest.approx(wanted)


def test_at_kuhns_equilibrium_a_quarter_of_the_bets_that_a_queen_faces_are_bluffs():
    solved = agents.CFRAgent("kuhn").learn(5000)
    found = belief("kuhn", solved, "Q, after bet")
    assert found.probability.tolist() == pytest.approx([0.75, 0.25], abs=0.01)
    assert [text[0] for text in found.player_0] == ["K", "J"]
    assert analyze("kuhn", solved).regret.max() < 1e-3


def test_filters_keep_rows_of_the_whole_table():
    players = [agents.CFRAgent(LEDUC).learn(20), RANDOM]
    whole = analyze(LEDUC, players)
    state = LEDUC.initial_state().child(2).child(0).child("raise")
    texts = whole.information_state
    for keywords, kept in [
        ({"seat": 1}, whole.seat == 1),
        ({"where": "K"}, texts.str.contains("K")),
        (
            {"where": lambda text: text.endswith("raise"), "seat": 0},
            texts.str.endswith("raise") & (whole.seat == 0),
        ),
        ({"where": state}, (texts == state.information_state()) & (whole.seat == 1)),
        ({"min_reach": 0.01}, whole.reach >= 0.01),
    ]:
        assert 0 < kept.sum() < len(whole)
        pd.testing.assert_frame_equal(analyze(LEDUC, players, **keywords), whole[kept].reset_index(drop=True))
    assert list(analyze(LEDUC, players, where="no such text")) == list(whole)
    opening = whole[whole.seat == 0].head(6)
    assert (opening.reach * opening.probability) @ opening.value == pytest.approx(
        expected_returns(LEDUC, players)[0]
    )


def test_a_table_past_the_limit_needs_a_filter(monkeypatch):
    monkeypatch.setattr(analysis, "MAX_ROWS", 100)
    with pytest.raises(RegretError, match=r"672 rows.*min_reach"):
        analyze(LEDUC, RANDOM)
    assert 0 < len(analyze(LEDUC, RANDOM, min_reach=0.05)) <= 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analyze("kuhn", Tiring(1)), "needs a fixed policy"),
        (lambda: analyze("rps(rounds=3,memory=1)", RANDOM), "perfect recall"),
        (lambda: analyze("kuhn", RANDOM, where=3), "where must be"),
        (lambda: analyze("kuhn", RANDOM, where=LEDUC.initial_state()), "is of leduc"),
        (lambda: analyze(LEDUC, RANDOM, where=LEDUC.initial_state()), "No seat is to move"),
        (lambda: analyze("kuhn", RANDOM, min_reach=2), "min_reach"),
        (lambda: belief("kuhn", RANDOM, "after bet"), "no information set"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RegretError, match=message):
        call()


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (agent := agents.CFRAgent("kuhn").learn(3)).save("agent")
    expected = analyze("kuhn", [agent, Prefers(0)], seat=0)
    assert main(["analyze", "agent", "fixed([1, 0])", "--seat", "0", "--json", "--out", "all.csv"]) == 0
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)["rows"])
    for found in (printed, pd.read_csv("all.csv")):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert main(["analyze", "agent", "--top", "1"]) == 0
    top = pd.read_fwf(io.StringIO(capsys.readouterr().out))
    assert top.regret.tolist() == pytest.approx([analyze("kuhn", agent).regret.max()], abs=1e-4)
    assert main(["analyze", "random", "--game", "kuhn", "--belief", "K, after bet"]) == 0
    assert capsys.readouterr().out.count("0.5000") == 2
    assert main(["analyze", "agent", "--out", "agent"]) == 2
