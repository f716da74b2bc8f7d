"""Progress and Ctrl-C for a command that takes a while."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

EXIT_INTERRUPTED = 130


@contextmanager
def watching(doing: str) -> Iterator[tuple[Callable[[float], None], Callable[[], bool]]]:
    """Gives a job's `progress` and `cancelled`. The first Ctrl-C asks the job to stop; a second ends the command."""
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with _bar(doing) as progress:
            yield progress, interrupted.is_set
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def _bar(doing: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import Progress  # slow to import

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(doing, total=1)
        yield lambda share: bar.update(task, completed=share)
