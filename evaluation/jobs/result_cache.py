"""Gets pieces of work done: from the folder if they are there, and otherwise from the workers."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from agents.core.making import load_agent
from evaluation.jobs.workers import Workers, run_jobs
from evaluation.tournament.folder import Folder
from evaluation.tournament.jobs import Done, Failed, Job
from regret_envs.errors import RegretError
from regret_envs.game import Game


class Task(NamedTuple):
    #: "training", "measurement" or "match".
    stage: str
    game: Game
    names: tuple[str, ...]
    #: A digest of all that the result depends on.
    key: str
    job: Job
    #: The subfolder for the agent file that the job makes, if it makes one.
    shelf: str | None = None

    @property
    def label(self) -> list[str]:
        return [self.stage, str(self.game), *self.names]


class Finished(NamedTuple):
    record: dict[str, Any]
    #: The agent that the job made, and its file.
    agent: Any = None
    path: Path | None = None


class ResultCache:
    def __init__(
        self, folder: Folder, workers: Workers | None, timeout: float | None, progress: bool
    ) -> None:
        self.folder, self._workers, self._timeout, self._progress = folder, workers, timeout, progress
        #: Pieces of work that were done in this run, and that were found in the folder.
        self.done = self.reused = 0

    def settle(
        self, tasks: Sequence[Task], title: str, *, here: bool = False, timed: bool = True
    ) -> list[Finished | Failed]:
        """Each task's outcome. A failure is not stored, so the next run tries it again."""
        outcomes: list[Any] = [self._stored(task) for task in tasks]
        due = [place for place, outcome in enumerate(outcomes) if outcome is None]
        self.reused += len(tasks) - len(due)
        self._warn_of_changes([tasks[place] for place in due])
        jobs = [tasks[place].job for place in due]
        running: Any = run_jobs(None if here else self._workers, jobs, self._timeout if timed else None)
        hidden = not (self._progress and due)
        with (
            closing(running),
            tqdm(desc=title, total=len(due), file=sys.stderr, leave=False, disable=hidden) as bar,
        ):
            for place, outcome in running:
                task = tasks[due[place]]
                outcomes[due[place]] = self._store(task, outcome) if isinstance(outcome, Done) else outcome
                self.done += 1
                bar.update()
        return outcomes

    def _store(self, task: Task, done: Done) -> Finished:
        if task.shelf is not None and done.file is not None:
            self.folder.store(self.folder.file(task.shelf, task.names[0], task.key), done.file)
        self.folder.add(task.key, task.label, done.record)
        return self._open(task, done.record)

    def _stored(self, task: Task) -> Finished | None:
        record = self.folder.find(task.key)
        try:
            return None if record is None else self._open(task, record)
        except RegretError as error:
            warnings.warn(f"The {task.stage} of {task.names[0]!r} is done again: {error}", stacklevel=2)
            return None

    def _open(self, task: Task, record: dict[str, Any]) -> Finished:
        """An agent always comes from its file, so that a resumed run has the same one as an unbroken run."""
        if task.shelf is None:
            return Finished(record)
        path = self.folder.file(task.shelf, task.names[0], task.key)
        return Finished(record, load_agent(path, task.game), path)

    def _warn_of_changes(self, due: Sequence[Task]) -> None:
        if stale := [task for task in due if self.folder.has_other_version(task.key, task.label)]:
            shared = set.intersection(*(set(task.names) for task in stale))
            who = " or ".join(map(repr, sorted(shared))) or "an agent"
            warnings.warn(
                f"In {self.folder.path}, {who} or a setting changed after the last {stale[0].stage}. The old "
                f"results ({len(stale):,}) are not used, and that work is done again.",
                stacklevel=2,
            )
