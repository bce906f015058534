"""The three hold'em games, and what tools for poker may ask of them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regret_envs.errors import InputError, check_bool, check_int
from regret_envs.game import built_in
from regret_envs.games.base import KernelGame, Kernels
from regret_envs.holdem import kernels, observation, options, picture
from regret_envs.holdem.cards import Deck
from regret_envs.holdem.layout import (
    ANY,
    BET,
    BOARD,
    BOARD_SIZE,
    BOARD_SIZES,
    CALL,
    FOLD,
    FOLDED,
    FRACTIONS,
    HIGHEST,
    HOLE,
    LIMIT,
    PLAYER,
    POT,
    RAISE,
    ROUND,
    ROUND_NAMES,
    SEAT_COLUMNS,
    SEATS,
    SPENT,
    Rules,
)
from regret_envs.holdem.ranges import range_text, stored_weights
from regret_envs.holdem.rules import replay
from regret_envs.state import CHANCE, TERMINAL
from regret_envs.util.jit import Array

#: With `bets="any"` each chip is an action, so stacks are smaller.
MAX_CHIPS_FOR_ANY = 100_000

#: A longer spec is shortened in messages, and one longer than `load_game` reads is not offered at all.
_SHOWN_SPEC, _LONGEST_SPEC = 120, 10_000

_NO_LOG = np.zeros((0, 4), np.int32)

Sizes = Sequence[float] | Mapping[str, Sequence[float]]


class Move(NamedTuple):
    """One decision of a hand."""

    round: int
    seat: int
    action: int
    bet: int  #: the seat's bet in the round afterwards
    name: str


class HoldemGame(KernelGame):
    """What the hold'em games share. `layout` names the columns of a state."""

    kernels = Kernels(kernels.legal, kernels.chance, kernels.apply, observation.observe)
    payoff_sum = 0.0
    render_modes = ("ansi", "human", "rgb_array")
    rules: Rules
    #: The most memory that the tables of an exact solve may take.
    max_bytes: int = 8 << 30

    def _set_up(
        self,
        written: dict[str, Any],
        deck: Deck,
        spot: options.Spot | None,
        blinds: tuple[int, int],
        ante: int,
        rules: Rules,
    ) -> None:
        """Finish a game whose betting `rules` are known. `written` are its checked options."""
        seats, cards = rules.players, 2 * rules.players + BOARD_SIZES[rules.last_round]
        self.deck, self.spot, self.rules, self.num_players = deck, spot, rules, seats
        self._plain_rules = tuple(rules)
        #: The unit of results in big blinds.
        self.big_blind = blinds[1]
        self._name(written, spot)
        _keep_freed_batches()
        if cards > deck.size:
            raise InputError(
                f"{self} deals {cards} cards to {seats} seats and the board, but its deck has {deck.size}. "
                "Add ranks or suits, or take away seats or rounds."
            )
        self.num_chance_outcomes = deck.size
        self.observation_size = self.check_size(sum(observation.parts(rules).values()))
        stacks = np.minimum(rules.stacks, rules.scale)
        most_won = max(np.minimum(stacks, own).sum() - own for own in stacks)
        half_pot = rules.dead_pot / 2
        self.payoff_range = (-float(np.sort(stacks)[-2]) - half_pot, float(most_won) + half_pot)
        raises = min(
            rules.slots * (rules.last_round - rules.first_round + 1), rules.scale // blinds[1] + seats
        )
        self.start = np.zeros(SEATS + SEAT_COLUMNS * seats + 2 * raises, np.int32)
        self.start[PLAYER], self.start[ROUND] = CHANCE, rules.first_round
        self.start[BOARD : BOARD + 5] = self.holes(self.start)[:] = -1
        if spot is None:
            antes = np.minimum(rules.stacks, ante)
            bets = np.minimum(rules.stacks - antes, [*blinds, *[0] * (seats - 2)])
            self.bets(self.start)[:], self.spent(self.start)[:] = bets, antes + bets
            self.start[POT], self.start[HIGHEST] = (antes + bets).sum(), bets.max()
        else:
            self.start[BOARD : BOARD + len(spot.board)] = spot.board
            self.start[BOARD_SIZE], self.start[POT] = len(spot.board), spot.pot

    @classmethod
    def from_definition(cls, **options: Any) -> HoldemGame:
        """The game that an agent file holds. Its ranges are data, and can name no other file."""
        if options.get("ranges"):
            options["ranges"] = [stored_weights(text) for text in options["ranges"]]
        return cls(**options)

    def _name(self, written: dict[str, Any], spot: options.Spot | None) -> None:
        if spot is not None:
            free = np.all(~np.isin(self.deck.hands, spot.board), axis=1)
            texts = tuple(range_text(weights, self.deck, free) for weights in spot.ranges)
            written |= {"board": self.deck.text(spot.board), "pot": spot.pot}
            written |= {"ranges": None if texts == ("any", "any") else texts}
        #: The options in full, which an agent file stores, since ranges may be too long for a spec.
        self.definition = written
        self.identify(written)
        self._shown = self.spec or self.name
        if written.get("ranges"):
            ranges = repr(written["ranges"]).replace(" ", "")
            digest = hashlib.sha256(re.sub(r":1\.0(?=[,'])", "", ranges).encode()).hexdigest()
            self.fingerprint = self.fingerprint.replace(ranges, digest)
            if len(self._shown) > _SHOWN_SPEC:
                self._shown = self._shown.replace(ranges, f"<{digest[:8]}>")
            if len(self.spec or "") > _LONGEST_SPEC:
                self.spec = None

    def __str__(self) -> str:
        return self._shown if self.real_game is None else self.spec or f"an abstraction of {self.real_game}"

    def _observation_parts(self) -> dict[str, int]:
        return observation.parts(self.rules)

    def _kernel_rules(self) -> tuple[Any, ...]:
        return self._plain_rules

    def deal_rounds(self, states: Array, draws: Array) -> tuple[Array, Array] | None:
        """Make all the chance moves of each state's round at once, in place, from one uniform draw each.

        Returns the cards, padded with -1, and the rewards. In a spot it does nothing, and returns None.
        """
        if self.spot is not None:
            return None
        cards = np.empty((len(states), 2 * self.num_players), np.int32)
        rewards = np.zeros((len(states), self.num_players))
        kernels.deal_rounds(states, draws, self._plain_rules, cards, rewards)
        return cards, rewards

    def _seat_columns(self, states: Array) -> Array:
        seats = states[..., SEATS : SEATS + SEAT_COLUMNS * self.num_players]
        return seats.reshape(*states.shape[:-1], self.num_players, SEAT_COLUMNS)

    def holes(self, states: Array) -> Array:
        """A view [..., seats, 2] of the hole cards of a state or a batch, with -1 for none.

        Writing to it changes the states. The betting does not depend on the cards, so that is safe.
        """
        return self._seat_columns(states)[..., HOLE : HOLE + 2]

    def boards(self, states: Array) -> Array:
        """A view [..., 5] of the board, with -1 for cards that are not dealt."""
        return states[..., BOARD : BOARD + 5]

    def bets(self, states: Array) -> Array:
        """A view [..., seats] of the bets in this round."""
        return self._seat_columns(states)[..., BET]

    def spent(self, states: Array) -> Array:
        """A view [..., seats] of the chips put in so far. A spot's first pot is not among them."""
        return self._seat_columns(states)[..., SPENT]

    def raise_amounts(self, states: Array, actions: Array) -> Array:
        """int64[n]: what each legal int32 action of 2 or more raises to, in its state."""
        amounts = np.empty(len(states), np.int64)
        kernels.raise_amounts(states, actions, self.rules, amounts)
        return amounts

    def states_from(self, tensors: Array) -> Array:
        """For float32 tensors of seats that are to move, states that look the same to those seats.

        The others' hole cards are -1, and suits have the names that they have in the tensor.
        """
        states = np.empty((len(tensors), len(self.start)), np.int32)
        observation.restore(tensors, self.start, self.rules, self.start.copy(), _NO_LOG, states)
        return states

    def history(self, state: Array) -> list[Move]:
        """Every decision so far, in one element of a batch."""
        log = np.zeros((replay(state, self.rules, self.start.copy(), _NO_LOG), 4), np.int32)
        replay(state, self.rules, self.start.copy(), log)
        moves: list[Move] = []
        bets, left = self.bets(self.start).tolist(), (self.rules.stacks - self.spent(self.start)).tolist()
        for round_, seat, action, bet in log.tolist():
            if round_ != (moves[-1].round if moves else self.rules.first_round):
                bets = [0] * self.num_players
            left[seat] -= bet - bets[seat]
            name = self._move_name(action, bet, max(bets), bets[seat], all_in=not left[seat])
            moves.append(Move(round_, seat, action, bet, name))
            bets[seat] = bet
        return moves

    def _move_name(self, action: int, amount: int, highest: int, own: int, *, all_in: bool) -> str:
        if action in (FOLD, CALL):
            return "fold" if action == FOLD else "call" if highest > own else "check"
        verb = "raise" if highest else "bet"
        return verb if self.rules.betting == LIMIT else "all-in" if all_in else f"{verb} {amount}"

    def action_name(self, state: Any, action: int) -> str:
        seat = state[PLAYER]
        amount = (
            int(self.raise_amounts(state[None], np.array([action], np.int32))[0]) if action >= RAISE else 0
        )
        own = int(self.bets(state)[seat])
        all_in = amount - own == self.rules.stacks[seat] - self.spent(state)[seat]
        return self._move_name(action, amount, int(state[HIGHEST]), own, all_in=all_in)

    def chance_outcome_name(self, state: Any, outcome: int) -> str:
        return self.deck.names[outcome]

    def line(self, state: Array) -> str:
        """The betting so far as text, with a slash between rounds."""
        rounds: list[list[str]] = [[] for _ in range(self.rules.first_round, state[ROUND] + 1)]
        for move in self.history(state):
            rounds[move.round - self.rules.first_round].append(move.name)
        text = " / ".join(", ".join(names) for names in rounds)
        return text.rstrip(" /") if state[PLAYER] == TERMINAL else text.strip()

    def information_state(self, state: Any, seat: int) -> str:
        tensor, size = self.observe(state[None], np.array([seat], np.int32))[0], self.deck.size
        hole, *board = (
            self.deck.text(np.flatnonzero(tensor[part * size : (part + 1) * size])[::-1].tolist())
            for part in range(self.rules.last_round + 1)
        )
        cards = (hole or "no cards") + (f" on {''.join(board)}" if any(board) else "")
        text = f"{cards}, after {line}" if (line := self.line(state)) else cards
        return f"{text} (dealing)" if state[PLAYER] == CHANCE else text

    def render(self, state: Any) -> str:
        return self.render_for(state, None)

    def render_for(self, state: Any, viewer: int | None) -> str:
        """The table with the real suits, as one seat sees it, or with every hand if `viewer` is None."""
        board, player = self.deck.text(self.boards(state).tolist()), state[PLAYER]
        lines = [f"{ROUND_NAMES[state[ROUND]]}{f' {board}' if board else ''}, pot {state[POT]}"]
        for seat, (hole, bet, spent) in enumerate(
            zip(self.holes(state).tolist(), self.bets(state), self.spent(state), strict=True)
        ):
            cards = self.deck.text(sorted(hole, reverse=True)) or "no cards"
            facts = [cards if viewer in (None, seat) else "????"]
            if self.rules.betting != LIMIT:
                facts.append(f"stack {self.rules.stacks[seat] - spent}")
            facts += [f"bet {bet}"] * bool(bet and player != TERMINAL)
            facts += ["folded"] * (int(state[FOLDED]) >> seat & 1) + ["to move"] * bool(seat == player)
            lines.append(f"player_{seat}: {', '.join(facts)}")
        return "\n".join(filter(None, [*lines, self.line(state)]))

    def draw(self, state: Any) -> Array:
        def names(cards: Array) -> list[str]:
            return [self.deck.names[card] for card in cards if card >= 0]

        left = self.rules.stacks - self.spent(state)
        seats = [
            picture.SeatPicture(
                cards=names(np.sort(self.holes(state)[seat])[::-1]),
                label=f"player_{seat}" + f": {left[seat]:,}" * (self.rules.betting != LIMIT),
                bet=0 if state[PLAYER] == TERMINAL else int(self.bets(state)[seat]),
                folded=bool(state[FOLDED] >> seat & 1),
                to_move=seat == state[PLAYER],
            )
            for seat in range(self.num_players)
        ]
        caption = f"{ROUND_NAMES[state[ROUND]]}, pot {state[POT]:,}"
        return picture.table(seats, names(self.boards(state)), caption)


