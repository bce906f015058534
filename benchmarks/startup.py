"""Whole processes, from start to exit. A cold run has an empty numba cache, so it compiles every kernel that
it uses; that happens once after installing.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Race, Row, stopwatch

TITLE = "Starting"

REGRET = str(Path(sys.executable).with_name("regret"))


def process(*words: str, **variables: str) -> float:
    return stopwatch(
        lambda: subprocess.run(words, check=True, capture_output=True, env=os.environ | variables)
    )


def run() -> Iterator[Row]:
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
