"""Agent files: one safetensors file, with no pickle. `docs/files.md` gives the format."""

from __future__ import annotations

import errno
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import safetensors
import safetensors.numpy

from agents.core import upgrades
from agents.core.encoding import decode, encode
from regret_envs.abstraction.building import abstraction_of, restore_abstraction
from regret_envs.errors import FileError, InputError, MissingFileError, RegretError
from regret_envs.game import Game, has_fingerprint, is_built_in, version_for
from regret_envs.loading.registry import BUILT_IN
from regret_envs.loading.spec import GameLike, load_built_in, load_game
from regret_envs.util.files import PathLike, check_writable, write_atomically
from regret_envs.util.jit import Array

FORMAT = 2

# One key, since safetensors writes several in random order.
_KEY = "regret_envs"

#: What `state_dict` returns.
StateDict: TypeAlias = Mapping[str, Any]


class Contents(NamedTuple):
    """All that a file holds of an agent."""

    options: dict[str, Any]  #: from `saved_options`
    state: StateDict  #: from `state_dict`
    counters: dict[str, Any]  #: a learner's iterations, nodes, seconds and curve


class AgentFile(NamedTuple):
    """A file that has been read, and whose checksum is right."""

    kind: str
    game: dict[str, Any] | None
    contents: Contents
    checksum: int


def checked_array(state: StateDict, name: str, dtype: npt.DTypeLike, *shape: int | None) -> Array:
    """A copy of an array of a state dict, checked, since kernels trust what they get. None is any length."""
    array = np.asarray(state[name])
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


def flatten(contents: Contents) -> tuple[dict[str, Any], dict[str, Array]]:
    """The JSON and the arrays that a file would hold. This refuses what a file cannot hold."""
    arrays: dict[str, Array] = {}
    fields = {name: encode(getattr(contents, name), name, arrays) for name in ("options", "state")}
    return fields | {"counters": contents.counters}, arrays


def describe_game(game: Game | None) -> dict[str, Any] | None:
    """What a file says of a game, from which `game_of` makes it again. An abstraction's part has arrays."""
    if game is None:
        return None
    described: dict[str, Any] = {"name": game.name, "spec": game.spec, "fingerprint": game.fingerprint}
    if game.real_game is not None:
        return described | {"real": describe_game(game.real_game), "abstraction": abstraction_of(game)}
    # A built-in game whose options are data of any length, such as ranges, is stored whole.
    if is_built_in(game) and (definition := getattr(game, "definition", None)):
        described["options"] = definition
    return described


def check_path(path: PathLike) -> None:
    """Refuse now a path that `write` would refuse later. An agent replaces only another agent."""
    check_writable(path, _KEY.encode())


def write(path: PathLike, kind: str, game: Game | None, contents: Contents) -> int:
    """Write an agent file, whole or not at all. Returns its checksum."""
    fields, tensors = flatten(contents)
    described = describe_game(game)
    if described and "abstraction" in described:
        described["abstraction"] = encode(described["abstraction"], "abstraction", tensors)
    header = json.loads(json.dumps({"format": FORMAT, "kind": kind, "game": described, **fields}))
    header["checksum"] = _checksum(header, tensors)

    def stream(draft: Path) -> None:
        try:
            safetensors.numpy.save_file(tensors, draft, {_KEY: json.dumps(header, sort_keys=True)})
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error

    write_atomically(path, stream, _KEY.encode())
    return int(header["checksum"])


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Turn the errors that unexpected contents cause into one that names the file."""
    try:
        yield
    except RegretError:
        raise
    except (AttributeError, IndexError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Use another copy, or train again.") from error


def read(path: PathLike) -> AgentFile:
    """The contents of a file of this or any earlier format."""
    with reporting_damage(path):
        header, tensors = _read_safetensors(path)
        if header["format"] > FORMAT:
            raise InputError(
                f"{path} holds a {header['kind']!r} agent in format {header['format']}, from a newer "
                f"regret-envs than this one, which reads format {FORMAT}. Upgrade regret-envs."
            )
        if (checksum := header.pop("checksum")) != _checksum(header, tensors):
            raise ValueError("its checksum is wrong")
        if header["format"] == 1:
            contents = Contents(*upgrades.from_format_1(header, tensors))
        else:
            options, state = (decode(header[name], tensors) for name in ("options", "state"))
            contents = Contents(options, state, header["counters"])
            if header["kind"] == "cfr":
                upgrades.from_format_2(options)
        if header["game"] and "abstraction" in header["game"]:
            header["game"]["abstraction"] = decode(header["game"]["abstraction"], tensors)
        return AgentFile(str(header["kind"]), header["game"], contents, checksum)


def read_header(path: PathLike) -> dict[str, Any]:
    """A file's JSON, which is quick to read however large the file is. Its checksum is not verified."""
    with reporting_damage(path):
        header = _read_safetensors(path, arrays=False)[0]
        return header | {"checksum": int(header["checksum"])}


def _read_safetensors(path: PathLike, *, arrays: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
    if not Path(path).is_file():
        raise MissingFileError(f"There is no agent file at {os.fspath(path)}. Check the path.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
            names = file.keys() if arrays and text else []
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


def _built_in_game(path: PathLike, saved: dict[str, Any]) -> Game:
    if "options" in saved and saved["name"] in BUILT_IN:
        game: Game = BUILT_IN[saved["name"]].load_stored()(**saved["options"])
        return game
    try:
        return load_built_in(saved["spec"] or "")
    except RegretError:
        raise InputError(
            f"{path} is for {saved['spec'] or saved['name']!r}, which is not a built-in game. "
            "Pass that game as game=... (--game)."
        ) from None


def game_of(path: PathLike, saved: dict[str, Any] | None, given: GameLike | None) -> Game | None:
    """The game of a file's agent: the given one, checked against the file, or else the built-in one."""
    game = None if given is None else load_game(given)
    if saved is not None and "real" in saved and (game is None or game.real_game is None):
        if saved["abstraction"] is None:
            raise InputError(
                f"{path} is for an abstraction that calls a function of yours, and files hold no code. Make "
                f"it again with regret_envs.abstract, and pass it as game=... (--game)."
            )
        real = game_of(path, saved["real"], game)
        assert real is not None
        game = restore_abstraction(real, saved["abstraction"])
    elif game is None and saved is not None:
        game = _built_in_game(path, saved)
    if game is None or saved is None:
        return game
    if not has_fingerprint(game := version_for(game, saved["fingerprint"]), saved["fingerprint"]):
        # A file's spec may have come to mean other rules since, and its options never do.
        own = str(_built_in_game(path, saved)) if "options" in saved else saved["spec"] or saved["name"]
        # One file can be reached by many paths.
        same_source = Path(own).name == Path(str(game)).name
        problem = f"{own}, which has changed since" if same_source else f"{own}, not for {game}"
        raise InputError(
            f"{path} was made for {problem}. Give the game that it was made for, or train again."
        )
    return game
