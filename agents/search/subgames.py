"""What the resolver asks of a game: where its subgames are, and how one is solved and scored.

A *range* has, for each hand of a seat, the chance that the seat makes its moves so far with that hand.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from agents.cfr.gadget import Gadget
from agents.core.rules import RULES
from agents.search.lifting import LiftedAgent
from agents.search.memory import Memory
from regret_envs.game import Game
from regret_envs.policy import Policy
from regret_envs.util.jit import Array

#: The regret rule of every subgame.
RULE = RULES["dcfr+"]


class Settings(NamedTuple):
    """The checked options of a `ResolvingAgent`."""

    from_round: int | None  #: counted from 1
    after_moves: int | None
    off_tree: bool
    safe: bool
    iterations: int
    max_bytes: int


class CannotResolveError(Exception):
    """A subgame that the blueprint has to play. The message says why."""


class Subgame(ABC):
    """The tree below a public state. Its vectors run over *views*: what a seat can tell apart there."""

    #: What it takes in memory, with the blueprint's strategy. Another strategy takes no more.
    nbytes: int

    @cached_property
    def blueprint(self) -> Any:
        """The blueprint's strategy for both seats, in the engine's own form."""
        return self.ask_blueprint()

    @abstractmethod
    def ask_blueprint(self) -> Any:
        """Work out `blueprint`."""

    @abstractmethod
    def by_view(self, seat: int, per_hand: Array) -> Array:
        """A number for each of a seat's hands, as one for each of its views."""

    @abstractmethod
    def shares(self, seat: int) -> Array:
        """What the value of each of a seat's views counts for."""

    @abstractmethod
    def values(self, seat: int, strategy: Any, reach: Array, *, best: bool) -> Array:
        """A seat's counterfactual values against the other's range, by the strategy or at its best."""

    @abstractmethod
    def solve(self, reach: Array, gadget: Gadget, iterations: int) -> Any:
        """CFR's average strategy, where one seat has this range and the gadget chooses its opponent's."""

    @abstractmethod
    def weights(self, strategy: Any, tensors: Array, masks: Array) -> Array:
        """Numbers in proportion to a strategy's probabilities, or zeros where its seat never arrives."""


class Solution(NamedTuple):
    """A subgame, and the strategy that one seat plays in it."""

    subgame: Subgame
    strategy: Any
    #: That seat's range where the subgame begins.
    start: Array


class Standing(NamedTuple):
    """What one seat carries forward from each public state to the next."""

    #: Each seat's range: its own as it really plays, and its opponent's by the blueprint.
    ranges: Sequence[Array]
    #: What it plays by, or None for the blueprint.
    solution: Solution | None = None

    @property
    def nbytes(self) -> int:
        solved = 2 * self.solution.subgame.nbytes if self.solution else 0
        return solved + sum(one.nbytes for one in self.ranges)


class Place(NamedTuple):
    """A public state on the way to an observation."""

    key: Hashable
    #: Whether a subgame begins here if play is in none.
    begins: bool = True
    #: Whether one begins here if play is in another, which lacks the last move.
    nests: bool = False
    #: Whatever the game's `Subgames` wants to see again.
    data: Any = None


class Located(NamedTuple):
    """Some observations of a batch that share their mover, and their way to any subgame."""

    rows: Array
    seat: int
    #: Each public state on the way, as far as the last at which a subgame may begin.
    places: Sequence[Place]
    #: The actions that a subgame has, for each row.
    masks: Array


class Subgames(ABC):
    """The public states of one game, and the subgames that begin at them."""

    #: Whether subgames lack some of the opponent's moves, so that its best responses are only estimates.
    uses_estimates = False
    #: The ranges before anyone has moved.
    first_ranges: Sequence[Array] = ()

    def __init__(self, game: Game, blueprint: Policy, settings: Settings) -> None:
        self.game, self.blueprint, self.settings = game, blueprint, settings
        self.memory = Memory(settings.max_bytes)
        #: The blueprint, if it was lifted from a game that lacks some of this one's actions.
        self.lifted = blueprint if isinstance(blueprint, LiftedAgent) and blueprint.translator else None

    @classmethod
    def rounds(cls, game: Any) -> range | None:
        """The game's rounds, counted from 1, if they are known without walking it."""
        return None

    @abstractmethod
    def locate(self, tensors: Array, masks: Array) -> Iterator[Located]:
        """Sort some observations by the subgames that may hold them."""

    @abstractmethod
    def ranges_at(self, place: Place, seat: int, before: Standing) -> Sequence[Array]:
        """The ranges at a place, from a seat's standing at the place before."""

    @abstractmethod
    def subgame(self, place: Place) -> Subgame:
        """The subgame that begins at a place. It raises `CannotResolveError` if there can be none."""

    @abstractmethod
    def describe(self, place: Place, seat: int) -> str:
        """Where a place is, in words."""

    def alternatives(self, place: Place, seat: int, reach: Array, above: Solution | None) -> Array | None:
        """If the opponent has just made an unknown move, what each hand could have had by a known one.

        `reach` is the seat's range where the solution above begins, or here if there is none.
        """
        return None
