"""Trains a baseline against a fixed opponent, or against itself.

The learner sits in one seat of each episode and the opponent is part of the environment, so each of its
moves is credited with its own later rewards. Its seat is drawn for each episode, so one network learns all.
"""

from __future__ import annotations

import math
import sys
import warnings
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from agents.core.interrupts import deferred_interrupt
from agents.policies.simple import RandomAgent
from agents.sb3 import packing, settings
from agents.sb3.agent import SB3Agent
from agents.sb3.callback import Coach, PracticeEnv
from regret_envs.engines.sequence_form import get_tree
from regret_envs.envs.batched_games import BatchedGames
from regret_envs.envs.opponent_pool import Opponent, check_illegal, make_pool
from regret_envs.envs.spaces import observation_space
from regret_envs.errors import InputError, InputTypeError, check_choice, check_int
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.util.files import PathLike, check_writable

SELF_PLAY = ("self", "pool")


def train_baseline(
    game: GameLike,
    algo: str,
    timesteps: int,
    *,
    opponent: Opponent | str = "self",
    seat: int | None = None,
    seed: int = 0,
    illegal: str = "lowest",
    callback: Any = None,
    progress: bool = False,
    record: bool = False,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> SB3Agent:
    """Train "maskable_ppo", "ppo", "a2c" or "dqn" with defaults that are tuned for these games.

    `opponent` is "self" (the latest policy), "pool" (that and its snapshots), or what `gym_env` takes.
    `callback` is Stable-Baselines3's. `record` fills the agent's `curve`. `checkpoint` is a file, saved every
    minute and at the end, on Ctrl-C too. Other keywords are the algorithm's own, or `n_envs`, `net_arch`,
    `activation_fn` or `reward_scale`. `learning_rate`, `ent_coef` and `clip_range` may be (start, end).
    """
    agent = untrained(game, algo, opponent=opponent, seat=seat, seed=seed, illegal=illegal, **options)
    return agent.learn(timesteps, callback=callback, progress=progress, record=record, checkpoint=checkpoint)


def untrained(
    game: GameLike,
    algo: str,
    *,
    opponent: Any = "self",
    seat: int | None = None,
    seed: int = 0,
    illegal: str = "lowest",
    **options: Any,
) -> SB3Agent:
    game, seed = load_game(game), check_int("seed", seed, 0)
    check_choice("algo", algo, settings.ALGORITHMS)
    if not game.has_features:
        warnings.warn(f"{game} gives only a hash to observe, so a network cannot generalise.", stacklevel=3)
    # Values of about 1 suit a fresh network, whatever the game's stakes.
    stake = max(map(abs, game.payoff_range))
    scale = {"reward_scale": 1 / stake if 0 < stake < math.inf else 1.0}
    self_play = isinstance(opponent, str) and opponent in SELF_PLAY
    options = settings.checked(algo, settings.defaults(algo, self_play, game.num_actions) | scale | options)
    inputs = observation_space(game, flat=True)
    model = settings.make_model(algo, inputs, game.num_actions, options, settings.library_seed(seed, 0))
    agent = SB3Agent(model, game, seat=seat)
    agent._seed, agent._options, agent._illegal = seed, options, check_illegal(game, illegal)
    agent._opponent = RandomAgent() if opponent is None else opponent
    make_pool(game, _first_rival(agent, agent._opponent), agent.seat, fixed_for="Training a baseline")
    return agent


def go_on(
    agent: SB3Agent,
    timesteps: int,
    *,
    opponent: Any = None,
    seed: int | None = None,
    illegal: str | None = None,
    callback: Any = None,
    progress: bool = False,
    record: bool = False,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> None:
    timesteps = check_int("timesteps", timesteps, 0)
    seed = agent._seed if seed is None else check_int("seed", seed, 0)
    opponent, illegal = agent._opponent if opponent is None else opponent, illegal or agent._illegal
    rival, callbacks = _first_rival(agent, opponent), _callbacks(callback)
    if agent._form != "flat" or agent.model.get_vec_normalize_env() is not None:
        raise InputError("This model reads its own kind of observation. Train it with agent.model.learn.")
    if checkpoint is not None:
        check_writable(checkpoint)
        agent._pack()
    tree = get_tree(agent.game, recall_for="Exploitability") if record else None
    if record and agent.seat is not None:
        raise InputError("An agent for one seat has no exploitability to record. Leave out seat, or record.")
    games = BatchedGames(agent.game, options.get("n_envs", agent.model.n_envs), rival, agent.seat, illegal)
    if options:
        _change_options(agent, options)
    agent._opponent, agent._seed, agent._illegal = opponent, seed, illegal
    model, stream = agent.model, settings.library_seed(seed, agent.timesteps + 1)
    with (
        deferred_interrupt() as interrupted,
        settings.private_globals(stream),
        tqdm(total=timesteps, unit="step", file=sys.stderr, leave=False, disable=not progress) as bar,
    ):
        packing.make_room(model)
        model.set_env(PracticeEnv(games, agent))
        model.env.seed(stream)
        model.action_space.seed(stream)
        if not (model.verbose or model.tensorboard_log or model._custom_logger):
            # Or the library would leave an empty folder of logs behind.
            model.set_logger(Logger(None, []))
        coach = Coach(agent, games, timesteps, tree, checkpoint, interrupted, bar)
        # DQN counts its interval in episodes, of which there are thousands a second.
        interval = {"log_interval": 2000} if hasattr(model, "replay_buffer") else {}
        model.learn(timesteps, [coach, *callbacks], reset_num_timesteps=False, **interval)
        if checkpoint is not None:
            agent.save(checkpoint)


def _first_rival(agent: SB3Agent, opponent: Any) -> Any:
    if opponent is None:
        raise InputError("This agent does not know whom it trained against. Give opponent= (--opponent).")
    if not isinstance(opponent, str):
        return opponent
    if check_choice("opponent", opponent, (*SELF_PLAY, "random")) == "random":
        return RandomAgent()
    if agent.seat is not None:
        raise InputError(
            "Self-play needs an agent that learns every seat. Leave out seat, or give an opponent."
        )
    return agent


def _callbacks(given: Any) -> list[BaseCallback]:
    listed = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(
        isinstance(one, BaseCallback) or (callable(one) and not isinstance(one, type)) for one in listed
    ):
        raise InputTypeError(f"callback must be a Stable-Baselines3 callback, or a list of them: {given!r}.")
    return [one if isinstance(one, BaseCallback) else ConvertCallback(one) for one in listed]


def _change_options(agent: SB3Agent, changes: dict[str, Any]) -> None:
    """Move the weights, the optimiser's state and the step count to a model with other hyper-parameters."""
    old, algo = agent.model, packing.algo_of(agent.model)
    if algo is None:
        raise InputError(f"Set the hyper-parameters of a {type(old).__name__} on agent.model itself.")
    if fixed := changes.keys() & {"net_arch", "activation_fn", "policy", "policy_kwargs"}:
        raise InputError(
            f"A trained network keeps its shape, so {min(fixed)} cannot change. Train a new one."
        )
    kept = packing.options_of(old, algo, {}) | {
        "activation_fn": old.policy.activation_fn,
        "device": old.device,
    }
    options = settings.checked(algo, kept | agent._options | changes)
    model = settings.make_model(algo, old.observation_space, agent.game.num_actions, options, 0)
    model.policy, model.num_timesteps = old.policy.to(model.device), old.num_timesteps
    if hasattr(model, "_create_aliases"):
        model._create_aliases()
    agent.model, agent._options = model, options
