"""Stopping between steps, and never in the middle of a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_STOPS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and a scheduler's SIGTERM. The function yielded says whether one came.

    A second signal is not held back.
    """
    asked = threading.Event()

    def ask(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with contextlib.ExitStack() as restore:
        # Only the main thread has signals.
        for stop in _STOPS if threading.current_thread() is threading.main_thread() else ():
            restore.callback(signal.signal, stop, signal.signal(stop, ask))
        yield asked.is_set
    if asked.is_set():
        raise KeyboardInterrupt
