"""Holding back Ctrl-C, SIGTERM and SIGHUP until an agent is in a state that can be saved."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

#: What a job scheduler sends, and what a terminal sends as it closes. Windows has only the first.
_ENDING = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived, and was held back until the work was saved. Its argument is the signal."""


@contextmanager
def deferred_interrupt(*, terminate: bool = False) -> Iterator[Callable[[], bool]]:
    """Raise the first Ctrl-C only when the block ends. The block gets a function that says if one has come.

    A second Ctrl-C is raised at once. With `terminate`, SIGTERM and SIGHUP are held back too, and raise
    `Terminated`. A signal for which the program has its own handler is left to that handler.
    """
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        if number == signal.SIGINT and sys.stderr.isatty():
            print("\nStopping, and saving if asked to. Ctrl-C again quits at once, unsaved.", file=sys.stderr)

    defaults: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    if terminate:
        defaults |= dict.fromkeys(_ENDING, signal.SIG_DFL)
    on_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in defaults if on_main and signal.getsignal(number) is defaults[number]]
    for number in ours:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        for number in ours:
            signal.signal(number, defaults[number])
    if received:
        raise Terminated(received[-1]) if received[-1] in _ENDING else KeyboardInterrupt
