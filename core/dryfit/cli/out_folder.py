"""The folder that a command writes into."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dryfit.model.problems import input_error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write under `--out` into bad input."""
    try:
        yield
    except OSError as error:
        cause = f"cannot be written: {error.strerror or error}"
        raise input_error(cause, "try another --out", file=str(path)) from None
