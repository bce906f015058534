"""Someone else's PettingZoo environment as a game. It offers only reset and step, so it cannot branch."""

from __future__ import annotations

import contextlib
import copy
import functools
import hashlib
import math
import random
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo.utils.conversions import parallel_to_aec

from regret_envs.errors import InputError, InputTypeError, UnsupportedGameError, check_real, suggest
from regret_envs.game import CHANCE, TERMINAL, Game
from regret_envs.loading.adapters.episode import MASK, Episode
from regret_envs.util.digest import NotDataError, digest
from regret_envs.util.jit import Array

PREFIX = "pettingzoo:"


def is_environment(candidate: object) -> bool:
    """Whether something is a PettingZoo environment, AEC or parallel."""
    return isinstance(candidate, pettingzoo.AECEnv | pettingzoo.ParallelEnv)


def maker(spec: str) -> Callable[..., Any]:
    """What makes an environment of PettingZoo's registry, named as "classic/rps-v2" or "rps_v2"."""
    wanted = re.sub(r"_v(?=\d+$)", "-v", spec.removeprefix(PREFIX))
    ids = {str(env_id): "parallel" for env_id in pettingzoo.parallel_registry}
    ids |= {str(env_id): "aec" for env_id in pettingzoo.aec_registry}
    found = [env_id for env_id in ids if wanted in (env_id, env_id.partition("/")[2])]
    if len(found) != 1:
        raise InputError(f"PettingZoo has no one environment {wanted!r}. {suggest(wanted, found or ids)}")
    return functools.partial(_make, ids[found[0]], found[0])


def _make(kind: str, env_id: str, /, **options: Any) -> Any:
    try:
        return pettingzoo.make(kind, env_id, **options)
    except Exception as error:
        raise InputError(f"PettingZoo cannot make {env_id}: {error.__cause__ or error}") from error


def copier(environment: Any) -> Callable[[], Any]:
    """Makes copies of an environment as it is now, so that the user's own is never touched."""
    try:
        return functools.partial(copy.deepcopy, copy.deepcopy(environment))
    except Exception as error:
        raise UnsupportedGameError(
            f"Each episode needs its own environment, and {environment} cannot be copied ({error}). "
            "Pass a function that makes one."
        ) from error


class _Seat(NamedTuple):
    agent: Any
    actions: Any  #: its Discrete space
    space: Any  #: of its observation, without the mask


