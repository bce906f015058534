"""REINFORCE in self-play, written by hand on the AEC API, and scored exactly through `FunctionAgent`."""

import os

import torch

import agents
import evaluation
import regret_envs

updates, hands, entropy_bonus = 30 if os.environ.get("EXAMPLES_QUICK") else 300, 64, 0.2

torch.manual_seed(0)
env = regret_envs.env("kuhn")
network = torch.nn.Sequential(
    torch.nn.Linear(env.game.observation_size, 64), torch.nn.Tanh(), torch.nn.Linear(64, env.game.num_actions)
)
optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, updates)


def policy(observation):
    """Probabilities for one observation or for a batch."""
    logits = network(torch.as_tensor(observation["observation"]))
    return logits.masked_fill(torch.as_tensor(observation["action_mask"]) == 0, -1e9).softmax(-1)


def loss_of_one_hand(seed):
    """Each seat's moves are credited with that seat's own return."""
    env.reset(seed=seed)
    returns, moves = dict.fromkeys(env.agents, 0.0), []
    for name in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        returns[name] += reward
        if terminated:
            env.step(None)
            continue
        choice = torch.distributions.Categorical(policy(observation))
        action = choice.sample()
        moves.append((name, choice.log_prob(action), choice.entropy()))
        env.step(int(action))
    return -sum(returns[name] * log_prob + entropy_bonus * entropy for name, log_prob, entropy in moves)


agent = agents.FunctionAgent(policy, batched=True)
for update in range(updates + 1):
    if update % (updates // 10) == 0:
        print(f"{update * hands:6,} hands: exploitability {evaluation.exploitability(env, agent):.3f}")
    optimiser.zero_grad()
    (sum(loss_of_one_hand(update * hands + hand) for hand in range(hands)) / hands).backward()
    optimiser.step()
    schedule.step()
