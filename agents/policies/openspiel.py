"""Policies carried to OpenSpiel and back, so that each library can score the other's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.policies.tabular import TabularAgent
from regret_envs.errors import InputError, InputTypeError
from regret_envs.loading.adapters.openspiel import pyspiel
from regret_envs.loading.adapters.twins import paired_infosets, twin_of
from regret_envs.loading.spec import GameLike, load_game
from regret_envs.policy import Policy, ask, checked_probs, seat_players
from regret_envs.util.keys import KeyIndex, observation_keys

_SAME = 1e-9


def to_openspiel(
    game: GameLike, players: Policy | Sequence[Policy], *, max_nodes: int | None = None
) -> tuple[Any, Any]:
    """Carry a policy to OpenSpiel, so that `pyspiel.exploitability(*to_openspiel(game, agent))` scores it.

    Args:
        game: The game, or anything that `load_game` takes.
        players: One fixed agent for every seat, or a list with one for each.
        max_nodes: The largest tree to walk. By default, the game's own limit.

    Returns:
        OpenSpiel's form of the game, and a `pyspiel.TabularPolicy` that plays as the agents do.

    Raises:
        RegretError: If OpenSpiel is not installed or lacks this game, or the tree is too large.
    """
    game = load_game(game)
    seated, twin = seat_players(game, players, fixed_for="to_openspiel"), twin_of(game)
    table: dict[str, list[tuple[int, float]]] = {}
    for theirs, ours in paired_infosets(game, twin, max_nodes):
        seats = game.player(ours)
        for seat in np.unique(seats).tolist():
            rows = np.flatnonzero(seats == seat)
            for row, probs in zip(
                rows, ask(game, seated[seat], ours[rows], fixed=True).tolist(), strict=True
            ):
                state = theirs[row]
                text, moves = state.information_state_string(), [(a, probs[a]) for a in state.legal_actions()]
                if table.setdefault(text, moves) != moves:
                    raise InputError(
                        f"The agent plays in two ways at {text!r}, which OpenSpiel's tables hold once."
                    )
    return twin.game, pyspiel().TabularPolicy(table)


def from_openspiel(game: GameLike, policy: Any, *, max_nodes: int | None = None) -> TabularAgent:
    """Carry an OpenSpiel policy to one of our games.

    Args:
        game: The game, or anything that `load_game` takes.
        policy: Any OpenSpiel policy for the same game, written in Python or C++.
        max_nodes: The largest tree to walk. By default, the game's own limit.

    Returns:
        A table that plays as the policy does.

    Raises:
        RegretError: If OpenSpiel lacks this game, or the policy is for another or plays one of our
            information sets in two ways.
    """
    game = load_game(game)
    if not callable(getattr(policy, "action_probabilities", None)):
        raise InputTypeError(
            f"Expected an OpenSpiel policy, such as solver.average_policy(), not {policy!r}."
        )
    keys, tables, texts = [], [], []
    for theirs, ours in paired_infosets(game, twin_of(game), max_nodes):
        masks, probs = game.legal_mask(ours), np.zeros((len(ours), game.num_actions))
        for row, state in zip(probs, theirs, strict=True):
            texts.append(state.information_state_string())
            try:
                for action, prob in policy.action_probabilities(state).items():
                    row[action] = prob
            except (LookupError, RuntimeError, ValueError) as error:
                raise InputError(
                    f"The policy has no answer at {texts[-1]!r}. Is it for {state.get_game()}?"
                ) from error
        tables.append(checked_probs(policy, probs, masks, game, ours))
        keys.append(observation_keys(game.observe(ours, game.player(ours)), masks))
    index, table = KeyIndex(), np.concatenate(tables)
    slots = index.add(np.concatenate(keys))
    firsts = np.unique(slots, return_index=True)[1]
    if (unlike := np.abs(table - table[firsts[slots]]).max(axis=1) > _SAME).any():
        other = int(unlike.argmax())
        raise InputError(
            f"The policy plays differently at {texts[firsts[slots[other]]]!r} and {texts[other]!r}, which "
            f"are one information set in {game}. Convert it for OpenSpiel's own game, whose spec starts with "
            "'openspiel:'."
        )
    return TabularAgent(game, index, table[firsts])