class ForeignGame(Game):
    """A state is a live episode. A seat's tensor is the seat and its flattened observation."""

    branchable = False
    perfect_recall = None
    num_chance_outcomes = 256

    def __init__(
        self,
        make: Callable[[], Any],
        payoff_range: tuple[float, float] | None = None,
        payoff_sum: float | None = None,
    ) -> None:
        self._make, self._idle = make, list[Any]()
        self.payoff_range = (-math.inf, math.inf) if payoff_range is None else _checked_range(payoff_range)
        self.payoff_sum = None if payoff_sum is None else check_real("payoff_sum", payoff_sum)
        environment = self._borrow()
        self.name = str(
            getattr(environment, "metadata", {}).get("name") or type(environment.unwrapped).__name__
        )
        if not getattr(environment, "possible_agents", None):
            raise UnsupportedGameError(f"{self} has no possible_agents, so its seats are unknown.")
        self._seats = [self._seat(environment, agent) for agent in environment.possible_agents]
        self._seat_of = {seat.agent: number for number, seat in enumerate(self._seats)}
        self._idle.append(environment)
        self.num_players = len(self._seats)
        self.action_names = tuple(map(str, range(max(seat.actions.n for seat in self._seats))))
        boxes: list[Any] = [
            spaces.flatten_space(seat.space) for seat in self._seats if seat.space is not None
        ]
        self.observation_size = self.num_players + max((box.shape[0] for box in boxes), default=0)
        ends = [0.0, 1.0] + [float(end) for box in boxes for end in (box.low.min(), box.high.max())]
        self.observation_range = (min(ends), max(ends))
        # An environment that ignores its seed can be known only by its name and shape.
        played = self._playouts()
        known = (
            self.name,
            self.num_players,
            self.num_actions,
            self.observation_size,
            played == self._playouts() and played,
        )
        self.fingerprint = f"pettingzoo-v0:{hashlib.sha256(ascii(known).encode()).hexdigest()[:32]}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_idle": []}

    def _prove_identity(self) -> str | None:
        """An environment of PettingZoo's own is known by its id and options. Any other is opaque."""
        if not (getattr(self._make, "func", None) is _make and type(self) is ForeignGame):
            return None
        if type(self._borrow().unwrapped).__module__.partition(".")[0] != "pettingzoo":
            return None
        make: Any = self._make
        with contextlib.suppress(NotDataError):
            known = make.args, make.keywords, pettingzoo.__version__, self.payoff_range, self.payoff_sum
            return f"{self.fingerprint}#{digest(known)}"
        return None

    def initial_batch(self, size: int) -> Array:
        return np.fromiter((Episode(self) for _ in range(size)), object, size)

    def player(self, states: Array) -> Array:
        return np.array([episode.player for episode in states], np.int32)

    def legal_mask(self, states: Array) -> Array:
        masks = np.zeros((len(states), self.num_actions), np.int8)
        for mask, episode in zip(masks, states, strict=True):
            mask[: len(episode.mask)] = episode.mask
        return masks

    def chance_probs(self, states: Array) -> Array:
        return np.full((len(states), self.num_chance_outcomes), 1 / self.num_chance_outcomes)

    def apply(self, states: Array, actions: Array) -> Array:
        rewards = [episode.step(action) for episode, action in zip(states, actions.tolist(), strict=True)]
        return np.array(rewards, np.float64).reshape(len(states), self.num_players)

    def observe(self, states: Array, seats: Array) -> Array:
        tensors = np.zeros((len(states), self.observation_size), np.float32)
        for tensor, episode, seat in zip(tensors, states, seats.tolist(), strict=True):
            tensor[seat] = 1
            if (space := self._seats[seat].space) is not None and (seen := episode.view(seat)) is not None:
                flat: Any = spaces.flatten(space, seen)
                tensor[self.num_players : self.num_players + len(flat)] = flat
        return tensors

    def _observation_parts(self) -> dict[str, int]:
        return {"seat": self.num_players, "features": self.observation_size - self.num_players}

    def information_state(self, state: Any, seat: int) -> str:
        seen = state.view(seat)
        if isinstance(seen, Mapping):
            seen = {key: value for key, value in seen.items() if key != MASK}
            seen = seen.get("observation") if seen.keys() == {"observation"} else seen
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            text = "nothing" if seen is None else " ".join(str(seen).split())
        return (
            f"{text}, with the actions {np.flatnonzero(state.mask).tolist()}"
            if state.player == seat
            else text
        )

    def _borrow(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            made = self._make()
        if not is_environment(made):
            raise InputTypeError(f"Expected a PettingZoo environment, not {made!r}.")
        return parallel_to_aec(made) if isinstance(made, pettingzoo.ParallelEnv) else made

    def _seat(self, environment: Any, agent: Any) -> _Seat:
        actions, space = environment.action_space(agent), environment.observation_space(agent)
        if not isinstance(actions, spaces.Discrete):
            raise UnsupportedGameError(
                f"In {self}, {agent} has the action space {actions}. It must be Discrete."
            )
        if isinstance(space, spaces.Dict):
            parts = [(key, part) for key, part in space.items() if key != MASK]
            space = spaces.Dict(parts) if parts else None
        if space is not None and not space.is_np_flattenable:
            raise UnsupportedGameError(f"In {self}, {agent} observes {space}, which has no fixed size.")
        return _Seat(agent, actions, space)

    def _playouts(self) -> str:
        rng, total = random.Random(0), hashlib.sha256()
        for _ in range(4):
            batch = self.initial_batch(1)
            while (seats := self.player(batch))[0] != TERMINAL and len(batch[0].history) < 100:
                actions = np.flatnonzero(
                    (self.chance_probs if seats[0] == CHANCE else self.legal_mask)(batch)[0]
                )
                seen = self.observe(batch, seats.clip(0))
                rewards = self.apply(batch, actions[[int(rng.random() * len(actions))]])
                total.update(np.concatenate((seen[0], actions, rewards[0])).astype("<f4").tobytes())
        return total.hexdigest()


def _checked_range(ends: Any) -> tuple[float, float]:
    if not (isinstance(ends, list | tuple) and len(ends) == 2):
        raise InputError(f"payoff_range must be the least and the most that a seat can get, not {ends!r}.")
    low = check_real("The least payoff", ends[0])
    return low, check_real("The greatest payoff", ends[1], low)
