"""Pins what programs may rely on: exports, their members and arguments, and the command's flags.

`samples/public.txt` has one line for each. A line may be added, by running this file, but never changed or
removed: a new argument is a new line.
"""

import argparse
import inspect
import re
from pathlib import Path

import agents
import evaluation
import regret_envs
from agents.core.curve import CurvePoint
from agents.policies.tabular import BestResponse
from evaluation.approximate.bound import ExploitabilityBound
from evaluation.cli import COMMANDS, make_parser
from regret_envs.loading.matrices import SequenceForm

PINNED = Path(__file__).parent / "samples" / "public.txt"
PACKAGES = (regret_envs, agents, evaluation)

#: Users get these from functions, so how they are constructed is private.
RETURNED = {
    "BestResponse": BestResponse,
    "CurvePoint": CurvePoint,
    "SequenceForm": SequenceForm,
    "ExploitabilityBound": ExploitabilityBound,
}
MADE_BY_US = {
    "agents.TabularAgent",
    "regret_envs.State",
    "evaluation.MatchResult",
    "evaluation.TournamentResult",
    *RETURNED,
}


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = f"{place}: " if parameter.kind < parameter.VAR_POSITIONAL else ""
        if parameter.name != "self":
            yield f"{name}({where}{parameter.replace(annotation=parameter.empty)})"


def members(name, kind, inherited_too):
    """An inherited member is listed only where it is defined, unless `inherited_too`."""
    owners = [
        base for base in kind.__mro__ if base.__module__.split(".")[0] in {p.__name__ for p in PACKAGES}
    ]
    exported = [base for base in owners[1:] if any(base.__name__ in p.__all__ for p in PACKAGES)]
    for member in sorted({m for base in owners for m in [*vars(base), *inspect.get_annotations(base)]}):
        in_base = any(hasattr(base, member) or member in inspect.get_annotations(base) for base in exported)
        found = inspect.getattr_static(kind, member, None)
        found = getattr(found, "__func__", found)
        if member == "__init__":
            yield from () if name in MADE_BY_US else arguments(f"{name}.{member}", found)
        elif not member.startswith("_") and (inherited_too or not in_base):
            yield f"{name}.{member}"
            yield from arguments(f"{name}.{member}", found) if inspect.isfunction(found) else ()


def flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (line for sub in action.choices.values() for line in flags(sub))
        elif action.dest != "help":
            yield from (f"{parser.prog} {word}" for word in action.option_strings or [action.dest.upper()])


def surface(inherited_too=False):
    lines = {line for command in COMMANDS for line in flags(make_parser(command))}
    lines.update(line for name, kind in RETURNED.items() for line in members(name, kind, inherited_too))
    for package in PACKAGES:
        for export in package.__all__:
            name, value = f"{package.__name__}.{export}", getattr(package, export)
            lines.add(name)
            if inspect.isclass(value):
                lines.update(members(name, value, inherited_too))
            elif callable(value):
                lines.update(arguments(name, value))
    return lines


def test_nothing_public_has_gone():
    now = surface(inherited_too=True)
    # An argument that has gained a default still serves every program that gives it.
    required = {re.sub(r"=.*\)$", ")", line) for line in now}
    assert not set(PINNED.read_text().splitlines()) - now - required


def test_nothing_is_public_by_accident():
    assert not surface() - set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    kept = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted(surface() | set(kept))) + "\n")
