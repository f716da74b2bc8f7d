"""`dryfit serve`."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from dryfit import locations
from dryfit.catalog import load_catalog
from dryfit.cli import open_browser
from dryfit.cli.options import CatalogFolder
from dryfit.model.problems import InputError, Problem

# How the dashboard learns what it was started with.
PATHS_VARIABLE = "DRYFIT_SERVE_PATHS"
CATALOG_VARIABLE = "DRYFIT_SERVE_CATALOG"

_DEFAULT_PORTS = range(8501, 8601)


def serve(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files or folders to open; - is standard input. Else an example."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Else the first free one from 8501.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    catalog: CatalogFolder = None,
) -> None:
    """Open the dashboard, on this machine only."""
    # What is in the files is not checked: the editor is the place to mend it.
    if missing := [path for path in paths or () if path != "-" and not Path(path).exists()]:
        raise InputError(Problem(severity="error", file=path, cause="no such file or folder") for path in missing)
    if catalog:
        load_catalog(catalog)
    port = _free_port([port] if port else _DEFAULT_PORTS)
    if not no_browser and _has_screen():
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            [sys.executable, "-I", open_browser.__file__, str(port)], stdin=quiet, stdout=quiet, stderr=quiet
        )

    # -P keeps a module in the working directory from shadowing one of ours.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(locations.APP_ROOT / "app.py")]
    # Refusing other host names keeps a web page from reaching the dashboard by DNS rebinding.
    command += ["--server.allowedHosts=localhost", "--server.allowedHosts=127.0.0.1"]
    command += [f"--server.address={open_browser.HOST}", f"--server.port={port}", "--server.headless=true"]
    started_with = {PATHS_VARIABLE: json.dumps(paths or []), CATALOG_VARIABLE: str(catalog or "")}
    # Streamlit takes over this process, and with it the signals and standard input.
    os.execve(sys.executable, command, os.environ | started_with)


def _free_port(candidates: Sequence[int]) -> int:
    for port in candidates:
        try:
            socket.create_server((open_browser.HOST, port)).close()
        except OSError:
            continue
        return port
    raise InputError(
        [Problem(severity="error", cause=f"port {port} is in use or not allowed", fix="try another --port")]
    )


def _has_screen() -> bool:
    """Without one, Python would start a text browser in the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
