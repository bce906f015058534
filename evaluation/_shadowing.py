"""Imported first, to say so plainly if `import agents` would find something other than our package."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path


def _check() -> None:
    spec = (
        getattr(sys.modules.get("agents"), "__spec__", None)
        if "agents" in sys.modules
        else importlib.util.find_spec("agents")
    )
    if spec is None:
        return
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    if not any(
        (folder / "policies" / "tabular.py").is_file() and (folder / "core").is_dir() for folder in folders
    ):
        raise ImportError(
            f"{folders[0] if folders else spec.origin} shadows the `agents` package of regret-envs, which "
            "`evaluation` needs. Rename yours, for example to my_agents, or run Python from another folder. "
            "If it belongs to another installed library, give each an environment of its own.",
            name="agents",
        )


_check()
