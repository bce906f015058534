"""A flat game under SuperSuit's observation wrappers (`pip install supersuit`). They refuse a dict."""

import numpy as np
import supersuit

import regret_envs

env = regret_envs.env("leduc", flat=True)
env = supersuit.normalize_obs_v0(env, env_min=-1, env_max=1)
env = supersuit.agent_indicator_v0(env)
env = supersuit.frame_stack_v1(env, 2)
print("The learner sees an array of shape", env.observation_space("player_0").shape)

rng, totals, hands = np.random.default_rng(0), dict.fromkeys(env.possible_agents, 0.0), 200
for hand in range(hands):
    env.reset(seed=hand)
    for name in env.agent_iter():
        observation, reward, terminated, _, info = env.last()
        assert env.observation_space(name).contains(observation)
        totals[name] += reward
        # The wrappers have rescaled and moved the mask in the observation, so take the one in `info`.
        env.step(None if terminated else rng.choice(np.flatnonzero(info["action_mask"])))
for name, total in totals.items():
    print(f"{name} won {total / hands:+.2f} a hand at random")
