"""The file that a learner saves itself to as it learns. No training, old or new, is lost through it."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agents.core import storage
from agents.core.agent import Agent, check_saveable
from regret_envs.errors import FileError, RegretError, check_real
from regret_envs.util.files import PathLike, holding_lock, unused_name


class Checkpoint:
    """Saves an agent at intervals. Another agent that is in the file is first moved to a name of its own.

    Args:
        agent: The learner.
        path: The file, or None to save nothing.
        seconds: The time between saves.
    """

    def __init__(self, agent: Agent, path: PathLike | None, seconds: float) -> None:
        self._agent, self._path, self._seconds = agent, path, seconds
        self._saved_at = time.perf_counter()

    def save_if_due(self) -> None:
        """Save, if it is time to. After a failure, learning goes on, since the next save may succeed."""
        if self._path is not None and time.perf_counter() - self._saved_at >= self._seconds:
            try:
                self._save(self._path)
            except FileError as error:
                warnings.warn(f"A checkpoint was skipped, and learning goes on. {error}", stacklevel=3)
            self._saved_at = time.perf_counter()

    @contextmanager
    def saving_on_error(self, is_whole: Callable[[], bool]) -> Iterator[None]:
        """Save if the block raises, unless the agent is half updated and would replace a sound file."""
        try:
            yield
        except (Exception, SystemExit):
            if is_whole():
                self.save_last()
            raise

    def save_last(self) -> None:
        """Save once, at the end. If the file cannot be replaced, the agent is kept beside it."""
        path, self._path = self._path, None
        if path is None:
            return
        try:
            self._save(path)
        except FileError as error:
            self._agent.save(beside := unused_name(path))
            raise FileError(f"{error} The agent is in {beside} instead.") from error

    def _save(self, path: PathLike) -> None:
        if _checksum_of(path) not in self._agent._checksums:
            set_aside(path)
        self._agent.save(path)


@contextmanager
def checkpointing(agent: Agent, path: PathLike | None, seconds: float) -> Iterator[Checkpoint]:
    """A checkpoint for one call of `learn`. Whatever would keep it from saving is refused now."""
    seconds = check_real("checkpoint_seconds", seconds, 0)
    if path is None:
        yield Checkpoint(agent, None, seconds)
        return
    storage.check_path(path)
    check_saveable(agent)
    file = Path(path).resolve()
    busy = f"Another training is saving to {path}. Wait for it, or choose another file."
    with holding_lock(file.with_name(f".{file.name[:200]}.lock"), busy):
        yield Checkpoint(agent, path, seconds)


def set_aside(path: PathLike) -> None:
    """Move the agent that is in a file, if there is one, to a name of its own, and say so."""
    file = Path(path).resolve()
    if file.exists() and file.stat().st_size:
        try:
            file.rename(kept := unused_name(file))
        except OSError as error:
            raise FileError(f"Cannot move the agent in {path} aside: {error.strerror}.") from error
        warnings.warn(f"{path} held another training, which is now in {kept.name}.", stacklevel=5)


def resume_from(path: PathLike, agent: Any) -> None:
    """Give a new learner the state in a checkpoint of one like it. It keeps options that no file holds."""
    file = storage.read(path)
    agent.load_state_dict(file.contents.state)
    agent._restore_counters(file.contents.counters)
    agent._note_file(file.checksum)


def claim(agent: Agent, path: PathLike) -> None:
    """Let an agent's checkpoints replace the agent that is now in a file."""
    if (checksum := _checksum_of(path)) is not None:
        agent._note_file(checksum)


def _checksum_of(path: PathLike) -> int | None:
    with suppress(RegretError):
        return int(storage.read_header(path)["checksum"])
    return None
