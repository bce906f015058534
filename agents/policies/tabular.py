"""A policy as a table, which plays fast and which people can read."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from agents.core.agent import Agent
from agents.core.storage import Contents
from regret_envs.engines.sequence_form import Tree, get_tree
from regret_envs.errors import InputError, check_int
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, check_seated, require_fixed, uniform
from regret_envs.util.files import PathLike, spreadsheet_text, write_atomically
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, observation_keys

_PRINTED_SETS = 2000


def tabulate(game: GameLike, agent: Policy, *, max_nodes: int | None = None) -> TabularAgent:
    """Any fixed policy as a table, by asking it once about every information set."""
    game = load_game(game)
    check_seated(game, agent)
    require_fixed(agent, "tabulate")
    tree = get_tree(game, max_nodes)
    seat = getattr(agent, "seat", None)
    strategy = tree.strategy_of(agent, range(game.num_players) if seat is None else [seat])
    return table_of(tree, strategy, seat)


def table_of(tree: Tree, strategy: Array, seat: int | None = None) -> TabularAgent:
    infosets = slice(None) if seat is None else tree.infosets_of(seat)
    keys, table = tree.keys[infosets], tree.to_table(strategy)[infosets]
    if tree.imperfect_recall_at is not None:
        keys, firsts = np.unique(keys, return_index=True)
        table = table[firsts]
    return TabularAgent(tree.game, KeyIndex(keys), table, seat)


class TabularAgent(Agent):
    """A row of probabilities for each information set. `tabulate` makes one; print it to read it."""

    _kind = "table"
    game: Game

    def __init__(self, game: Game, index: KeyIndex, table: Array, seat: int | None = None) -> None:
        self.game, self.seat = game, seat
        self._index, self._table = index, table

    def batch_probs(self, tensors: Array, masks: Array) -> Array:
        slots = self._index.find(observation_keys(tensors, masks))
        known = slots >= 0
        if np.count_nonzero(known) == len(known):
            return self._table.take(slots, axis=0)
        # A forced move needs no row, and `gym_env` offers one where a game ends before the learner's turn.
        if (masks[~known].sum(axis=1) > 1).any():
            own = f"{self.game}" if self.seat is None else f"seat {self.seat} of {self.game}"
            raise InputError(
                f"This agent knows every information set of {own}, and this observation is none of them. "
                "Is it from another game or seat, or changed by a wrapper?"
            )
        probs = uniform(masks)
        probs[known] = self._table[slots[known]]
        return probs

    def rows(self) -> Iterator[tuple[int, str, dict[str, float]]]:
        """For each information set: its seat, its text, and each legal action's probability by name."""
        for seat, text, moves in self._entries():
            names = [name for _, name, _ in moves]
            yield seat, text, {n if names.count(n) == 1 else f"{n} ({a})": prob for a, n, prob in moves}

    def to_csv(self, path: PathLike) -> None:
        """Write one line for each legal action of each information set."""
        out = io.StringIO()
        writer = csv.writer(out)
        writer.writerow(["seat", "information_state", "action", "action_name", "probability"])
        for seat, text, moves in self._entries():
            writer.writerows(
                [seat, spreadsheet_text(text), a, spreadsheet_text(name), p] for a, name, p in moves
            )
        write_atomically(path, out.getvalue().encode())

    def _entries(self) -> Iterator[tuple[int, str, list[tuple[int, str, float]]]]:
        game, tree = self.game, get_tree(self.game)
        firsts = np.unique(tree.keys, return_index=True)[1]
        for infoset in firsts[np.lexsort((tree.discovery[firsts], game.player(tree.states)[firsts]))]:
            batch = tree.states[infoset : infoset + 1]
            seats, masks = game.player(batch), game.legal_mask(batch)
            if self.seat in (None, seats[0]):
                probs = self.batch_probs(game.observe(batch, seats), masks)[0].tolist()
                moves = [(a, game.action_name(batch[0], a), probs[a]) for a in masks[0].nonzero()[0].tolist()]
                yield int(seats[0]), game.information_state(batch[0], int(seats[0])), moves

    def __str__(self) -> str:
        lines, shown = [], None
        for seat, text, probs in itertools.islice(self.rows(), _PRINTED_SETS):
            if seat != shown:
                lines.append(f"player_{seat}")
                shown = seat
            played = [f"{name} {round(100 * p, 1):g}%" for name, p in probs.items() if p >= 0.0005]
            lines.append(f"  {text}: {', '.join(played) or 'every action under 0.05%'}")
        if len(self._index) > _PRINTED_SETS:
            lines.append(
                f"... and {len(self._index) - _PRINTED_SETS:,} more sets, which rows() and to_csv() give"
            )
        return "\n".join(lines)

    def _pack(self) -> Contents:
        return Contents({"seat": self.seat}, {}, {"keys": self._index.keys, "probs": self._table})

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        index = KeyIndex(contents.tensor("keys", np.uint64, None))
        seat = contents.settings["seat"]
        seat = None if seat is None else check_int("seat", seat, 0, game.num_players - 1)
        return cls(game, index, contents.tensor("probs", np.float64, len(index), game.num_actions), seat)


class BestResponse(TabularAgent):
    """The pure strategy that gets one seat the most against the others. `value` is how much."""

    _kind = "best_response"
    value: float

    def _pack(self) -> Contents:
        return super()._pack()._replace(state={"value": self.value})

    @classmethod
    def _unpack(cls, game: Any, contents: Contents) -> Self:
        agent = super()._unpack(game, contents)
        agent.value = float(contents.state["value"])
        return agent
