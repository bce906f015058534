"""Solve a payoff table from a spreadsheet, and try the solution against opponents that adapt."""

from pathlib import Path
from tempfile import TemporaryDirectory

import agents
import evaluation
import regret_envs

TABLE = """\
The share of penalties scored (made-up figures)

kicker \\ keeper;left;centre;right
left;0,58;0,97;0,95
centre;0,85;0,05;0,85
right;0,93;0,96;0,7
"""

with TemporaryDirectory() as folder:
    path = Path(folder, "penalties.csv")
    path.write_text(TABLE)
    game = regret_envs.load_game(path, decimal=",")

solution = agents.RegretMatchingAgent(game, variant="plus").learn(target=1e-5).freeze()
print(solution)
print(f"The kicker scores {evaluation.expected_returns(game, solution)[0]:.1%} of the time.")

for keeper in (agents.FictitiousPlayAgent(game), agents.BeatLastAgent(game)):
    for name, kicker in [("the solution", solution), ("a cycle", agents.CycleAgent(game))]:
        match = evaluation.play_match(game, [kicker, keeper], 200, rotate=False)
        print(f"Against {type(keeper).__name__}, {name} scores {match.mean[0]:.1%}.")
