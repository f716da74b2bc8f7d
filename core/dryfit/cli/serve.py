"""`dryfit serve`."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from dryfit import locations
from dryfit.catalog import load_catalog
from dryfit.cli.options import CatalogFolder
from dryfit.model.problems import InputError, Problem

# How the dashboard learns what it was started with.
PATHS_VARIABLE = "DRYFIT_SERVE_PATHS"
CATALOG_VARIABLE = "DRYFIT_SERVE_CATALOG"


def serve(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="Files or folders to open; - is standard input. Else an example."),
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

    # -P keeps a module in the working directory from shadowing one of ours.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(locations.APP_ROOT / "app.py")]
    # Refusing other host names keeps a web page from reaching the dashboard by DNS rebinding.
    command += ["--server.allowedHosts=localhost", "--server.allowedHosts=127.0.0.1"]
    if port:
        command.append(f"--server.port={port}")
    if no_browser:
        command.append("--server.headless=true")
    started_with = {PATHS_VARIABLE: json.dumps(paths or []), CATALOG_VARIABLE: str(catalog or "")}
    # Streamlit takes over this process, and with it the signals and standard input.
    os.execve(sys.executable, command, os.environ | started_with)
