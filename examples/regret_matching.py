"""Regret matching learns to beat a fixed mix at rock-paper-scissors, inside a PettingZoo environment.

Give another mix as three arguments: python regret_matching.py 0.2 0.2 0.6
"""

import os
import sys

import numpy as np
from matplotlib.figure import Figure

import agents
import regret_envs

ROUNDS = 200 if os.environ.get("EXAMPLES_QUICK") == "1" else 5000
MIX = [float(word) for word in sys.argv[1:]] or [0.4, 0.3, 0.3]

game = regret_envs.load_game("rps", rounds=ROUNDS, memory=1)
env = regret_envs.parallel_env(game)
learner, opponent = agents.RegretMatchingAgent(game), agents.FixedAgent(MIX, game=game)
matcher = learner.matchers[0]

rng, totals = np.random.default_rng(0), np.zeros(2)
wins, regrets, strategies, averages = [], [], [], []
seen, _ = env.reset(seed=0)
print(f"round  {'regrets':^24}  {'strategy':^14}  {'moves':<18} payoffs  totals")
while env.agents:
    ours, theirs = learner.act(seen["player_0"], rng), opponent.act(seen["player_1"], rng)
    seen, rewards, done, _, _ = env.step({"player_0": ours, "player_1": theirs})
    totals += list(rewards.values())
    print(
        f"{len(wins) + 1:>5} ",
        *(f"{regret:>7.2f}" for regret in matcher.regrets),
        " ",
        *(f"{prob:.2f}" for prob in matcher.strategy),
        f" {game.action_names[ours]:<9}{game.action_names[theirs]:<9}",
        *(f"{amount:>+3.0f}" for amount in (*rewards.values(), *totals)),
    )
    strategies.append(matcher.strategy)
    learner.observe(seen["player_0"], rewards["player_0"], done["player_0"])
    wins.append(rewards["player_0"] > 0)
    regrets.append(matcher.regrets.max())
    averages.append(matcher.average_strategy)

print(f"\nAverage strategy: {matcher.average_strategy.round(3)} for {', '.join(game.action_names)}")
print(f"It earned {totals[0] / ROUNDS:+.3f} a round, and won {np.mean(wins):.1%} of the rounds.")

t = np.arange(1, ROUNDS + 1)
figure = Figure(figsize=(12, 4), layout="constrained")
left, middle, right = figure.subplots(1, 3)
left.plot(t, np.cumsum(wins) / t)
left.set(title="Share of rounds won", xlabel="round")
middle.loglog(t, regrets / t, label="largest regret / T")
middle.loglog(t, 2 * np.sqrt(3 / t), "--", label="bound")
middle.set(title="Average regret", xlabel="round, T")
middle.legend()
corners = np.array([[0, 0], [0.5, 0.87], [1, 0]])
right.fill(*corners.T, facecolor="none", edgecolor="gray")
right.plot(*(strategies @ corners).T, alpha=0.4, label="current")
right.plot(*(averages @ corners).T, label="average")
for name, (x, y) in zip(game.action_names, corners, strict=True):
    right.text(x, y + (0.02 if y else -0.06), name, ha="center")
right.set(title="The strategy's path", aspect="equal", ylim=(-0.1, 0.97))
right.set_axis_off()
right.legend()
figure.savefig("regret_matching.png")
print("The plots are in regret_matching.png.")
