"""Whole processes, from start to exit. A cold run has an empty numba cache, so it compiles every kernel that
it uses; that happens once after installing. The snippets are in CPU time. "The release" is the first one,
commit bb09f67, and its README's first snippet solves Leduc, scores it, plays a match and steps an
environment. This README's first snippet plays a hand of hold'em against `EquityAgent`.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Race, Row, stopwatch
from benchmarks.release import ROOT, release_folder

TITLE = "Starting"

REGRET = str(Path(sys.executable).with_name("regret"))


def process(*words: str, **variables: str) -> float:
    return stopwatch(
        lambda: subprocess.run(words, check=True, capture_output=True, env=os.environ | variables)
    )


def cold_snippet(readme: Path, packages: Path) -> float:
    """The CPU seconds of a README's first snippet, with the packages of a folder."""
    snippet = readme.read_text().split("```python")[1].split("```")[0]
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-c", f"{snippet}\nimport time\nprint(time.process_time())"],
            cwd=packages,
            env=os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(packages)},
            stdout=subprocess.PIPE,
            check=True,
        )
    return float(done.stdout.splitlines()[-1])


def snippets() -> Iterator[Row]:
    if release := release_folder():
        pairs = [
            [cold_snippet(release / "README.md", folder) for folder in (ROOT, release)] for _ in range(2)
        ]
        ours, theirs = zip(*pairs, strict=True)
        yield Race("The release's first snippet, cold", ours, "the release", theirs, at_least=2)
    yield Figure("This README's first snippet, cold", [cold_snippet(ROOT / "README.md", ROOT)], unit="s")


def run() -> Iterator[Row]:
    yield from snippets()
    cold, warm, ours, theirs = [], [], [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(process(REGRET, "demo", NUMBA_CACHE_DIR=cache))
            warm.append(process(REGRET, "demo", NUMBA_CACHE_DIR=cache))
    for _ in range(6):
        ours.append(process(REGRET, "train", "leduc", "--iterations", "1000"))
        theirs.append(process(sys.executable, "-c", "import torch, stable_baselines3"))
    yield Race(
        "`regret train leduc`, 1,000 iterations", ours[1:], "importing torch and SB3", theirs[1:], at_least=1
    )
    yield Figure("`regret demo`, cold", cold, unit="s")
    yield Figure("`regret demo`, warm", warm, unit="s")
