"""A Stable-Baselines3 model as an agent."""

from __future__ import annotations

import copy
import json
import zipfile
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from agents.core.agent import Agent
from agents.core.learner import CurvePoint
from agents.sb3 import packing, settings
from agents.sb3.packing import Contents
from regret_envs.envs.opponent_pool import check_seat
from regret_envs.envs.spaces import flatten
from regret_envs.errors import InputError, InputTypeError, MissingFileError, check_choice, check_int
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array


class SB3Agent(Agent):
    """Plays as `model` does, and follows it as it trains.

    A model without masks has its illegal choices moved to the lowest legal action, as the environments move
    them by default. One that learns action values, such as DQN, plays its best action.
    """

    game: Game

    def __init__(self, model: Any, game: GameLike, *, seat: int | None = None) -> None:
        if not isinstance(model, BaseAlgorithm):
            raise InputTypeError(
                f"SB3Agent wraps a Stable-Baselines3 model, such as PPO(...), not {model!r}. "
                "Open a zip with SB3Agent.from_zip."
            )
        if hasattr(model.policy, "lstm_actor"):
            raise InputError(
                "A recurrent model has no probabilities for an observation alone. An observation holds the "
                "whole history, so train one without memory."
            )
        self.model: Any = model
        self.game = load_game(game)
        self.seat = check_seat(self.game, seat)
        self._form = _form_of(model, self.game)
        #: Time spent, and states generated, in `learn`.
        self.seconds, self.nodes_touched = 0.0, 0
        #: The exploitability during `learn(record=True)`. A point's `iterations` are timesteps.
        self.curve: list[CurvePoint] = []
        #: What `learn` goes on with. The opponent is "self", "pool", agents, or None if it is not known.
        self._seed, self._illegal = 0, "lowest"
        self._opponent: Any = None
        self._options: dict[str, Any] = {}

    @property
    def timesteps(self) -> int:
        return int(self.model.num_timesteps)

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        policy = self.model.policy
        given: Any = flatten(tensors, masks) if self._form == "flat" else tensors
        if self._form == "dict":
            given = {"observation": tensors, "action_mask": masks}
        if (normaliser := self.model.get_vec_normalize_env()) is not None:
            given = normaliser.normalize_obs(given)
        with torch.no_grad():
            scores = _scores(policy, given).cpu().numpy().astype(np.float64)
        if scores.ndim == 1:
            probs = (scores[:, None] == np.arange(masks.shape[1])).astype(np.float64)
        else:
            if hasattr(policy.action_dist, "apply_masking"):
                scores[masks == 0] = -np.inf
            probs = np.exp(scores - scores.max(axis=1, keepdims=True))
            probs /= probs.sum(axis=1, keepdims=True)
        legal: Array = probs * masks
        legal[np.arange(len(masks)), masks.argmax(axis=1)] += (probs - legal).sum(axis=1)
        return legal

    def learn(self, timesteps: int, **keywords: Any) -> Self:
        """Train for `timesteps` more, with any of `train_baseline`'s keywords, and return the agent.

        What is not given stays as it was. An agent file does not hold a fixed opponent, so give it again.
        """
        from agents.sb3.training import go_on

        go_on(self, timesteps, **keywords)
        return self

    @classmethod
    def from_zip(cls, path: PathLike, game: GameLike, algo: str | type | None = None) -> Self:
        """The model that `model.save` wrote. This runs the pickled code in the file: trust its maker.

        `algo` is a baseline's name or a model's class, and is needed only for other algorithms.
        """
        game = load_game(game)
        found = Path(path) if Path(path).is_file() else Path(f"{path}.zip")
        if not found.is_file():
            raise MissingFileError(f"There is no Stable-Baselines3 zip at {path}. Check the path.")
        try:
            with zipfile.ZipFile(found) as archive:
                fields = json.loads(archive.read("data"))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise InputError(
                f"{found} is not a zip written by model.save ({error}). An agent file opens with load_agent."
            ) from error
        if not isinstance(algo, type):
            name = check_choice("algo", algo or _algo_in(fields, found), settings.ALGORITHMS)
            algo = settings.ALGORITHMS[name]
        kind: Any = algo
        with settings.private_globals(0):
            return cls(kind.load(found, device="cpu"), game)

    def saved_options(self) -> dict[str, Any]:
        return self._pack().settings

    def state_dict(self) -> dict[str, Any]:
        contents = self._pack()
        return contents.state | contents.tensors

    def load_state_dict(self, state: Any) -> None:
        vars(self).update(vars(self.from_saved(self.game, self.saved_options(), state)))

    @classmethod
    def from_saved(cls, game: Any, options: Any, state: Any) -> Self:
        tensors = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        return cls._unpack(game, Contents(dict(options), dict(state), tensors))

    def _pack(self) -> Contents:
        contents = packing.pack(self.model, self._form, self._options)
        opponent = self._opponent if isinstance(self._opponent, str) else None
        contents.settings.update(seat=self.seat, seed=self._seed, opponent=opponent, illegal=self._illegal)
        contents.state.update(seconds=self.seconds, nodes=self.nodes_touched, curve=self.curve)
        return contents

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        saved, state = contents.settings, contents.state
        model, options = packing.unpack(game, contents)
        agent = cls(model, game, seat=saved["seat"])
        agent._options, agent._opponent, agent._illegal = options, saved["opponent"], saved["illegal"]
        agent._seed = check_int("seed", saved["seed"], 0)
        agent.seconds, agent.nodes_touched = float(state["seconds"]), int(state["nodes"])
        agent.curve = [CurvePoint(*point) for point in state["curve"]]
        return agent

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the policy and its optimiser, and no environment, experience, log or opponent."""
        model = copy.copy(self.model)
        for name in ("env", "rollout_buffer", "replay_buffer", "_logger", "_last_obs", "ep_info_buffer"):
            if name in vars(model):
                setattr(model, name, None)
        model._custom_logger, model.start_time = False, 0
        # The last batch's distribution hangs on a graph, which torch will not copy.
        vars(getattr(model.policy, "action_dist", model.policy)).pop("distribution", None)
        opponent = self._opponent if isinstance(self._opponent, str) else None
        return vars(self) | {"model": model, "_opponent": opponent}

    def __repr__(self) -> str:
        return f"<SB3Agent for {self.game}: {type(self.model).__name__}, after {self.timesteps:,} timesteps>"


def _scores(policy: Any, given: Any) -> Any:
    """Each row's logits or, from a policy that has none, its action."""
    if hasattr(policy, "action_dist") and packing.is_stock(policy) and not isinstance(given, dict):
        # Self-play asks often and about few rows, where the library's checks cost more than the layers do.
        head = policy.action_net
        values = torch.tensor(given, dtype=torch.float32, device=head.weight.device)
        for layer in policy.mlp_extractor.policy_net:
            values = layer.forward(values)
        return head.forward(values)
    was_training = policy.training
    policy.set_training_mode(False)
    try:
        observation = policy.obs_to_tensor(given)[0]
        if hasattr(policy, "get_distribution"):
            return policy.get_distribution(observation).distribution.logits
        return policy._predict(observation, deterministic=True).reshape(-1)
    finally:
        policy.set_training_mode(was_training)


