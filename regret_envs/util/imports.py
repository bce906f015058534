"""Finding the user's own modules."""

from __future__ import annotations

import sys
from pathlib import Path


def add_import_folder(folder: Path) -> None:
    """Let modules be imported from a folder. It goes last on the path, so it shadows no installed package."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
