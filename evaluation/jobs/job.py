"""A job: a function with its inputs, which can be performed in any process and never raises."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from evaluation.jobs.blame import blaming, culprit, describe_error
from evaluation.jobs.payload import Payload


class Done(NamedTuple):
    """What a job's function returns."""

    #: The result, as JSON values.
    record: dict[str, Any]
    #: The content of a file, if the job made one.
    file: bytes | None = None
    #: An object that the job made and that no file can hold. It is never cached.
    value: Payload | None = None


class Failed(NamedTuple):
    """Why a job has no result."""

    reason: str
    #: The place among the job's inputs of the one at fault, if it is known.
    culprit: int | None = None


class Job(NamedTuple):
    """Stands for the call `work(context, *inputs, **keywords)`. Many jobs share one context."""

    work: Callable[..., Done]
    context: Payload
    inputs: list[Payload]
    keywords: dict[str, Any]
    #: Called with the context, once in each process, before a time limit starts.
    warm_up: Callable[..., Done] | None = None


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep torch, if it is imported, to one thread, since a network's rounding depends on their number."""
    torch: Any = sys.modules.get("torch")
    before = getattr(torch, "get_num_threads", lambda: 1)()
    if before > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            torch.set_num_threads(before)


def perform(job: Job, *, in_worker: bool = False) -> Done | Failed:
    """Do a job. Whatever it raises becomes `Failed`, except for the user's Ctrl-C, which no worker gets."""
    try:
        context, inputs = job.context.open(), []
        for place, payload in enumerate(job.inputs):
            with blaming(place):
                inputs.append(payload.open())
        with one_torch_thread():
            return job.work(context, *inputs, **job.keywords)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and not in_worker:
            raise
        return Failed(describe_error(error), culprit(error))
