"""A stock MLP model as plain numbers and arrays, and back."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.torch_layers import FlattenExtractor

from agents.core.storage import checked_array
from agents.sb3 import settings
from regret_envs.envs.spaces import observation_space
from regret_envs.errors import InputTypeError, check_int
from regret_envs.game import Game

_STOCK_POLICIES = {algorithm.policy_aliases["MlpPolicy"] for algorithm in settings.ALGORITHMS.values()}

#: The hyper-parameters that a file may hold. None of them names a path or a class.
_NUMBERS = (
    *("n_envs", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "normalize_advantage", "vf_coef"),
    *("max_grad_norm", "target_kl", "buffer_size", "learning_starts", "tau", "gradient_steps", "train_freq"),
    *("target_update_interval", "exploration_fraction", "exploration_initial_eps", "exploration_final_eps"),
    *("reward_scale", "use_rms_prop", "rms_prop_eps"),
)
_SCHEDULES = ("learning_rate", "ent_coef", "clip_range")
_SHAPE = ("net_arch", "activation_fn")


def algo_of(model: Any) -> str | None:
    return next((name for name, kind in settings.ALGORITHMS.items() if type(model) is kind), None)


def options_of(model: Any, algo: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The hyper-parameters as JSON: those `given` to `train_baseline`, and the rest read off the model."""
    known = [name for name in (*_NUMBERS, *_SCHEDULES) if name in settings.option_names(algo)]
    options = {name: given.get(name, getattr(model, name, None)) for name in known}
    for name, value in options.items():
        if callable(value):
            options[name] = [float(value(1.0)), float(value(0.0))]
        elif hasattr(value, "frequency"):
            options[name] = [value.frequency, value.unit.value]
        elif isinstance(value, np.generic):
            options[name] = value.item()
    options |= {"net_arch": model.policy.net_arch, "activation_fn": model.policy.activation_fn.__name__}
    return {name: value for name, value in options.items() if value is not None}


def is_stock(policy: Any) -> bool:
    return (
        type(policy) in _STOCK_POLICIES
        and policy.features_extractor_class is FlattenExtractor
        and policy.activation_fn in settings.ACTIVATIONS.values()
    )


def obstacle(model: Any, form: str) -> str | None:
    """What keeps a model out of an agent file, if anything."""
    policy = model.policy
    if algo_of(model) is None:
        return f"is a {type(model).__name__}"
    if not is_stock(policy) or form == "dict":
        return "has a policy, a features extractor or an activation of its own"
    if model.get_vec_normalize_env() is not None and model.get_vec_normalize_env().norm_obs:
        return "normalises its observations"
    return None


class Contents(NamedTuple):
    settings: dict[str, Any]
    state: dict[str, Any]
    tensors: dict[str, Any]

    def tensor(self, name: str, dtype: Any, *shape: int | None) -> Any:
        return checked_array(self.tensors, name, dtype, *shape)


def pack(model: Any, form: str, given: Mapping[str, Any]) -> Contents:
    if problem := obstacle(model, form):
        raise InputTypeError(
            f"Agent files hold the stock MlpPolicy of the four baselines, and this model {problem}. "
            "Save agents.tabulate(game, agent), which plays the same, or use agent.model.save."
        )
    algo, optimiser = str(algo_of(model)), model.policy.optimizer
    tensors = {f"policy/{name}": weights for name, weights in model.policy.state_dict().items()}
    for place, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimizer/{place}/{n}": value for n, value in moments.items() if torch.is_tensor(value)}
    return Contents(
        {"algo": algo, "input": form, "options": options_of(model, algo, given)},
        {"timesteps": int(model.num_timesteps), "optimizer": type(optimiser).__name__},
        {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()},
    )


def unpack(game: Game, contents: Contents) -> tuple[Any, dict[str, Any]]:
    """The model, and its checked options."""
    algo, saved = contents.settings["algo"], contents.settings["options"]
    if strange := saved.keys() - {*_NUMBERS, *_SCHEDULES, *_SHAPE}:
        raise ValueError(f"it has the option {min(strange)!r}")
    options = settings.checked(algo, saved | {"device": "cpu"})
    shape = options["net_arch"]
    for widths in shape.values() if isinstance(shape, dict) else [shape]:
        if sum(a * b for a, b in pairwise(widths)) > sum(t.size for t in contents.tensors.values()):
            raise ValueError("its network is larger than its weights")
    inputs = observation_space(game, flat=True)
    if contents.settings["input"] == "tensor":
        inputs = gymnasium.spaces.Box(*game.observation_range, (game.observation_size,), np.float32)
    # Room for experience is made when training goes on, so a model that only plays pays for none.
    lean = {"buffer_size" if algo == "dqn" else "n_steps": options.get("batch_size", 2)}
    model = settings.make_model(algo, inputs, game.num_actions, options | lean | {"n_envs": 1}, 0)
    vars(model).update({name: options[name] for name in (*lean, "n_envs") if name in options})
    drop_experience(model)
    model.num_timesteps = check_int("timesteps", contents.state["timesteps"], 0)
    model.policy.load_state_dict(
        {
            name: torch.from_numpy(contents.tensor(f"policy/{name}", np.float32, *weights.shape))
            for name, weights in model.policy.state_dict().items()
        }
    )
    if contents.state["optimizer"] == type(model.policy.optimizer).__name__:
        _restore_optimiser(model.policy.optimizer, contents)
    return model, options


def _restore_optimiser(optimiser: Any, contents: Contents) -> None:
    parameters = optimiser.param_groups[0]["params"]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for name in contents.tensors:
        if name.startswith("optimizer/"):
            _, place, moment = name.split("/")
            shape = () if moment == "step" else parameters[int(place)].shape
            state.setdefault(int(place), {})[moment] = torch.from_numpy(
                contents.tensor(name, np.float32, *shape)
            )
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def drop_experience(model: Any) -> None:
    setattr(model, "replay_buffer" if hasattr(model, "replay_buffer") else "rollout_buffer", None)


def make_room(model: Any) -> None:
    """Give a loaded or copied model its buffer back."""
    if getattr(model, "replay_buffer", None) is None and getattr(model, "rollout_buffer", None) is None:
        policy = model.policy
        model._setup_model()
        model.policy = policy
        if hasattr(model, "_create_aliases"):
            model._create_aliases()
