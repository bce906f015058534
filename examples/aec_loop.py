"""One hand of Leduc poker in the standard PettingZoo loop."""

import numpy as np

import agents
import regret_envs

env = regret_envs.env("leduc", render_mode="ansi")
env.reset(seed=1)
player, rng = agents.RandomAgent(), np.random.default_rng(1)

for name in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        print(f"{name} gets {reward:+g}")
        env.step(None)
    else:
        action = player.act(observation, rng)
        print(f"{name} sees '{env.game_state.information_state()}': {env.game_state.action_name(action)}")
        env.step(action)

print(env.render())
