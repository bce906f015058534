"""Holds torch to one thread during a job, since a network's rounding depends on the number of threads."""

from __future__ import annotations

import importlib.machinery
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Limit:
    """Shared by the jobs of a process. While any runs, it is also an import hook that waits for torch."""

    def __init__(self) -> None:
        self._lock, self._jobs = threading.Lock(), 0
        self._threads_before: int | None = None

    def enter(self) -> None:
        with self._lock:
            self._jobs += 1
            if self._jobs == 1:
                sys.meta_path.insert(0, self)
        if "torch" in sys.modules:
            self._hold()

    def leave(self) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                sys.meta_path.remove(self)
                if self._threads_before not in (None, 1):
                    sys.modules["torch"].set_num_threads(self._threads_before)
                self._threads_before = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_hold(module: Any) -> None:
                load(module)
                self._hold()

            spec.loader.exec_module = load_and_hold
        return spec

    def _hold(self) -> None:
        import torch  # This waits, if another job's thread is still importing it.

        with self._lock:
            if self._jobs:
                self._threads_before = self._threads_before or torch.get_num_threads()
                if torch.get_num_threads() > 1:
                    torch.set_num_threads(1)


_limit = _Limit()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep torch to one thread, even if it is first imported inside the block. This never imports it."""
    try:
        _limit.enter()
        yield
    finally:
        _limit.leave()
