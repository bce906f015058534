"""Plan patrols for a small reserve: solve it, write a briefing, and draw a week's roster."""

import pandas as pd

import agents
import evaluation
import regret_envs
from evaluation.cli import main

RESERVE = """
A..#.
.#...
..D#.
#...A
"""
targets = pd.DataFrame(
    [("Waterhole", 0, 2, 8), ("Rhino pen", 1, 4, 10), ("Salt lick", 3, 2, 5), ("Nests", 2, 0, 4)],
    columns=["name", "row", "column", "value"],
)

game = regret_envs.load_game("patrol", map=RESERVE, targets=targets, horizon=6)
agent = agents.CFRAgent(game, variant="dcfr").learn(target=0.005)
agent.save("reserve.safetensors")

main(["view", "reserve.safetensors", "--out", "briefing.html"])
print(evaluation.patrol_roster(game, agent, 7, seed=1).drop(columns="note").to_string(index=False))
print("A route holds until the patrol sees something.")
