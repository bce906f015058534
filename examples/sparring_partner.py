"""A CFR agent as the sparring partner in a loop of your own: here, a table of Monte Carlo action values."""

import os
from collections import defaultdict

import numpy as np

import agents
import evaluation
import regret_envs

hands = 2000 if os.environ.get("EXAMPLES_QUICK") else 40_000

env = regret_envs.env("kuhn")
partner = agents.CFRAgent(env).learn(3)
rng = np.random.default_rng(0)
totals, visits = (defaultdict(lambda: np.zeros(env.game.num_actions)) for _ in range(2))


def greedy(observation):
    key = observation["observation"].tobytes()
    values = np.where(observation["action_mask"], totals[key] / np.maximum(visits[key], 1), -np.inf)
    return np.eye(len(values))[values.argmax()]


for hand in range(hands):
    env.reset(seed=hand)
    me, moves, won = f"player_{hand % 2}", [], 0.0
    for name in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        won += reward if name == me else 0
        if terminated:
            action = None
        elif name == me:
            legal = np.flatnonzero(observation["action_mask"])
            action = rng.choice(legal) if rng.random() < 0.2 else greedy(observation).argmax()
            moves.append((observation["observation"].tobytes(), action))
        else:
            action = partner.act(observation, rng)
        env.step(action)
    for key, action in moves:
        totals[key][action] += won
        visits[key][action] += 1

print(evaluation.play_match(env, [agents.FunctionAgent(greedy), partner]).describe(["mine", "partner"]))
best = sum(evaluation.best_response(env, partner, seat).value for seat in range(2)) / 2
print(f"A best response gets {best:.4f}.")
