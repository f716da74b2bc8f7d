"""The folder that a command writes into."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dryfit.model.problems import InputError, Problem


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write under `--out` into bad input."""
    try:
        yield
    except OSError as error:
        cause = f"cannot be written: {error.strerror or error}"
        raise InputError([Problem(severity="error", file=str(path), cause=cause, fix="try another --out")]) from None
