"""One MaskablePPO for both seats of Goofspiel, through SuperSuit's vector pipeline (`pip install supersuit`).

In a parallel environment every seat moves in every step, so each seat is a stream with its own rewards.
"""

import os

import supersuit
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnvWrapper

import agents
import evaluation
import regret_envs

timesteps = 5000 if os.environ.get("EXAMPLES_QUICK") else 200_000
game = regret_envs.load_game("goofspiel(cards=4)")


class WithMasks(VecEnvWrapper):
    """SuperSuit passes on no methods, so this answers `action_masks` from the end of the flat observation."""

    def reset(self):
        self.observations = self.venv.reset()
        return self.observations

    def step_wait(self):
        self.observations, *rest = self.venv.step_wait()
        return self.observations, *rest

    def has_attr(self, name):
        return name == "action_masks"

    def env_method(self, name, *args, **kwargs):
        return self.observations[:, -game.num_actions :] > 0

    def seed(self, seed=None):
        """This game has no chance, and SuperSuit's vector environment has no such method."""


# A learner without masks needs no wrapper: give parallel_env illegal="lowest", and use plain PPO.
envs = supersuit.pettingzoo_env_to_vec_env_v1(regret_envs.parallel_env(game, flat=True))
envs = WithMasks(supersuit.concat_vec_envs_v1(envs, 32, base_class="stable_baselines3"))
model = MaskablePPO(
    "MlpPolicy",
    envs,
    lambda left: 2e-3 * max(left, 0),
    n_steps=12,
    batch_size=256,
    n_epochs=4,
    gamma=1,
    ent_coef=0.15,
    seed=0,
)
agent = agents.SB3Agent(model.learn(timesteps), game)
print(f"Uniform play: exploitability {evaluation.exploitability(game, agents.RandomAgent()):.3f}")
print(f"MaskablePPO: exploitability {evaluation.exploitability(game, agent):.3f}")
