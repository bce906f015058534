"""The shared walk, moves by name, and the layouts of observations."""

import numpy as np
import pytest

from regret_envs import TERMINAL, RegretError, load_game
from regret_envs.engines.walk import walk
from regret_envs.loading.registry import BUILT_IN


@pytest.mark.parametrize("width", [1, 3, None])
def test_a_walk_from_weighted_roots(width):
    game = load_game("kuhn")
    roots = game.initial_batch(2)
    for cards in ([2, 0], [1, 1]):
        game.apply(roots, np.array(cards, np.int32))
    batches = list(walk(game, roots, np.array([0.75, 0.25]), width=width))
    total = sum((nodes.weights * (nodes.players == TERMINAL)) @ nodes.returns[:, 0] for nodes in batches)
    # The five endings pay the king 1, -1, 2, 1 and 2, and the jack -1, -1, -2, 1 and -2.
    assert (sum(len(nodes.states) for nodes in batches), total) == (18, 0.75 * 5 - 0.25 * 5)


def test_moves_by_name():
    start = load_game("leduc").initial_state()
    state = start.child("K").child("J").child("bet").child("call").child("Q")
    assert state == start.child(2).child(0).child(2).child(1).child(1)
    assert state.child("check") == state.child("call") and start.action_name(2) == "K"
    with pytest.raises(RegretError, match=r"called 'fold' here.*1 \(check\), 2 \(bet\)"):
        state.child("fold")
    assert load_game("liars_dice(dice=2)").initial_state().child("1 6").information_state(0)[:8] == "dice 1 6"


@pytest.mark.parametrize("spec", [*BUILT_IN, "leduc(players=3,bets=(1,2,3))", "rps(rounds=5,memory=2)"])
def test_a_layout_covers_the_tensor(spec):
    game = load_game(spec)
    places = [place for part in game.observation_layout.values() for place in range(part.start, part.stop)]
    assert places == list(range(game.observation_size))


def test_a_layout_names_the_right_numbers():
    game = load_game("leduc")
    state = game.initial_state().child("K").child("J").child("bet").child("call").child("Q").child("bet")
    seen = {
        name: state.observation()["observation"][at].tolist() for name, at in game.observation_layout.items()
    }
    assert (seen["seat"], seen["card"], seen["board"], seen["matches"]) == ([0, 1], [1, 0, 0], [0, 1, 0], [0])
    assert seen["pot_odds"] + seen["stakes"] == pytest.approx([4 / 14, 7 / 13, 3 / 13])
