"""The one interface through which every agent is played and measured."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from agents.core import observations, storage
from regret_envs.engines.playout import sample
from regret_envs.errors import InputError, InputTypeError, check_int
from regret_envs.game import Game
from regret_envs.policy import checked_probs
from regret_envs.util.files import PathLike
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from regret_envs.engines.sequence_form import Tree


class Agent:
    """A policy. A subclass defines `batch_probs`, and gets the rest.

    One that learns during play sets `adaptive`, and defines `observe` and `reset` too.
    """

    #: The only game that it can play, or None if it fits any.
    game: Game | None = None
    #: The only seat that it can play, or None if it knows them all.
    seat: int | None = None
    #: Whether it learns during play.
    adaptive: bool = False

    #: Its name in agent files: a key of `storage.KINDS`.
    _kind: ClassVar[str | None] = None

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        """Probabilities [n, actions] for float32 tensors [n, size] and int8 masks [n, actions].

        Every row has a legal action. This must change nothing.
        """
        raise InputTypeError(f"{type(self).__name__} must define batch_probs(tensors, masks).")

    def action_probs(self, observation: Any) -> Array:
        """Each action's probability, for one observation or a batch, as a dict or flat.

        It is zero on illegal actions, and so all zero for a seat that is not to move.
        """
        tensors, masks, single = observations.split(observation, self.game)
        moving = masks.any(axis=1)
        if 0 < np.count_nonzero(moving) == len(masks):
            probs = self.batch_probs(tensors, masks)
        else:
            probs = np.zeros(masks.shape)
            if moving.any():
                probs[moving] = self.batch_probs(tensors[moving], masks[moving])
        return np.asarray(probs)[0] if single else probs

    def act(self, observation: Any, rng: np.random.Generator | int | None = None) -> Any:
        """A legal action drawn from `action_probs`: an int, or an array for a batch.

        Without a generator or a seed, the draw is not repeatable.
        """
        probs, single = self._distribution(observation, None)
        if not (rng is None or isinstance(rng, np.random.Generator)):
            rng = check_int("rng, if it is not a numpy Generator,", rng, 0)
        actions = sample(probs, np.random.default_rng(rng).random(len(probs)))
        return int(actions[0]) if single else actions.astype(np.int64)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """`act` with Stable-Baselines3's signature. `deterministic` ruins a mixed strategy."""
        probs, single = self._distribution(observation, action_masks)
        actions = (
            probs.argmax(axis=1)
            if deterministic
            else sample(probs, np.random.default_rng().random(len(probs)))
        )
        return actions.astype(np.int64).reshape(() if single else -1), state

    def observe(self, observation: Any, reward: float, done: bool) -> None:
        """Told to an adaptive agent before each of its moves and at the end, with the reward since."""

    def reset(self) -> None:
        """Forget all that was learned during play."""

    def freeze(self) -> Agent:
        """A fixed copy of the policy as it is now."""
        frozen = copy.deepcopy(self)
        frozen.adaptive = False
        return frozen

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, which `load_agent` opens. A failed save leaves the old file whole."""
        if "_kind" not in vars(type(self)) or self._kind is None:
            raise InputTypeError(
                f"A {type(self).__name__} is code, and agent files hold none. "
                "Save agents.tabulate(game, agent), which plays the same."
            )
        storage.write(path, self._kind, self.game, self._pack())

    def _pack(self) -> storage.Contents:
        """All that `_unpack` needs to make the same agent."""
        return storage.Contents({}, {}, {})

    @classmethod
    def _unpack(cls, game: Any, contents: storage.Contents) -> Self:
        raise NotImplementedError

    def _strategy_on(self, tree: Tree) -> Array | None:
        """A shortcut for exact tools: the whole strategy, if the agent holds it in the tree's order."""
        return None

    def _distribution(self, observation: Any, action_masks: Any) -> tuple[Array, bool]:
        tensors, masks, single = observations.split(observation, self.game, action_masks)
        if np.count_nonzero(masks.any(axis=1)) < len(masks):
            raise InputError(
                "No action is legal in this observation: the game is over, or another seat is to move."
            )
        answer = self.action_probs({"observation": tensors, "action_mask": masks})
        return checked_probs(self, answer, masks), single

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{f' for {self.game}' if self.game else ''}>"
