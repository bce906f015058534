"""Running a measurement on this code, or on the first release, each in a process of its own."""

from __future__ import annotations

import functools
import inspect
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT, RELEASE = Path(__file__).parents[1], "bb09f67"


@functools.cache
def release_folder() -> Path | None:
    """The release's source, or None where git cannot give it. It is kept, with its compiled kernels."""
    folder = ROOT / "build" / f"release-{RELEASE}"
    if not folder.exists():
        with tempfile.TemporaryFile() as archive:
            if subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=archive).returncode:
                return None
            archive.seek(0)
            with tarfile.open(fileobj=archive) as tar:
                tar.extractall(folder, filter="data")
    return folder


def run_on(folder: Path | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """What a self-contained function returns when the packages are those in a folder. None for no folder."""
    if folder is None:
        return None
    script = (
        f"{inspect.getsource(function)}\nimport json\nprint(json.dumps({function.__name__}(*{arguments!r})))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])
