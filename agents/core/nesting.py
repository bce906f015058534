"""One agent as part of another's state, so that a single file holds both."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agents.core import storage
from agents.core.agent import Agent, contents_of, restore, saved_class, saved_kind
from regret_envs.game import Game, has_fingerprint


def pack(agent: Any) -> dict[str, Any]:
    """All that the agent's own file would hold."""
    kind, contents = saved_kind(agent), contents_of(agent)
    described = {"kind": kind, "game": storage.describe_game(agent.game)}
    return described | contents._asdict() | {"counters": json.dumps(contents.counters)}


def unpack(packed: Mapping[str, Any], outer: Game) -> Agent:
    """The agent that was packed. `outer` is the game of the agent that holds it."""
    kind, saved = saved_class(packed["kind"], "The file"), packed["game"]
    known = saved and any(
        has_fingerprint(outer, one["fingerprint"]) for one in (saved, saved.get("real", saved))
    )
    game = storage.game_of("The agent inside the file", saved, outer if known else None)
    return restore(
        kind, game, storage.Contents(packed["options"], packed["state"], json.loads(packed["counters"]))
    )
