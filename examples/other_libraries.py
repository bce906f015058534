"""Train on one of PettingZoo's environments, and let OpenSpiel score one of our agents."""

import importlib.util
import os

import agents
import evaluation
import regret_envs

QUICK = os.environ.get("EXAMPLES_QUICK") == "1"

if importlib.util.find_spec("pygame"):
    game = regret_envs.load_game("pettingzoo:classic/tictactoe-v3")
    learner = agents.MCCFRAgent(game, sampling="outcome").learn(5 if QUICK else 500)
    print("Outcome sampling against random play, at PettingZoo's tic-tac-toe:")
    print(evaluation.play_match(game, [learner, agents.RandomAgent()], 50 if QUICK else 2000))
else:
    print("PettingZoo's board games need pygame: pip install pygame-ce")

if importlib.util.find_spec("pyspiel"):
    import pyspiel

    game = regret_envs.load_game("openspiel:kuhn_poker")
    solver = agents.CFRAgent(game).learn(100)
    print(f"Our exploitability:  {evaluation.exploitability(game, solver):.12f}")
    print(f"OpenSpiel's verdict: {pyspiel.exploitability(*agents.to_openspiel(game, solver)):.12f}")
else:
    print("The second half needs OpenSpiel: pip install 'regret-envs[openspiel]'")
