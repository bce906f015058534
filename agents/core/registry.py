"""Agents by name, for the command line and for study files."""

from __future__ import annotations

import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agents.core.rules import RULES
from agents.core.storage import load_agent
from regret_envs.errors import InputError, MissingFileError, check_choice, check_keywords, suggest
from regret_envs.game import Game
from regret_envs.loading.spec import parse_call
from regret_envs.policy import check_seated


class Maker(NamedTuple):
    #: "module:name" of a callable that takes the game and keywords. It is imported on first use.
    factory: str
    #: The keywords that the name stands for.
    fixed: Mapping[str, Any] = {}

    def parameters(self) -> list[str]:
        """The keywords that are open to the user; "**" if any is."""
        given = inspect.signature(pkgutil.resolve_name(self.factory)).parameters.values()
        names = ["**" if p.kind == p.VAR_KEYWORD else p.name for p in given]
        return [name for name in names if name != "game" and name not in self.fixed]

    def make(self, name: str, game: Game, options: Mapping[str, Any]) -> Any:
        known = self.parameters()
        if "**" not in known:
            check_keywords(name, options, known)
        factory: Callable[..., Any] = pkgutil.resolve_name(self.factory)
        try:
            inspect.signature(factory).bind(game=game, **self.fixed, **options)
        except TypeError as error:
            raise InputError(f"{name}: {error}. Its options are: {', '.join(known)}.") from None
        return factory(game=game, **self.fixed, **options)


#: Agents with `learn`.
LEARNERS: dict[str, Maker] = {
    **{variant: Maker("agents.cfr.agent:CFRAgent", {"variant": variant}) for variant in RULES},
    "regret_matching": Maker("agents.matrix.agent:RegretMatchingAgent"),
    "mccfr": Maker("agents.sampling.mccfr:MCCFRAgent"),
    "retre": Maker("agents.retre.agent:RETREAgent"),
    "deep_cfr": Maker("agents.deep_cfr.agent:DeepCFRAgent"),
}

#: The algorithms of `train_baseline`.
BASELINES = ("maskable_ppo", "ppo", "a2c", "dqn")

#: Agents that need no training.
READY: dict[str, Maker] = {
    "random": Maker("agents.policies.simple:RandomAgent"),
    "fixed": Maker("agents.policies.simple:FixedAgent"),
    "regret_matching": LEARNERS["regret_matching"],
    "cycle": Maker("agents.matrix.opponents:CycleAgent"),
    "beat_last": Maker("agents.matrix.opponents:BeatLastAgent"),
    "fictitious_play": Maker("agents.matrix.opponents:FictitiousPlayAgent"),
}

_REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def make_learner(name: str, game: Game, seed: int = 0, options: Mapping[str, Any] | None = None) -> Any:
    """An untrained learner. One that draws nothing at random ignores the seed."""
    maker = LEARNERS[check_choice("agent", name, LEARNERS)]
    seeded = {"seed": seed} if "seed" in maker.parameters() else {}
    return maker.make(name, game, {**seeded, **(options or {})})


def find_agent(text: str, game: Game | None, folder: Path = Path()) -> Any:
    """The agent that a user means: a file, a built-in name with any options, or `module:factory`.

    A factory is called with the game if it takes an argument. Paths and modules are looked for in `folder`.
    Only a file's agent can do without `game`.
    """
    name = text.partition("(")[0].strip()
    if name not in READY and (folder / text).is_file():
        return load_agent(folder / text, game)
    if name not in READY and not _REFERENCE.fullmatch(text):
        if name in LEARNERS or name in BASELINES:
            raise InputError(f"{name} must be trained first: regret train GAME --agent {name} --out FILE.")
        hint = "" if os.sep in text or "." in text else f" Nor is it a built-in agent. {suggest(name, READY)}"
        raise MissingFileError(f"There is no agent file at {folder / text}.{hint}")
    if game is None:
        raise InputError(f"{text!r} is not an agent file, so say which game it plays (--game).")
    if name in READY:
        _, arguments, options = parse_call(text, "agent", "fixed(probs=[0.5, 0.5])")
        named = dict(zip(READY[name].parameters(), arguments, strict=False))
        if len(named) < len(arguments) or named.keys() & options.keys():
            known = ", ".join(READY[name].parameters()) or "none"
            raise InputError(f"{text!r} has too many values. The options of {name} are: {known}.")
        options = named | options
        agent = READY[name].make(name, game, options)
    else:
        agent = _call_factory(text, game, folder)
    check_seated(game, agent)
    return agent


def _call_factory(reference: str, game: Game, folder: Path) -> Any:
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    try:
        factory = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        hint = f" Write {reference.replace('.py:', ':')}." if ".py:" in reference else ""
        raise InputError(f"Cannot import {reference}: {error}.{hint}") from error
    if not callable(factory):
        return factory
    try:
        inspect.signature(factory).bind(game)
    except TypeError:
        return factory()
    return factory(game)
