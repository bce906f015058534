"""Solve the patrol game, and draw where the defender and the attacker go."""

import agents
import evaluation
import regret_envs

game = regret_envs.load_game("patrol")
agent = agents.CFRAgent(game, variant="dcfr").learn(target=0.01)

print(f"The defender's value is {evaluation.expected_returns(game, agent)[0]:+.2f}. See coverage.png.")
game.plot_coverage(agent).savefig("coverage.png", dpi=80)
