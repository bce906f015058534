import numpy as np
import torch

import agents
from regret_envs import CHANCE, TERMINAL


class Reinforce(agents.Learner):
    """Policy gradient in self-play. Its network, optimiser and generator must all survive a save."""

    def __init__(self, game, *, rate=0.05, episodes=16, seed=0):
        super().__init__(game)
        self.episodes, self.rng = episodes, np.random.default_rng(seed)
        self.net = torch.nn.Linear(self.game.observation_size, self.game.num_actions)
        for weights in self.net.parameters():
            weights.data = torch.tensor(self.rng.normal(0, 0.1, weights.shape), dtype=torch.float32)
        self.optimiser = torch.optim.Adam(self.net.parameters(), rate)

    def policy(self, tensors, masks):
        return self.net(torch.tensor(tensors)).masked_fill(torch.tensor(masks) == 0, -1e9).softmax(-1)

    def batch_probs(self, tensors, masks):
        return self.policy(tensors, masks).detach().numpy()

    def step(self):
        gain, nodes = 0, 0
        for _ in range(self.episodes):
            state, moves = self.game.initial_state(), []
            while state.player != TERMINAL:
                if state.player == CHANCE:
                    outcomes, probs = zip(*state.chance_outcomes(), strict=True)
                    action = self.rng.choice(outcomes, p=probs)
                else:
                    seen = state.observation()
                    action = self.act(seen, self.rng)
                    moves.append((state.player, self.policy(*seen.values())[action].log()))
                state, nodes = state.child(action), nodes + 1
            gain += sum(state.returns()[seat] * log_prob for seat, log_prob in moves)
        self.optimiser.zero_grad()
        (-gain).backward()
        self.optimiser.step()
        return nodes

    def state_dict(self):
        parts = {"net": self.net.state_dict(), "optimiser": self.optimiser.state_dict()}
        return parts | {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state):
        self.net.load_state_dict(state["net"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.rng.bit_generator.state = state["rng"]