def _keep_freed_batches() -> None:
    """Free one large block, never touched, which makes glibc keep that much memory between batches.

    Otherwise it hands each batch of these wide tensors back to the system, and the page faults cost more
    than the rules do.
    """
    np.empty(16 << 20, np.uint8)


def _rules(
    players: int, deck: Deck, rounds: int, spot: options.Spot | None, big_blind: int, **betting: Any
) -> Rules:
    first = 0 if spot is None else BOARD_SIZES.index(len(spot.board))
    betting.setdefault("all_in", 0)
    betting.setdefault("sizes", np.zeros((4, 2, 0)))
    return Rules(
        players=players,
        suits=deck.suits,
        first_round=first,
        last_round=rounds - 1,
        big_blind=big_blind,
        dead_pot=0 if spot is None else spot.pot,
        card_bits=deck.bits,
        deal=options.deal_weights(spot, deck),
        **betting,
    )


@built_in
class Holdem(HoldemGame):
    """No-limit Texas hold'em.

    Args:
        players: From 2 to 9. Seat 0 posts the small blind, and seat 1 the big blind.
        stack: Each seat's chips: one number, or one for each seat. In a spot, what each has left.
        blinds: The small and the big blind. The big blind is also the least bet.
        ante: What every seat pays before the blinds.
        bets: The sizes of a round's first bet, as fractions of the pot, or a dict of them by round. With
            "any", action n raises to n chips.
        raise_sizes: The sizes once someone has bet, which the blinds count as. By default, the same.
        all_in: Whether going all-in is always one of the sizes.
        max_raises: The most bets and raises in a round.
        rounds: How many of preflop, flop, turn and river are played.
        ranks: The deck has this many of the lowest ranks.
        suits: And this many suits.
        board: Start a heads-up spot at this board, such as "Ks8d5c". Seat 0 then acts first.
        pot: The spot's pot.
        ranges: The two seats' ranges in the spot, such as "QQ+, AKs", or their files. By default, every hand.
    """

    name = "holdem"

    def __init__(
        self,
        players: int = 2,
        stack: int | Sequence[int] = 200,
        blinds: Sequence[int] = (1, 2),
        ante: int = 0,
        bets: Sizes | str = (0.5, 1),
        raise_sizes: Sizes | None = None,
        all_in: bool = True,
        max_raises: int | None = None,
        rounds: int = 4,
        ranks: int = 13,
        suits: int = 4,
        board: str | None = None,
        pot: int | None = None,
        ranges: Sequence[Any] | None = None,
    ) -> None:
        players, rounds = check_int("players", players, 2, 9), check_int("rounds", rounds, 1, 4)
        deck, checked_blinds, all_in = (
            Deck(ranks, suits),
            options.check_blinds(blinds),
            check_bool("all_in", all_in),
        )
        any_amount = isinstance(bets, str) and bets.strip().lower() == "any"
        stacks = options.check_stacks(stack, players, MAX_CHIPS_FOR_ANY if any_amount else options.MAX_CHIPS)
        ante = check_int("ante", ante, 0, options.MAX_CHIPS)
        max_raises = None if max_raises is None else check_int("max_raises", max_raises, 0, options.MAX_CHIPS)
        spot = options.check_spot(board, pot, ranges, deck, players, rounds)
        if spot is not None and ante:
            raise InputError("A spot starts with its pot, and has no ante. Remove ante.")
        played = range(0 if spot is None else BOARD_SIZES.index(len(spot.board)), rounds)
        written: dict[str, Any] = {"bets": "any", "raise_sizes": None}
        if any_amount:
            if raise_sizes is not None or not all_in:
                raise InputError("bets='any' offers every legal amount. Remove raise_sizes and all_in.")
            table, least = np.zeros((4, 2, 0)), 0.0
            self.action_names = ("fold", "call", *(f"raise {n}" for n in range(2, max(*stacks, 2) + 1)))
        else:
            opening = options.check_sizes("bets", bets, played)
            raising = (
                opening
                if raise_sizes is None
                else options.check_sizes("raise_sizes", raise_sizes, played, opening)
            )
            sizes = sorted(
                {size for by_round in (opening, raising) for some in by_round.values() for size in some}
            )
            table, least = np.zeros((4, 2, len(sizes))), min(sizes, default=None)  # type: ignore[assignment]
            for round_ in played:
                for facing, by_round in enumerate((opening, raising)):
                    table[round_, facing] = [size * (size in by_round[ROUND_NAMES[round_]]) for size in sizes]
            self.action_names = ("fold", "call", *(f"raise {size} pot" for size in sizes), "all-in")
            written = {
                "bets": _shortest(opening),
                "raise_sizes": None if raising == opening else _shortest(raising),
            }
        slots = options.most_raises(stacks, checked_blinds[1], least, 0 if spot is None else spot.pot)
        slots = slots if max_raises is None else min(slots, max_raises)
        rules = _rules(
            players,
            deck,
            rounds,
            spot,
            checked_blinds[1],
            betting=ANY if any_amount else FRACTIONS,
            all_in=int(all_in),
            slots=slots,
            scale=max(stacks),
            stacks=np.array(stacks, np.int64),
            most_raises=np.full(4, slots, np.int64),
            sizes=table,
        )
        stack = stacks[0] if len(set(stacks)) == 1 else tuple(stacks)
        written = {"players": players, "stack": stack, "blinds": checked_blinds, "ante": ante} | written
        written |= {"all_in": all_in, "max_raises": max_raises, "rounds": rounds}
        self._set_up(
            written | {"ranks": deck.ranks, "suits": deck.suits}, deck, spot, checked_blinds, ante, rules
        )


