"""TorchRL's PPO loss in self-play on Leduc, through its PettingZoo wrapper (`pip install torchrl`)."""

import os

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import PettingZooWrapper, check_env_specs
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss

import agents
import evaluation
import regret_envs

updates, steps = (8, 128) if os.environ.get("EXAMPLES_QUICK") else (100, 256)

torch.manual_seed(0)
game = regret_envs.load_game("leduc")
# TorchRL draws an action from the mask even when the game is over, so that mask must not be empty.
table = regret_envs.env(game, final_mask="ones")
env = PettingZooWrapper(table, use_mask=True, group_map={"seats": table.possible_agents}, seed=0)
check_env_specs(env)


def network(outputs):
    return nn.Sequential(nn.Linear(game.observation_size, 64), nn.ReLU(), nn.Linear(64, outputs))


logits, tensor = network(game.num_actions), ("observation", "observation")
actor = ProbabilisticActor(
    TensorDictModule(logits, [tensor], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(network(1), [tensor])
objective = ClipPPOLoss(actor, critic, entropy_coeff=0.15, normalize_advantage=True)
optimiser = torch.optim.Adam(objective.parameters(), 5e-3, betas=(0.0, 0.999))


def act(step: TensorDict):
    actor(step["seats"])
    return step


for _ in range(updates):
    with torch.no_grad():
        rollout = env.rollout(steps, act, break_when_any_done=False)
        # Every seat has a row in every step, but only the seat whose "mask" is set has moved. Its reward may
        # come in any later step, so each move is credited by `seat_transitions`.
        seats, rewards = rollout["seats"], rollout["next", "seats", "reward"]
        players, ended = seats["mask"].int().argmax(dim=1), rollout["next", "done"]
        history = [
            {"player": [players[t]], "rewards": rewards[t].T, "terminated": ended[t], "step": [t]}
            for t in range(steps)
        ]
        credit, _ = regret_envs.seat_transitions(history)
        moves = seats[torch.as_tensor(credit["step"]), torch.as_tensor(credit["player"])]
        moves["value_target"] = torch.as_tensor(credit["return"]).float()[:, None]
        moves["advantage"] = moves["value_target"] - critic(moves)["state_value"]
    for _ in range(4):
        losses = objective(moves)
        optimiser.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimiser.step()


def policy(seen):
    illegal = torch.as_tensor(seen["action_mask"]) == 0
    return logits(torch.as_tensor(seen["observation"])).masked_fill(illegal, -1e9).softmax(dim=1)


print(f"exploitability {evaluation.exploitability(game, agents.FunctionAgent(policy, batched=True)):.3f}")
