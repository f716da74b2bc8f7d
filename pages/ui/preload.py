"""Does the first page's slow imports while the browser is still fetching its scripts."""

import gc
import importlib
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_MODULES = ("pages.ui.layout", "pages.ui.findings", "pages.ui.summary")


def _load() -> None:
    for module in _MODULES:
        importlib.import_module(module)
    # Modules live for ever: no later collection need walk through them.
    gc.freeze()


_thread = threading.Thread(target=_load, name="preload", daemon=True)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    _thread.start()
    yield


def wait() -> None:
    """Two threads that import the same packages can each see the other's half made."""
    if _thread.is_alive():
        _thread.join()