def _shortest(by_round: dict[str, tuple[float, ...]]) -> Any:
    """One tuple, if all rounds have the same sizes."""
    return next(iter(by_round.values())) if len(set(by_round.values())) == 1 else by_round


@built_in
class LimitHoldem(HoldemGame):
    """Limit Texas hold'em.

    A bet is one big blind in the first two rounds, and two later. There are at most three raises before the
    flop, and four bets and raises in each later round.

    Args:
        players: From 2 to 9. Seat 0 posts the small blind, and seat 1 the big blind.
        blinds: The small and the big blind.
        rounds: How many of preflop, flop, turn and river are played.
        ranks: The deck has this many of the lowest ranks.
        suits: And this many suits.
        board: Start a heads-up spot at this board, such as "Ks8d5c". Seat 0 then acts first.
        pot: The spot's pot.
        ranges: The two seats' ranges in the spot, such as "QQ+, AKs", or their files. By default, every hand.
    """

    name = "limit_holdem"
    action_names = ("fold", "call", "raise")

    def __init__(
        self,
        players: int = 2,
        blinds: Sequence[int] = (50, 100),
        rounds: int = 4,
        ranks: int = 13,
        suits: int = 4,
        board: str | None = None,
        pot: int | None = None,
        ranges: Sequence[Any] | None = None,
    ) -> None:
        players, rounds = check_int("players", players, 2, 9), check_int("rounds", rounds, 1, 4)
        deck, checked_blinds = Deck(ranks, suits), options.check_blinds(blinds)
        spot = options.check_spot(board, pot, ranges, deck, players, rounds)
        written = {"players": players, "blinds": checked_blinds, "rounds": rounds}
        self._set_up_limit(written, deck, spot, players, checked_blinds, rounds)

    def _set_up_limit(
        self,
        written: dict[str, Any],
        deck: Deck,
        spot: options.Spot | None,
        players: int,
        blinds: tuple[int, int],
        rounds: int,
    ) -> None:
        first = 0 if spot is None else BOARD_SIZES.index(len(spot.board))
        scale = blinds[1] * sum((4, 4, 8, 8)[first:rounds])
        # No one is ever all-in, since each seat has a chip more than it can put in.
        rules = _rules(
            players,
            deck,
            rounds,
            spot,
            blinds[1],
            betting=LIMIT,
            slots=4,
            scale=scale,
            stacks=np.full(players, scale + 1, np.int64),
            most_raises=np.array([3, 4, 4, 4], np.int64),
        )
        self._set_up(written | {"ranks": deck.ranks, "suits": deck.suits}, deck, spot, blinds, 0, rules)


@built_in
class FlopHoldem(LimitHoldem):
    """Flop hold'em (Brown et al. 2019): heads-up limit hold'em that ends after the flop.

    Args:
        ranks: The deck has this many of the lowest ranks.
        suits: And this many suits.
    """

    name = "flop_holdem"

    def __init__(self, ranks: int = 13, suits: int = 4) -> None:
        self._set_up_limit({}, Deck(ranks, suits), None, 2, (50, 100), 2)
