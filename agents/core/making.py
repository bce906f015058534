"""Making an agent from a name, a file, or the text that a user gave on the command line."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from agents.core import registry, storage
from agents.core.agent import Agent, restore, saved_class
from agents.core.learner import Learner
from regret_envs.errors import InputError, InputTypeError, MissingFileError, check_keywords, suggest
from regret_envs.game import Game
from regret_envs.loading.spec import GameLike, load_game, parse_call
from regret_envs.policy import check_seated
from regret_envs.util.files import PathLike
from regret_envs.util.imports import add_import_folder, check_call, resolve

#: Imported on use, since it needs this folder.
_LIFT = "agents.search.lifting:lift"

_REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def make(name: str, game: GameLike, /, **options: Any) -> Agent:
    """A new agent of a built-in or registered kind.

    Args:
        name: Any name that `regret train --agent` takes, such as "cfr+" or "maskable_ppo", or the name of
            an agent that does not learn, such as "random".
        game: The game, or its spec.
        **options: The keyword arguments of the agent's class.

    Returns:
        The agent. If it is a `Learner`, it is untrained.

    Raises:
        RegretError: If the name or an option is unknown.

    Example:
        >>> import agents
        >>> agents.make("dcfr", "kuhn", gamma=3).learn(10)
        <CFRAgent for kuhn, after 10 iterations>
    """
    return _build(name, registry.lookup(name), load_game(game), options)


def make_learner(
    algorithm: str | Callable[..., Any], game: Game, seed: int = 0, options: Mapping[str, Any] | None = None
) -> Learner:
    """An untrained learner, from a name or a class. One that has no `seed` option ignores the seed."""
    if isinstance(algorithm, str):
        name, entry = algorithm, registry.lookup(algorithm, learners=True)
    else:
        name, entry = getattr(algorithm, "__name__", "the factory"), registry.Entry(algorithm)
    seeded = {"seed": seed} if takes_seed(entry) else {}
    learner = _build(name, entry, game, {**seeded, **(options or {})})
    if not hasattr(learner, "learn"):
        raise InputTypeError(f"{name} made a {type(learner).__name__}, which is not an agents.Learner.")
    return learner  # type: ignore[return-value]


def takes_seed(entry: registry.Entry) -> bool:
    """Whether a factory has a `seed` option, itself or through the `**options` that it passes to a base."""
    factory = entry.load()
    for owner in factory.__mro__ if isinstance(factory, type) else [factory]:
        known = registry.Entry(owner).parameters()
        if "seed" in known or "**" not in known:
            return "seed" in known
    return False


def _build(name: str, entry: registry.Entry, game: Game, options: Mapping[str, Any]) -> Agent:
    known, signature = entry.parameters(), entry.signature()
    if "**" not in known:
        check_keywords(name, options, known)
    if clash := options.keys() & entry.fixed.keys():
        raise InputError(f"The name {name} sets {min(clash)} already. Remove that option.")
    args, kwargs = registry.with_game(signature, game, {**entry.fixed, **options})
    check_call(name, signature, args, kwargs, known)
    agent: Agent = entry.load()(*args, **kwargs)
    return agent


def load_agent(path: PathLike, game: GameLike | None = None, *, device: str | None = None) -> Agent:
    """The agent in a file, ready to play or to go on learning.

    No code from the file is run, and nothing that it names is imported: its kind must be built in,
    registered, or offered by an installed package.

    Args:
        path: A file that `agent.save` or a checkpoint wrote.
        game: The agent's game. It is needed where that is not built in, and is checked against the file.
        device: Where an agent that has a `device` option keeps its networks. A file stores no device.

    Returns:
        An agent of the class that was saved.

    Raises:
        RegretError: If the file is missing or damaged, is for another game, or is of an unknown kind.
    """
    file = storage.read(path)
    kind = saved_class(file.kind, str(path))
    if device is not None:
        if not {"device", "**"} & set(registry.Entry(kind).parameters()):
            raise InputError(f"{path} holds a {kind.__name__}, which has no device. Remove device=.")
        file.contents.options["device"] = device
    return agent_in(path, file, kind, game)


def agent_in(path: PathLike, file: storage.AgentFile, kind: type[Agent], game: GameLike | None) -> Agent:
    """The agent in a file that has been read, as one of the given class."""
    with storage.reporting_damage(path):
        loaded = storage.game_of(path, file.game, game)
    try:
        with storage.reporting_damage(path) if registry.built_in_name(kind) else nullcontext():
            agent = restore(kind, loaded, file.contents)
    except Exception as error:
        if not registry.built_in_name(kind):
            error.add_note(f"{path} is whole. Has {kind.__name__} changed since the file was saved?")
        raise
    agent._note_file(file.checksum)
    return agent


def find_agent(text: str, game: Game | None, folder: Path = Path()) -> Any:
    """The agent that a user means: a file, a registered name with any options, or `module:factory`.

    A factory is called with the game if it takes an argument. Paths and modules are looked for in `folder`.
    Only a file's agent can do without `game`.
    """
    name = text.partition("(")[0].strip()
    ours = registry.BUILT_IN.get(name)
    if not (ours and ours.listed and ours.playable) and (folder / text).is_file():
        return _load_for(folder / text, game)
    entry = None if _REFERENCE.fullmatch(text) else _playable_entry(name, text, folder)
    if game is None:
        raise InputError(f"{text!r} is not an agent file, so say which game it plays (--game).")
    if entry is None:
        agent = _call_factory(text, game, folder)
    else:
        _, arguments, options = parse_call(text, "agent", "fixed(probs=[0.5, 0.5])")
        named = dict(zip(entry.parameters(), arguments, strict=False))
        if len(named) < len(arguments) or named.keys() & options.keys():
            known = ", ".join(entry.parameters()) or "none"
            raise InputError(f"{text!r} has too many values. The options of {name} are: {known}.")
        agent = _build(name, entry, game, named | options)
    check_seated(game, agent)
    return agent


def _load_for(path: Path, game: Game | None) -> Agent:
    """A file's agent. It is lifted if it is an abstraction's, or a blueprint for other bet sizes."""
    try:
        agent = load_agent(path, game)
        if agent.game is None or agent.game.real_game is None or (game and game.real_game):
            return agent
    except InputError:
        if game is None or storage.read(path).kind != "blueprint":
            raise
        agent = load_agent(path)
    return resolve(_LIFT)(agent, game)  # type: ignore[no-any-return]


def _playable_entry(name: str, text: str, folder: Path) -> registry.Entry:
    entry = registry.find(name)
    if entry is None or not entry.listed:
        ready = [n for n in registry.names() if n not in registry.BUILT_IN or registry.BUILT_IN[n].playable]
        hint = "" if os.sep in text or "." in text else f" Nor is it a built-in agent. {suggest(name, ready)}"
        raise MissingFileError(f"There is no agent file at {folder / text}.{hint}")
    if not entry.playable and (entry.learner or hasattr(entry.load(), "learn")):
        raise InputError(f"{name} must be trained first: regret train GAME --agent {name} --out FILE.")
    return entry


def _call_factory(reference: str, game: Game, folder: Path) -> Any:
    add_import_folder(folder)
    factory = resolve(reference)
    if not callable(factory):
        return factory
    try:
        registry.signature_of(factory).bind(game)
    except TypeError:
        return factory()
    return factory(game)
