"""Stopping between steps, and never in the middle of a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_STOPS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Hold back Ctrl-C and a scheduler's SIGTERM until the function yielded is called.

    A second signal is not held back.
    """
    asked = threading.Event()

    def check(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt

    def ask(*_: object) -> None:
        check()
        asked.set()

    with contextlib.ExitStack() as restore:
        # Only the main thread has signals.
        for stop in _STOPS if threading.current_thread() is threading.main_thread() else ():
            restore.callback(signal.signal, stop, signal.signal(stop, ask))
        yield check
    check()
