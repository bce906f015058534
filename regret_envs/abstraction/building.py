"""Puts an abstraction together, from a user's options or from what a file holds."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from regret_envs.abstraction.actions import ChosenActions, with_sizes
from regret_envs.abstraction.answers import BadAnswerError, Function
from regret_envs.abstraction.buckets import CardGame, LabelledGame
from regret_envs.abstraction.cards import CardBuckets, card_buckets_for
from regret_envs.abstraction.wrapper import GameWrapper
from regret_envs.engines.walk import Nodes, walk
from regret_envs.game import Game
from regret_envs.history import ROOT, Node, blame

#: A user's functions are asked about the whole game at once, and then dropped, if it is within these.
MOST_NODES, MOST_ANSWERS = 5_000_000, 200_000


def assemble(
    real: Game,
    sizes: tuple[Any, Any] | None = None,
    actions: Function | None = None,
    buckets: CardBuckets | Function | None = None,
    spec: str | None = None,
) -> Game:
    """The abstraction with these parts, of which there must be one. `sizes` are those of bets and raises."""
    layers = _layers(real, sizes, ChosenActions(real, actions) if actions else None, buckets)
    asked = [layer for layer in layers if isinstance(layer, ChosenActions | LabelledGame)]
    if asked and _ask_everywhere(layers[-1], asked):
        for layer in asked:
            layer.finish()
    return _name(real, layers, sizes, spec)


def abstraction_of(game: Game) -> dict[str, Any] | None:
    """All that makes an abstraction from its real game, as data. None if it still needs a user's function."""
    parts = {"sizes": vars(game)["abstract_sizes"], "spec": game.spec}
    if isinstance(game, GameWrapper) and not game.is_data:
        return None
    return parts | _tables(game)


def restore_abstraction(real: Game, state: Mapping[str, Any]) -> Game:
    """The game of which `abstraction_of` gave this state."""
    chosen = ChosenActions(real, None) if "actions" in state else None
    if chosen:
        chosen.load_state_dict(state["actions"])
    cards = card_buckets_for(real) if "cards" in state else None
    if cards:
        cards.load(state["cards"])
    layers = _layers(real, state["sizes"], chosen, cards)
    if "labels" in state:
        layers.append(labelled := LabelledGame(layers[-1] if layers else real, None))
        labelled.load_state_dict(state["labels"])
    return _name(real, layers, state["sizes"], state["spec"])


def _layers(
    real: Game, sizes: Any, chosen: ChosenActions | None, buckets: CardBuckets | Function | None
) -> list[Game]:
    """The game with fewer actions, and then that with buckets, as far as there are any."""
    layers: list[Game] = [with_sizes(real, *sizes)] if sizes is not None else [chosen] if chosen else []
    inner = layers[-1] if layers else real
    if isinstance(buckets, CardBuckets):
        return [*layers, CardGame(inner, buckets)]
    return layers if buckets is None else [*layers, LabelledGame(inner, buckets)]


def _tables(game: Game) -> dict[str, Any]:
    if isinstance(game, CardGame):
        return _tables(game.inner) | {"cards": game.buckets.tables}
    if isinstance(game, LabelledGame):
        return _tables(game.inner) | {"labels": game.state_dict()}
    return {"actions": game.state_dict()} if isinstance(game, ChosenActions) else {}


def _name(real: Game, layers: list[Game], sizes: Any, spec: str | None) -> Game:
    for layer in layers:
        digest = hashlib.sha256()
        _feed(digest, [sizes, _tables(layer)])
        layer.real_game, layer.spec = real, spec if layer is layers[-1] else None
        layer.fingerprint = f"abstract-v0({real.fingerprint},{digest.hexdigest()})"
        vars(layer)["abstract_sizes"] = sizes
        if isinstance(layer, GameWrapper):
            layer.is_data &= getattr(layer.inner, "is_data", True)
    return layers[-1]


def _feed(digest: Any, data: Any) -> None:
    if isinstance(data, Mapping):
        data = list(data.items())
    if isinstance(data, list | tuple):
        for item in itertools.chain([len(data)], data):
            _feed(digest, item)
    else:
        digest.update(data.tobytes() if isinstance(data, np.ndarray) else f"{data!r},".encode())


def _ask_everywhere(game: Game, asked: list[ChosenActions | LabelledGame]) -> bool:
    """Put every information set to the user's functions. False if the game proves too large for that."""
    visited = 0
    for nodes in walk(game):
        nodes.data, visited = (nodes.parent_data, nodes), visited + len(nodes.states)
        moving = np.flatnonzero(nodes.players >= 0)
        try:
            for layer in asked if len(moving) else ():
                if isinstance(layer, ChosenActions):
                    layer.legal_mask(nodes.states[moving])
                else:
                    layer.observe(nodes.states[moving], nodes.players[moving])
        except BadAnswerError as error:
            with blame(_history(nodes, moving[error.row])):
                raise
        if visited > MOST_NODES or max(len(layer.answers.index) for layer in asked) > MOST_ANSWERS:
            return False
    return True


def _history(nodes: Nodes, row: int) -> Node:
    moves = []
    while nodes.edges is not None:
        action, row, nodes = nodes.edges.actions[row], nodes.edges.rows[row], nodes.data[0][1]
        moves.append((int(nodes.players[row]), int(action)))
    node = ROOT
    for mover, action in reversed(moves):
        node = Node(node, mover, action, node.depth + 1)
    return node
