"""The manual is the contract: it names all that the packages export, and every command."""

import re

import pytest
from places import ROOT

import agents
import evaluation
import regret_envs
from evaluation.cli import COMMANDS

MANUAL = "\n".join(page.read_text("utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))


@pytest.mark.parametrize("package", [regret_envs, agents, evaluation], ids=lambda package: package.__name__)
def test_the_manual_names_every_export(package):
    assert all(hasattr(package, name) for name in package.__all__)
    assert not [name for name in package.__all__ if not re.search(rf"\b{name}\b", MANUAL)]


def test_the_manual_shows_every_command():
    assert not [command for command in COMMANDS if f"regret {command}" not in MANUAL]
