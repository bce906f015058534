"""A job: a function with its inputs, which can be performed in any process and never raises."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from evaluation.jobs.blame import blaming, culprit, describe_error
from evaluation.jobs.payload import Payload
from evaluation.jobs.threads import one_torch_thread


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


def perform(job: Job, *, in_worker: bool = False) -> Done | Failed:
    """Do a job. Whatever it raises becomes `Failed`, except for the user's Ctrl-C, which no worker gets."""
    try:
        with one_torch_thread():
            context, inputs = job.context.open(), []
            for place, payload in enumerate(job.inputs):
                with blaming(place):
                    inputs.append(payload.open())
            return job.work(context, *inputs, **job.keywords)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and not in_worker:
            raise
        return Failed(describe_error(error), culprit(error))


def perform_in_worker(job: Job) -> Done | Failed:
    """`perform`, as an executor calls it."""
    return perform(job, in_worker=True)
