"""Tianshou's PPO and DQN in self-play on Leduc, with masks (`pip install tianshou`).

The learner takes one seat of each episode, and its latest policy is the opponent. Tianshou's own multi-agent
classes are not used, since their PPO does not see a reward that arrives during another seat's turn.
"""

import os

import numpy as np
import torch
from tianshou.algorithm import DQN, PPO
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.torch_utils import policy_within_training_step
from torch import nn

import agents
import evaluation
import regret_envs

rounds, steps, num_envs = 4 if os.environ.get("EXAMPLES_QUICK") else 300, 512, 32
game = regret_envs.load_game("leduc")
spaces = regret_envs.gym_env(game)


class Network(nn.Module):
    """Reads the flat observation, whose last numbers are the mask."""

    def __init__(self, outputs):
        super().__init__()
        inputs = spaces.observation_space.shape[0]
        self.layers = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, observations, state=None, info=None):
        return self.layers(torch.as_tensor(observations, dtype=torch.float32))


class MaskedNetwork(Network):
    """Logits or action values, which are very low for illegal actions."""

    def forward(self, observations, state=None, info=None):
        illegal = torch.as_tensor(observations[:, -game.num_actions :]) == 0
        return super().forward(observations).masked_fill(illegal, -1e6), state


def self_play(algorithm, network, probs_of, update):
    """Train, and return the policy as a table. `probs_of` turns the network's outputs into probabilities."""

    def policy(seen):
        return probs_of(network(np.hstack((seen["observation"], seen["action_mask"])))[0])

    # DQN's exploration ignores the mask, so an illegal action stands for the lowest legal one.
    tables = [regret_envs.gym_env(game, illegal="lowest") for _ in range(num_envs)]
    envs = DummyVectorEnv([lambda table=table: table for table in tables])
    collector = Collector(algorithm, envs, VectorReplayBuffer(20_000, num_envs), exploration_noise=True)
    envs.seed(0)
    collector.reset()
    latest = agents.FunctionAgent(policy, batched=True)
    for _ in range(rounds):
        opponent = agents.tabulate(game, latest)  # a table answers faster than torch
        for table in tables:
            table.set_opponent(opponent)
        with policy_within_training_step(algorithm.policy):
            collector.collect(n_step=steps)
            update(collector)
    return latest


def ppo():
    actor = MaskedNetwork(game.num_actions)
    policy = DiscreteActorPolicy(actor=actor, action_space=spaces.action_space)
    optimiser = AdamOptimizerFactory(lr=3e-3, betas=(0.0, 0.999))
    algorithm = PPO(policy=policy, critic=Network(1), optim=optimiser, gamma=1, ent_coef=0.15)

    def update(collector):
        algorithm.update(collector.buffer, batch_size=128, repeat=2)
        collector.reset_buffer(keep_statistics=True)

    return self_play(algorithm, actor, lambda logits: logits.softmax(dim=1), update)


def dqn():
    values = MaskedNetwork(game.num_actions)
    policy = DiscreteQLearningPolicy(model=values, action_space=spaces.action_space, eps_training=0.3)
    algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(lr=3e-3), gamma=1, target_update_freq=16)

    def update(collector):
        for _ in range(16):
            algorithm.update(collector.buffer, sample_size=256)

    return self_play(algorithm, values, lambda q: torch.eye(game.num_actions)[q.argmax(dim=1)], update)


torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002 (Tianshou explores and shuffles with the global generator)
# DQN's policy is pure, so it stays easy to exploit.
print(f"DQN: exploitability {evaluation.exploitability(game, dqn()):.3f}")
print(f"PPO: exploitability {evaluation.exploitability(game, ppo()):.3f}")