def _form_of(model: Any, game: Game) -> str:
    """What the model reads: the "flat" observation, the "dict", or the "tensor" alone."""
    size, actions, inputs = game.observation_size, game.num_actions, model.observation_space
    if model.action_space == gymnasium.spaces.Discrete(actions):
        if isinstance(inputs, gymnasium.spaces.Dict):
            shapes = {name: space.shape for name, space in inputs.items()}
            if shapes == {"observation": (size,), "action_mask": (actions,)}:
                return "dict"
        elif inputs.shape in ((size + actions,), (size,)):
            return "tensor" if inputs.shape == (size,) else "flat"
    raise InputError(
        f"This model observes {inputs} and acts in {model.action_space}, but {game} has observations of "
        f"shape ({size + actions},) and {actions} actions. Give the game that the model was trained on."
    )


def _algo_in(fields: dict[str, Any], path: Path) -> str:
    module = fields.get("policy_class", {}).get("__module__", "")
    if module.startswith("sb3_contrib.common.maskable"):
        return "maskable_ppo"
    if module.startswith("stable_baselines3.dqn"):
        return "dqn"
    if module == "stable_baselines3.common.policies" and "cg_damping" not in fields:
        return "ppo" if "clip_range" in fields else "a2c"
    raise InputError(f"Cannot tell which algorithm wrote {path}. Pass its class as algo=.")
