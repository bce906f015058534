"""Agent files: one safetensors file, with no pickle. `docs/files.md` gives the format."""

from __future__ import annotations

import json
import os
import pkgutil
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt
import safetensors
import safetensors.numpy

from regret_envs.errors import FileError, InputError, MissingFileError, RegretError
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_built_in, load_game
from regret_envs.util.files import PathLike, write_atomically
from regret_envs.util.jit import Array

if TYPE_CHECKING:
    from agents.core.agent import Agent

FORMAT = 1

# One key, since safetensors writes several in random order.
_KEY = "regret_envs"

#: The only classes that a file can name.
KINDS = {
    "random": "agents.policies.simple:RandomAgent",
    "fixed": "agents.policies.simple:FixedAgent",
    "regret_matching": "agents.matrix.agent:RegretMatchingAgent",
    "mixes": "agents.matrix.rounds:MixAgent",
    "cycle": "agents.matrix.opponents:CycleAgent",
    "beat_last": "agents.matrix.opponents:BeatLastAgent",
    "fictitious_play": "agents.matrix.opponents:FictitiousPlayAgent",
    "table": "agents.policies.tabular:TabularAgent",
    "best_response": "agents.policies.tabular:BestResponse",
    "cfr": "agents.cfr.agent:CFRAgent",
    "mccfr": "agents.sampling.mccfr:MCCFRAgent",
    "deep_cfr": "agents.deep_cfr.agent:DeepCFRAgent",
    "retre": "agents.retre.agent:RETREAgent",
    "network": "agents.neural.agent:NetworkAgent",
    "sb3": "agents.sb3.agent:SB3Agent",
}


class Contents(NamedTuple):
    settings: dict[str, Any]  #: how the agent was made, as JSON
    state: dict[str, Any]  #: what it has learned, as JSON
    tensors: dict[str, Array]  #: and as arrays

    def tensor(self, name: str, dtype: npt.DTypeLike, *shape: int | None) -> Array:
        """A writable copy of an array, checked, since kernels trust what they get. None is any length."""
        array = self.tensors[name]
        sizes = zip(shape, array.shape, strict=False)
        if (
            array.dtype != dtype
            or array.ndim != len(shape)
            or any(want not in (None, got) for want, got in sizes)
        ):
            raise ValueError(f"{name} has type {array.dtype} and shape {array.shape}")
        return array.copy()


def _checksum(header: dict[str, Any], tensors: dict[str, Array]) -> int:
    total = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, total)
    return total


def write(path: PathLike, kind: str, game: Game | None, contents: Contents) -> None:
    # safetensors silently garbles an array that is not contiguous.
    tensors = {name: np.asarray(array, order="C") for name, array in contents.tensors.items()}
    header = {
        "format": FORMAT,
        "kind": kind,
        "game": game and {"name": game.name, "spec": game.spec, "fingerprint": game.fingerprint},
        "settings": contents.settings,
        "state": contents.state,
    }
    header = json.loads(json.dumps(header))
    header["checksum"] = _checksum(header, tensors)
    write_atomically(path, safetensors.numpy.save(tensors, {_KEY: json.dumps(header, sort_keys=True)}))


def _read(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    if not Path(path).is_file():
        raise MissingFileError(f"There is no agent file at {os.fspath(path)}. Check the path.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
            names = [] if text is None else file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error}") from error
    except (safetensors.SafetensorError, TypeError) as error:
        hint = " A Stable-Baselines3 zip opens with SB3Agent.from_zip." if str(path).endswith(".zip") else ""
        raise InputError(
            f"{path} is truncated, or is not an agent file ({error}). Use a file written by agent.save.{hint}"
        ) from error
    if text is None:
        raise InputError(f"{path} holds tensors, but no agent. Use a file written by agent.save.")
    return json.loads(text), tensors


def _game_of(path: PathLike, saved: dict[str, Any] | None, given: GameLike | None) -> Game | None:
    if given is not None:
        game = load_game(given)
    elif saved is None:
        return None
    else:
        try:
            game = load_built_in(saved["spec"] or "")
        except RegretError:
            raise InputError(
                f"{path} is for {saved['spec'] or saved['name']!r}, which is not a built-in game. "
                "Pass that game as game=... (--game)."
            ) from None
    if saved is not None and game.fingerprint != saved["fingerprint"]:
        own = saved["spec"] or saved["name"]
        # One file can be reached by many paths.
        same_source = Path(own).name == Path(str(game)).name
        problem = f"{own}, which has changed since" if same_source else f"{own}, not for {game}"
        raise InputError(
            f"{path} was made for {problem}. Give the game that it was made for, or train again."
        )
    return game


def load_agent(path: PathLike, game: GameLike | None = None) -> Any:
    """The agent in a file, ready to play or to go on learning. No code from the file is run.

    `game` is needed where the agent's game is not built in, and is checked against the file.
    """
    try:
        header, tensors = _read(path)
        if header["format"] > FORMAT or header["kind"] not in KINDS:
            raise InputError(
                f"{path} holds a {header['kind']!r} agent in format {header['format']}, from a newer "
                f"regret-envs than this one, which reads format {FORMAT}. Upgrade regret-envs."
            )
        if header.pop("checksum") != _checksum(header, tensors):
            raise ValueError("its checksum is wrong")
        kind: type[Agent] = pkgutil.resolve_name(KINDS[header["kind"]])
        contents = Contents(header["settings"], header["state"], tensors)
        return kind._unpack(_game_of(path, header["game"], game), contents)
    except RegretError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Use another copy, or train again.") from error
