"""The batch contract: the rules of a game, written once, over many states at a time."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self

from regret_envs.errors import UnsupportedGameError
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from regret_envs.engines.sequence_form import Tree
    from regret_envs.state import State

CHANCE: Final = -1
TERMINAL: Final = -2


class Game(ABC):
    """A game, as functions of a batch of states.

    A batch is a numpy array whose first axis runs over states: rows of int32, or immutable objects.
    Consumers may only index it and pass it back. The batch methods check nothing; `State` and the
    environments are the checked ways in. A game never changes once it is made.
    """

    name: str
    num_players: int
    action_names: tuple[str, ...]
    observation_size: int
    #: The least and the most that one seat can get in a whole episode.
    payoff_range: tuple[float, float]
    #: Equal for two games only if their rules and tensors are. Agents and results are tied to it.
    fingerprint: str

    #: Text that `load_game` takes back, if there is any.
    spec: str | None = None
    num_chance_outcomes: int = 0
    observation_range: tuple[float, float] = (0.0, 1.0)
    #: What the seats' returns add up to in every episode, or None if it varies.
    payoff_sum: float | None = None
    #: None where it is not known.
    perfect_recall: bool | None = True
    #: Whether play goes in rounds in which every seat moves, in seat order, unseen by the others.
    simultaneous: bool = False
    #: False if a state cannot be copied, so that a row may be selected at most once.
    branchable: bool = True
    #: False if the tensor is only a hash, from which a network cannot generalise.
    has_features: bool = True
    #: Nonzero if the game opens with one chance move for each seat in turn, which deals it one of this many
    #: private hands, and every later move is public. The tree compiler then works on dense blocks.
    num_hands: int = 0
    #: The largest tree that exact tools compile unless they are given `max_nodes`.
    max_nodes: int = 100_000_000
    render_modes: tuple[str, ...] = ("ansi", "human")

    _tree: Tree | None = None
    _alive: ClassVar[weakref.WeakValueDictionary[int, Game]] = weakref.WeakValueDictionary()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        game = super().__new__(cls)
        Game._alive[id(game)] = game
        return game

    @abstractmethod
    def initial_batch(self, size: int) -> Array:
        """`size` copies of the state before anything has happened."""

    @abstractmethod
    def player(self, states: Array) -> Array:
        """A new int32[n]: the seat to move, `CHANCE` or `TERMINAL`."""

    @abstractmethod
    def legal_mask(self, states: Array) -> Array:
        """int8[n, num_actions] for the seat to move; all zero where no seat is."""

    @abstractmethod
    def chance_probs(self, states: Array) -> Array:
        """float64[n, num_chance_outcomes], for states at which chance moves."""

    @abstractmethod
    def apply(self, states: Array, actions: Array) -> Array:
        """Advance each state in place by its int32 action. Returns the rewards, float64[n, num_players]."""

    @abstractmethod
    def observe(self, states: Array, seats: Array) -> Array:
        """float32[n, observation_size]: each int32 seat, all that it has seen and done, and no more."""

    @abstractmethod
    def information_state(self, state: Any, seat: int) -> str:
        """What `observe` holds for one element of a batch, as text for people."""

    def action_name(self, state: Any, action: int) -> str:
        """What an action is called where a seat is to move in one element of a batch."""
        return self.action_names[action]

    def render(self, state: Any) -> str:
        """One element of a batch as an onlooker sees it, private information included."""
        seats = range(self.num_players)
        return "\n".join(f"player_{seat}: {self.information_state(state, seat)}" for seat in seats)

    def draw(self, state: Any) -> Array:
        """One element of a batch as uint8[height, width, 3], if `render_modes` has "rgb_array"."""
        raise UnsupportedGameError(f"{self} has no picture. Render it as 'ansi'.")

    @property
    def num_actions(self) -> int:
        return len(self.action_names)

    @property
    def zero_sum(self) -> bool:
        return self.payoff_sum == 0

    def initial_state(self) -> State:
        from regret_envs.state import State

        return State(self, self.initial_batch(1))

    def __str__(self) -> str:
        return self.spec or self.name

    def __repr__(self) -> str:
        return f"<Game {self}>"

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Game) and self.fingerprint == other.fingerprint)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_tree"}


def action_counts_for(flat_size: int) -> set[int]:
    """The numbers of actions of the loaded games whose flat observation has this size."""
    # A game may have been refused half made, and asking a Python game that is not in use would walk it.
    games = [game for game in list(Game._alive.values()) if vars(game).keys() & {"observation_size", "start"}]
    sizes = [(getattr(game, "observation_size", 0), len(getattr(game, "action_names", ()))) for game in games]
    return {actions for size, actions in sizes if size and actions and size + actions == flat_size}


def caveats(game: Game) -> list[str]:
    """What a reader of results on this game must know."""
    notes = []
    if game.payoff_sum is None or game.num_players != 2:
        notes.append(
            "Regret minimisation carries no Nash guarantee here: the game is not two-player constant-sum."
        )
    if game.perfect_recall is None:
        notes.append("This game's recall is unverified.")
    return notes


def require_branching(game: Game, job: str) -> None:
    if not game.branchable:
        raise UnsupportedGameError(
            f"{job} needs to try several moves from one state, and {game} offers only reset and step. "
            "Sampled matches, the RL baselines and MCCFRAgent(sampling='outcome') work on it."
        )
