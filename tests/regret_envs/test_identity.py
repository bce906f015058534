"""Two games are equal, and share a tree, only when they are provably the same."""

import copy
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from numba import njit

import agents
import evaluation
from regret_envs import CHANCE, TERMINAL, KernelGame, Kernels, PythonGame, RegretError, load_game, matrix_game
from regret_envs.engines.sequence_form import compiled_tree, get_tree
from regret_envs.game import accepts_agents_of, provable_identity
from regret_envs.games.kuhn import Kuhn

NOTEBOOK = """
def legal(rows, rules, out):
    out[rows[:, 0] == 0] = 1

@njit
def apply(rows, actions, rules, out):
    for i in range(len(rows)):
        rows[i, 0], out[i, 0] = TERMINAL, {} * actions[i]

def observe(rows, seats, rules, out):
    out[:] = 1

class Choice(KernelGame):
    name, num_players, action_names, observation_size, payoff_range = "choice", 1, ("a", "b"), 1, (0, 9)
    kernels = Kernels(legal, None, apply, observe)

    def __init__(self):
        self.identify({{}})
        self.rules, self.start = (), np.zeros(1, np.int32)

    def information_state(self, row, seat):
        return ""
"""


def defined(prize):
    names = {"np": np, "njit": njit, "TERMINAL": TERMINAL, "KernelGame": KernelGame, "Kernels": Kernels}
    exec(NOTEBOOK.format(prize), names := names | {"__name__": "__main__"})
    return names["Choice"]()


def value(game):
    return evaluation.expected_returns(game, agents.RandomAgent())[0]


def test_a_class_that_is_defined_again_gets_its_own_tree():
    first, second, same = defined(1), defined(4), defined(1)
    assert first.fingerprint == second.fingerprint and (value(first), value(second)) == (0.5, 2)
    assert first == same != second and compiled_tree(type(first)()) is get_tree(first)


def test_a_kernel_that_was_compiled_with_an_older_global_is_not_the_new_game():
    names = {"np": np, "njit": njit, "TERMINAL": TERMINAL, "KernelGame": KernelGame, "Kernels": Kernels}
    exec(NOTEBOOK.format("PRIZE"), names := names | {"__name__": "__main__", "PRIZE": 1})
    assert value(names["Choice"]()) == 0.5
    names["PRIZE"] = 4
    assert value(stale := names["Choice"]()) == 0.5
    exec(NOTEBOOK.format("PRIZE"), names)
    assert value(fresh := names["Choice"]()) == 2 and fresh != stale


class Doubled(Kuhn):
    def apply(self, states, actions):
        return 2 * super().apply(states, actions)


@pytest.mark.parametrize("kind", [Doubled, type("Kuhn", (Kuhn,), {"apply": lambda *a: 2 * Kuhn.apply(*a)})])
def test_a_subclass_is_not_the_built_in_game(kind):
    mine, theirs = kind(cards=11), load_game("kuhn(cards=11)")
    assert (value(mine), value(theirs)) == pytest.approx((0.25, 0.125))
    assert mine != theirs and mine.spec is None and not accepts_agents_of(mine, theirs)


class Needle(PythonGame):
    """Of 40,000 endings, one pays the prize."""

    num_actions, num_players = 200, 1

    def __init__(self, prize=1):
        self.prize = prize

    def start(self):
        return ()

    def to_move(self, state):
        return 0 if len(state) < 2 else TERMINAL

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        return [self.prize if state == (3, 7) else 0]

    def information_state(self, state, seat):
        return str(state)


def test_a_large_game_has_no_proof_so_only_copies_are_equal():
    game, again = Needle(1.0), Needle(2.0)
    assert provable_identity(game) is None and game != again and accepts_agents_of(game, again)
    assert game == copy.copy(game) == pickle.loads(cloudpickle.dumps(game))
    assert (value(game), value(again)) == pytest.approx((1 / 40_000, 2 / 40_000))


def test_an_identity_is_the_same_in_another_process(tmp_path, monkeypatch):
    header = (
        "import numpy as np\nfrom numba import njit\nfrom regret_envs import *\nPRIZES = {'a', 'b', 'c'}\n"
    )
    (tmp_path / "choice_rules.py").write_text(header + NOTEBOOK.format(1).replace('""', "min(PRIZES)"))
    monkeypatch.syspath_prepend(tmp_path)
    ask = "import regret_envs as r; print(r.game.provable_identity(r.load_game('choice_rules:Choice')))"
    code = f"import sys; sys.path[:0] = {sys.path!r}; {ask}"
    there = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert there.strip() == provable_identity(load_game("choice_rules:Choice"))


class Dice(PythonGame):
    """Each seat rolls a die, the first may double the stake, and the higher die wins."""

    num_actions, num_hands, faces = 2, 6, range(6)

    def start(self):
        return ()

    def to_move(self, state):
        return CHANCE if len(state) < 2 else 0 if len(state) == 2 else TERMINAL

    def chance_outcomes(self, state):
        return dict.fromkeys(self.faces, 1 / 6)

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        won = (1 + state[2]) * np.sign(state[0] - state[1])
        return won, -won

    def information_state(self, state, seat):
        return str(state[seat : seat + 1])


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"faces": range(1, 7)}, "num_hands = 6, but it deals hand 6"),
        ({"information_state": lambda self, state, seat: str(state)}, "num_hands.*knows more"),
        ({"information_state": lambda self, state, seat: ""}, "num_hands.*does not see"),
        ({"to_move": lambda self, s: s[0] % 2 if len(s) == 2 else Dice.to_move(self, s)}, "whose turn"),
        ({"to_move": lambda self, s: Dice.to_move(self, s) if s else 0}, "does not open"),
        ({"zero_sum": True, "payoffs": lambda self, state: (state[0], 1)}, "payoff_sum"),
    ],
)
def test_a_false_declaration_is_refused(members, message):
    # A best response doubles on the top three faces, and so gains (1 + 3 + 5) / 36 over uniform play.
    assert evaluation.nash_conv(Dice(), agents.RandomAgent()) == pytest.approx(1 / 4)
    with pytest.raises(RegretError, match=message):
        evaluation.nash_conv(type("Dice", (Dice,), members)(), agents.RandomAgent())


@pytest.mark.parametrize("declared", ["observation_size", "num_chance_outcomes"])
def test_kernels_that_write_past_a_declared_size_are_refused(declared):
    game = Doubled()
    setattr(game, declared, getattr(game, declared) - 1)
    with pytest.raises(RegretError, match=f"writes past {declared}"):
        value(game)


@pytest.mark.parametrize("rounds", [10**7, 10**9])
def test_an_endless_line_of_moves_is_refused_at_once(rounds):
    with pytest.raises(RegretError, match=r"limit|stops at|memory"):
        get_tree(matrix_game([[1]], rounds=rounds, memory=1))
