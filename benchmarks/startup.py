"""Whole processes, from start to exit, in CPU time. A cold run has an empty numba cache, so it compiles every
kernel that it uses. That happens once after installing.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Figure, Race, Row, in_turns, timed

TITLE = "Starting"

SNIPPET = (Path(__file__).parents[1] / "README.md").read_text("utf-8").split("```python")[1].split("```")[0]
REGRET = "import sys; from evaluation.cli import main; sys.exit(main(sys.argv[1:]))"


def python(code: str, *arguments: str, **variables: str) -> None:
    """Run some code in a new process and an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", code, *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=folder, env=os.environ | variables)


def children() -> float:
    """The CPU time of the processes that have ended."""
    return os.times().children_user + os.times().children_system


def run() -> Iterator[Row]:
    for name, words in (("The README's first snippet", [SNIPPET]), ("`regret demo`", [REGRET, "demo"])):
        pairs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                pairs.append(
                    [timed(partial(python, *words, NUMBA_CACHE_DIR=cache), children) for _ in range(2)]
                )
        for start, seconds in zip(("cold", "warm"), zip(*pairs, strict=True), strict=True):
            yield Figure(f"{name}, {start}", seconds, unit="s")
    ours, theirs = in_turns(
        (partial(python, REGRET, "train", "leduc", "--iterations", "1000"), 1),
        (partial(python, "import torch, stable_baselines3"), 1),
        repeats=5,
        clock=children,
    )
    yield Race("`regret train leduc`, 1,000 iterations", ours, "importing torch and SB3", theirs, at_least=1)
