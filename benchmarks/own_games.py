"""Goofspiel and Liar's dice are brought in from outside, and an iteration of CFR+ on each is set against the
built-in game with the same nodes, in alternating runs. The built-in Liar's dice declares its private hands,
so the compiler uses dense blocks; a Python game can declare them too, but a file or OpenSpiel cannot. Loading
and compiling are timed once and apart. Parsing is timed on complete trees of ten actions a node, with a set
for every ten sibling nodes and an outcome for every leaf.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import agents
import regret_envs
from benchmarks.harness import Figure, Race, Row, peer, seconds_each, stopwatch
from regret_envs import CHANCE, TERMINAL
from regret_envs.engines.sequence_form import get_tree

TITLE = "Your own game"

SIDES = 5
LIAR = 2 * SIDES


class PythonDice(regret_envs.PythonGame):
    """A state is the two dice, and then the bids."""

    num_actions = LIAR + 1

    def start(self):
        return ()

    def to_move(self, state):
        return CHANCE if len(state) < 2 else TERMINAL if state[-1] == LIAR else len(state) % 2

    def chance_outcomes(self, state):
        return [(face, 1 / SIDES) for face in range(SIDES)]

    def legal_actions(self, state):
        return range(LIAR) if len(state) == 2 else range(state[-1] + 1, LIAR + 1)

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        quantity, face = divmod(state[-2], SIDES)
        true = sum(die in (face, SIDES - 1) for die in state[:2]) > quantity
        return (1, -1) if true == (len(state) % 2 == 0) else (-1, 1)

    def information_state(self, state, seat):
        return f"{state[seat : seat + 1]} {state[2:]}"


class DealtDice(PythonDice):
    num_hands = SIDES


def write_tree(path: Path, depth: int) -> int:
    """Returns the number of nodes."""
    actions = " ".join(f'"a{action}"' for action in range(10))
    lines, stack = ['EFG 2 R "" { "1" "2" }'], [(0, 0)]
    while stack:
        level, place = stack.pop()
        if level == depth:
            lines.append(f't "" {place + 1} "" {{ {place % 199 - 99}/7, {99 - place % 199}/7 }}')
        else:
            lines.append(f'p "" {level % 2 + 1} {10**level + place // 10} "" {{ {actions} }} 0')
            stack += [(level + 1, 10 * place + action) for action in reversed(range(10))]
    path.write_text("\n".join(lines))
    return len(lines) - 1


def solving(folder: Path, spec: str, openspiel: str, python: dict[str, type]) -> Iterator[Row]:
    built_in, path = agents.CFRAgent(spec), folder / "game.efg"
    regret_envs.export_game(spec, path)
    sources = {**python, "an .efg file": path} | ({"OpenSpiel": openspiel} if peer("pyspiel") else {})
    for name, source in sources.items():
        made = []
        seconds = stopwatch(lambda source=source, made=made: made.append(agents.CFRAgent(source)))
        nodes = get_tree(made[0].game).num_nodes
        assert nodes == get_tree(built_in.game).num_nodes
        ours, theirs = [], []
        for _ in range(5):
            for samples, agent in ((ours, made[0]), (theirs, built_in)):
                samples += seconds_each(lambda agent=agent: agent.learn(500), per=500, repeats=1)
        yield Race(f"CFR+ iteration, {spec} from {name}", ours, "the built-in game", theirs, at_most=1.2)
        yield Figure(f"load and compile its {nodes:,} nodes", [seconds], unit="s")


def parsing(folder: Path) -> Iterator[Row]:
    nodes = {depth: write_tree(folder / f"{depth}.efg", depth) for depth in (4, 5, 6)}
    seconds: dict[int, list[float]] = {depth: [] for depth in nodes}
    for _ in range(2):
        for depth, samples in seconds.items():
            samples.append(stopwatch(lambda depth=depth: regret_envs.load_game(folder / f"{depth}.efg")))
    for depth in (5, 6):
        smaller = f"{nodes[depth - 1]:,} nodes"
        yield Race(f"parse {nodes[depth]:,} nodes", seconds[depth], smaller, seconds[depth - 1], at_most=13)


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        regret_envs.export_game("kuhn", Path(folder, "kuhn.efg"))
        agents.CFRAgent(Path(folder, "kuhn.efg")).learn(1)  # so that no time includes compiling a kernel
        theirs = "openspiel:goofspiel(num_cards=5,imp_info=True,points_order=descending)"
        yield from solving(Path(folder), "goofspiel(cards=5)", theirs, {})
        python = {"plain Python": PythonDice, "plain Python with num_hands": DealtDice}
        theirs = f"openspiel:liars_dice(dice_sides={SIDES})"
        yield from solving(Path(folder), f"liars_dice(sides={SIDES})", theirs, python)
        yield from parsing(Path(folder))
