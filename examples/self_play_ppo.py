"""PPO in self-play, in plain torch. One network plays every seat of 256 games, and learns from every move."""

import os

import torch
from torch import nn

import agents
import evaluation
import regret_envs

updates = 15 if os.environ.get("EXAMPLES_QUICK") else 600
steps_per_update, epochs, minibatch, clip = 16, 2, 1024, 0.2

torch.manual_seed(0)
env = regret_envs.self_play_env("leduc", 256)
game = env.game
stake = game.payoff_range[1]
# The outputs are a logit for each action, and then the value.
network = nn.Sequential(
    nn.Linear(game.observation_size, 64),
    nn.ReLU(),
    nn.Linear(64, 64),
    nn.ReLU(),
    nn.Linear(64, game.num_actions + 1),
)
# Momentum makes self-play circle round the equilibrium, so there is none.
optimiser = torch.optim.Adam(network.parameters(), betas=(0.0, 0.999))


def policy_and_value(tensors, masks):
    outputs = network(torch.as_tensor(tensors))
    logits = outputs[:, :-1].masked_fill(torch.as_tensor(masks) == 0, -1e9)
    return torch.distributions.Categorical(logits=logits), outputs[:, -1]


def update(moves, entropy_bonus):
    tensors, masks = moves["observation"]["observation"], moves["observation"]["action_mask"]
    actions, old_log_probs = torch.as_tensor(moves["action"]), torch.as_tensor(moves["log_prob"])
    returns = torch.as_tensor(moves["return"] / stake, dtype=torch.float32)
    advantages = returns - torch.as_tensor(moves["value"])
    advantages /= advantages.std()
    for _ in range(epochs):
        for rows in torch.randperm(len(actions)).tensor_split(len(actions) // minibatch + 1):
            policy, values = policy_and_value(tensors[rows.numpy()], masks[rows.numpy()])
            ratio = (policy.log_prob(actions[rows]) - old_log_probs[rows]).exp()
            gain = torch.min(ratio * advantages[rows], ratio.clamp(1 - clip, 1 + clip) * advantages[rows])
            loss = (values - returns[rows]).square() - gain - entropy_bonus * policy.entropy()
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()


observation, info = env.reset(seed=0)
steps = []
for done in range(updates):
    for _ in range(steps_per_update):
        with torch.no_grad():
            policy, value = policy_and_value(observation["observation"], observation["action_mask"])
        action = policy.sample()
        step = {"observation": observation, "player": info["player"], "action": action}
        step |= {"log_prob": policy.log_prob(action), "value": value}
        observation, step["rewards"], step["terminated"], _, info = env.step(action)
        steps.append(step)
    # Each move gets its own seat's return. The hands that are still being played stay in `steps`.
    moves, steps = regret_envs.seat_transitions(steps)
    left = 1 - done / updates
    optimiser.param_groups[0]["lr"] = 3e-3 * left
    update(moves, entropy_bonus=0.05 + 0.15 * left)

agent = agents.FunctionAgent(
    lambda seen: policy_and_value(seen["observation"], seen["action_mask"])[0].probs, batched=True
)
print(f"After {env.nodes_touched:,} nodes, exploitability {evaluation.exploitability(game, agent):.3f}")
