"""Each game's rules, against hands worked out on paper, and the errors of bad options."""

import numpy as np
import pytest

import agents
import evaluation
from regret_envs import TERMINAL, RegretError, load_game
from regret_envs.engines.sequence_form import get_tree
from regret_envs.engines.sequence_form.size import count_nodes, estimate_size


def play(spec, *actions):
    state = load_game(spec).initial_state()
    for action in actions:
        state = state.child(action)
    return state


def same_view(one, other, seat):
    return np.array_equal(one.observation(seat)["observation"], other.observation(seat)["observation"])


def test_published_sizes():
    leduc, poker = get_tree(load_game("leduc")), get_tree(load_game("poker"))
    assert (leduc.num_nodes, leduc.num_infosets, poker.num_infosets) == (1939, 288, 8420)
    assert evaluation.exploitability("poker", agents.RandomAgent()) == pytest.approx(9.061159, abs=1e-6)


@pytest.mark.parametrize(
    ("spec", "actions", "won"),
    [
        ("leduc", (0, 2, 2, 1, 0, 2, 2, 1), 11),  # a pair of jacks beats a king
        ("leduc", (1, 1, 1, 1, 0, 1, 1), 0),
        ("poker", (9, 0, 6, 21, 0), -6),  # bets 5, is raised by 20, and folds
        ("poker", (9, 0, 6, 21, 1), 26),
        ("poker(rounds=2,suits=2)", (9, 0, 1, 1, 0, 4, 1), -4),
        ("liars_dice", (2, 5, 8, 12), 1),  # the six is wild, so there are two threes
        ("liars_dice", (2, 4, 8, 12), -1),
        ("goofspiel(cards=3)", (2, 0, 0, 1), 0),  # 3 points against 2 + 1
    ],
)
def test_payoffs(spec, actions, won):
    state = play(spec, *actions)
    assert state.player == TERMINAL
    assert state.returns().tolist() == [won, -won]


@pytest.mark.parametrize("name", ["kuhn", "leduc", "poker", "liars_dice", "random_tree"])
def test_a_seat_sees_its_own_deal_and_not_the_other(name):
    one, other = play(name, 0, 1, 1), play(name, 0, 2, 1)
    assert same_view(one, other, 0)
    assert not same_view(one, other, 1)


def test_goofspiel_shows_only_who_won():
    assert same_view(play("goofspiel", 0), play("goofspiel", 3), 1)
    assert same_view(play("goofspiel", 3, 0), play("goofspiel", 3, 2), 0)
    assert not same_view(play("goofspiel", 2, 0), play("goofspiel", 2, 3), 0)


STEPS = {0: (0, 0), 1: (-1, 0), 2: (0, 1), 3: (1, 0), 4: (0, -1), 5: (0, 0)}


def retell_patrol(game, sight, moves):
    """The defender's payoff and what each seat knows, from the manual's rules."""
    size = len(game.values)
    middle, last = size // 2, size - 1
    entries = {1: (0, middle), 2: (middle, last), 3: (last, middle), 4: (middle, 0)}
    cells, trails, known, raids = [(middle, middle), None], ([], []), ([], []), 0
    for pair in zip(moves[::2], moves[1::2], strict=True):
        before = cells
        cells = [
            tuple(np.add(c, STEPS[a]).tolist()) if c else entries[a] for c, a in zip(cells, pair, strict=True)
        ]
        near = np.abs(np.subtract(*cells)).sum() <= sight
        for seat in range(2):
            ages = [age + 1 for age, cell in enumerate(reversed(trails[1 - seat])) if cell == cells[seat]]
            known[seat].append((pair[seat], near and cells[1 - seat], min(ages, default=0)))
        for seat in range(2):
            trails[seat].append(cells[seat])
        raids += pair[1] == 5
        if cells[0] == cells[1] or cells == before[::-1]:
            return 3, known
    return (-game.values[cells[1]] if raids == 2 else 0), known


def test_patrol_follows_its_rules_and_shows_just_what_is_near():
    game, rng = load_game("patrol(size=4,horizon=6,targets=9)"), np.random.default_rng(0)
    views, payoffs = set(), set()
    for _ in range(1500):
        state, moves = game.initial_state(), []
        while state.player != TERMINAL:
            moves.append(int(rng.choice(state.legal_actions())))
            state = state.child(moves[-1])
            if len(moves) % 2 == 0:
                won, known = retell_patrol(game, 1, moves)
                assert (state.player == TERMINAL) == (won != 0 or len(moves) == 12)
                assert state.returns().tolist() == [won, -won]
                views |= {(state.observation(s)["observation"].tobytes(), (s, *known[s])) for s in range(2)}
        payoffs.add(np.sign(won))
    assert payoffs == {-1, 0, 1}
    assert len(views) == len({tensor for tensor, _ in views}) == len({story for _, story in views})


def test_patrol_pictures():
    game = load_game("patrol(size=3,horizon=3)")
    first_legal = agents.FunctionAgent(lambda o: np.eye(6)[o["action_mask"].argmax()])
    defender, attacker = game.coverage(first_legal, 10)
    assert defender[1, 1] == defender.sum() == attacker[0, 1] == attacker.sum() == 1
    figure = game.plot_coverage(first_legal, 10)
    assert np.array_equal(figure.axes[0].images[0].get_array(), defender)


def test_random_tree_has_good_and_bad_actions_and_follows_its_seed():
    values = [
        evaluation.expected_returns(f"random_tree(seed={s})", agents.RandomAgent())[0] for s in (0, 0, 1)
    ]
    assert values[0] == values[1] != values[2]
    # With independent leaves, a first move would change the mean of 9 * 3^7 of them by about 0.002.
    game = load_game("random_tree(depth=8)")
    means = []
    for action in range(3):

        def opening(observation, action=action):
            probs = np.full(observation["action_mask"].shape, 1 / 3)
            probs[observation["observation"].sum(axis=1) == 2] = np.eye(3)[action]
            return probs

        means.append(evaluation.expected_returns(game, agents.FunctionAgent(opening, batched=True))[0])
    assert np.ptp(means) > 0.01


def test_sizes_are_exact_when_small_and_near_when_sampled():
    assert (estimate_size(load_game("leduc")).nodes, estimate_size(load_game("leduc")).exact) == (1939, True)
    size = estimate_size(load_game("liars_dice"))
    assert not size.exact
    assert size.nodes == pytest.approx(count_nodes(load_game("liars_dice")).nodes, rel=0.15)
    huge = estimate_size(load_game("random_tree(actions=10,depth=30,types=2)"))
    assert huge.nodes == pytest.approx(4 * (10**31 - 1) / 9)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ledcu", "Did you mean 'leduc'"),
        ("leduc(rank=4)", "Did you mean 'ranks'"),
        ("leduc(players=1)", "from 2 to 10"),
        ("leduc(ranks=2.5)", "whole number"),
        ("leduc(ranks=2,suits=1)", "deals 3 cards"),
        ("leduc(bets=())", "bets"),
        ("leduc(ranks=__import__('os'))", "Cannot read"),
        ("kuhn(players=3,cards=2)", "from 3 to"),
        ("poker(sizes=0)", "from 1 to"),
        ("liars_dice(dice=20,sides=100)", "limit is 5,000"),
        ("patrol(size=3,targets=9)", "from 1 to 8"),
        ("patrol(horizon=2)", "from 3 to"),
        ("random_tree(actions=10000,depth=1000)", "limit is 100,000"),
    ],
)
def test_bad_options(spec, message):
    with pytest.raises(RegretError, match=message) as caught:
        load_game(spec)
    assert isinstance(caught.value, ValueError)
