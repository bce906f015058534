"""A game and agents with behaviour that is easy to work out by hand, for environments and matches."""

import numpy as np

import agents
from regret_envs import CHANCE, TERMINAL, Game


class Toll(Game):
    """Chance makes seat 0 pay seat 1 a toll of 1 or 3. Seat 0 quits, paying 10 more, or goes on, and is paid
    2. Then seat 1 takes nothing or 5, and seat 0 has the last move, which takes nothing or 7."""

    name = fingerprint = "toll"
    num_players, num_chance_outcomes, observation_size = 2, 2, 7
    action_names = ("no", "yes")
    payoff_range, payoff_sum = (-13.0, 13.0), 0.0

    _MOVERS = np.array([CHANCE, 0, 1, 0, TERMINAL], np.int32)
    _GAINS = np.array([[-1, -3], [-10, 2], [0, -5], [0, 7]], float)

    def initial_batch(self, size):
        return np.zeros((size, 5), np.int32)

    def player(self, states):
        return self._MOVERS[states[:, 0]]

    def legal_mask(self, states):
        return (self.player(states) >= 0).astype(np.int8)[:, None].repeat(2, axis=1)

    def chance_probs(self, states):
        return np.full((len(states), 2), 0.5)

    def apply(self, states, actions):
        stage = states[:, 0].copy()
        states[np.arange(len(states)), 1 + stage] = actions
        states[:, 0] = np.where((stage == 1) & (actions == 0), 4, stage + 1)
        return self._GAINS[stage, actions][:, None] * [1, -1]

    def observe(self, states, seats):
        return np.column_stack((seats, 1 - seats, states[:, 0] / 4, states[:, 1:])).astype(np.float32)

    def information_state(self, state, seat):
        return str(state)


class Prefers(agents.Agent):
    """Plays one action where it is legal, and otherwise the lowest."""

    def __init__(self, action):
        self.action = action

    def batch_probs(self, tensors, masks):
        chosen = np.where(masks[:, self.action], self.action, masks.argmax(axis=1))
        return np.eye(masks.shape[1])[chosen]


class Tiring(agents.Agent):
    """Adapts: plays the highest legal action for some episodes, and then the lowest."""

    adaptive = True

    def __init__(self, stamina):
        self.stamina, self.episodes = stamina, 0

    def batch_probs(self, tensors, masks):
        highest = masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)
        return np.eye(masks.shape[1])[highest if self.episodes < self.stamina else masks.argmax(axis=1)]

    def observe(self, observation, reward, done):
        self.episodes += done

    def reset(self):
        self.episodes = 0


def diarist(diary):
    """An adaptive agent whose copies all write what they are told into one list."""

    class Diarist(Tiring):
        def observe(self, observation, reward, done):
            diary.append((id(self), reward, done))

    return Diarist(1)


def without_timings(document):
    """A tournament's results, less what may differ between two runs."""
    if isinstance(document, dict):
        kept = {key: without_timings(value) for key, value in document.items() if "seconds" not in key}
        return kept | ({"curve": [p[:2] + p[3:] for p in kept["curve"]]} if "curve" in kept else {})
    return [without_timings(item) for item in document] if isinstance(document, list) else document
