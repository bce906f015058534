"""Checks that a game's states, less their memories, play as the whole states do."""

from __future__ import annotations

import numpy as np

from regret_envs.engines.playout import batch_rows
from regret_envs.engines.sequence_form.declarations import Declarations
from regret_envs.engines.sequence_form.factored.worlds import false_declaration
from regret_envs.engines.sequence_form.size import children
from regret_envs.engines.walk import Edges, Nodes, chance_moves, every_move, walk
from regret_envs.game import ONCE_ACTIONS, Game
from regret_envs.state import TERMINAL
from regret_envs.util.arrays import DynamicArray
from regret_envs.util.jit import Array
from regret_envs.util.keys import KeyIndex, mix_array, observation_keys

#: How many random episodes are checked before a build, if states are rows and if they are objects.
_EPISODES, _OBJECT_EPISODES = 100_000, 2_000


def check_states(game: Game, states: Array, taken: Array) -> Array:
    """Check every move from some states that are not terminal, and return their worlds.

    `taken` has the bits of the actions that the seat to move has taken.
    """
    worlds, players = _worlds(game, states), game.player(states)

    def refuse(wrong: Array, cause: str, rows: Array | None = None) -> None:
        if len(places := wrong.nonzero()[0]):
            state = states[places[0] if rows is None else rows[places[0]]]
            raise false_declaration(game, f"{cause}, in the state {game.render(state)!r}")

    refuse(game.player(worlds) != players, "it changes whose turn it is")
    masks, once = game.legal_mask(worlds) != 0, np.arange(min(game.num_actions, ONCE_ACTIONS))
    masks[:, once] &= (taken[:, None] >> once & bool(game.each_action_once)) == 0
    refuse(masks != (game.legal_mask(states) != 0), "it changes which actions are legal")
    if len(rows := np.flatnonzero(players < 0)):
        refuse(game.chance_probs(worlds[rows]) != game.chance_probs(states[rows]), "it changes chance", rows)
    rows, actions = children(game, states)
    whole, bare = states[rows], worlds[rows]
    refuse(game.apply(whole, actions) != game.apply(bare, actions), "it changes what a move pays", rows)
    refuse(game.player(whole) != game.player(bare), "it changes who moves next", rows)
    going = game.player(whole) != TERMINAL
    unlike = _worlds(game, whole[going]) != _worlds(game, bare[going])
    refuse(unlike, "what it erases changes what a move leads to", rows[going])
    return worlds


def check_episodes(game: Game, most: int | None = _EPISODES) -> None:
    """Check each move of some episodes, and that the worlds tell apart just the sets that the seats do.

    The episodes are random, or all that there are if `most` is None.
    """
    rng, objects = np.random.default_rng(0), game.initial_batch(1).dtype == object
    names, keys, pairs = KeyIndex(), KeyIndex(), KeyIndex()
    key_of, declarations = DynamicArray(np.uint64), Declarations(game, blocks=False)

    def checked_moves(_: Game, nodes: Nodes) -> Edges:
        """A label has, for each seat, a hash of its last sequence, and the bits of the actions it took."""
        declarations.check_returns(nodes.returns[nodes.players == TERMINAL])
        declarations.check_chance(nodes, chance_moves(game, nodes))
        rows = np.flatnonzero(nodes.players != TERMINAL)
        labels = np.zeros((len(nodes.states), 2, 2), np.uint64) if nodes.edges is None else nodes.edges.labels
        assert labels is not None
        states, players, labels = nodes.states[rows], nodes.players[rows], labels[rows]
        if not len(rows):
            return every_move(game, nodes)
        taken = labels[np.arange(len(rows)), players, 1].view(np.int64) * (players >= 0)
        worlds = check_states(game, states, taken)
        if len(own := np.flatnonzero(players >= 0)):
            seats = players[own]
            key, view = (_keys(game, batch[own], seats) for batch in (states, worlds))
            name = mix_array(labels[own, seats, 0] + view)
            slots = names.add(name)
            key_of.grow_to(len(names))
            key_of.array[slots] = np.where(key_of.array[slots] == 0, key, key_of.array[slots])
            if len(wrong := own[key_of.array[slots] != key]):
                text = game.information_state(states[wrong[0]], int(players[wrong[0]]))
                raise false_declaration(game, f"it erases some of what a seat has just learnt, at {text!r}")
            keys.add(key)
            pairs.add(mix_array(name) + key)
            if len(pairs) > len(keys):
                raise shows_too_much(game)
            labels[own, seats, 0] = name
        # No seat is `TERMINAL`, so with a generator every move is drawn.
        places, actions = children(game, states, None if most is None else rng, TERMINAL)
        labels, own = labels[places], np.flatnonzero(players[places] >= 0)
        seats, moves = players[places[own]], actions[own].astype(np.uint64)
        labels[own, seats, 0] = mix_array(labels[own, seats, 0] + moves)
        labels[own, seats, 1] |= (moves < ONCE_ACTIONS).astype(np.uint64) << moves % ONCE_ACTIONS
        return Edges(rows[places], actions, np.ones(len(places)), labels)

    if most is None:
        for _ in walk(game, moves=checked_moves):
            pass
        return
    episodes, width = min(most, _OBJECT_EPISODES) if objects else most, max(16, batch_rows(game) // 4)
    for _ in range(max(1, episodes // width)):
        for _ in walk(game, game.initial_batch(min(width, episodes)), moves=checked_moves):
            pass


def shows_too_much(game: Game) -> ValueError:
    """The error for worlds that split an information set."""
    return false_declaration(game, "what is left shows a seat more than it knows, or a seat forgets its past")


def _keys(game: Game, states: Array, seats: Array) -> Array:
    return observation_keys(game.observe(states, seats), game.legal_mask(states))


def _worlds(game: Game, states: Array) -> Array:
    worlds = game.without_memory(states)
    assert worlds is not None
    try:
        hash(tuple(worlds) if worlds.dtype == object else ())
    except TypeError as error:
        raise false_declaration(game, f"forget must give a state to hash ({error})") from error
    return worlds
