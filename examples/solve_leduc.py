"""Solve Leduc poker, score the result exactly, read its strategy, and save it."""

import agents
import evaluation
import regret_envs

game = regret_envs.load_game("leduc")
agent = agents.CFRAgent(game, variant="dcfr").learn(target=1e-5)

print(f"exploitability {evaluation.exploitability(game, agent):.1e} after {agent.iterations:,} iterations")
print(f"value for the first player: {evaluation.expected_returns(game, agent)[0]:+.5f}")
print(evaluation.play_match(game, [agent, agents.RandomAgent()]))
print(*str(agents.tabulate(game, agent)).splitlines()[:10], sep="\n")

agent.save("leduc.safetensors")
