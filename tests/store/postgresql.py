"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def programs_folder():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.fail(
            "These tests start their own PostgreSQL, and its `initdb` was not found. Install it with "
            "`apt-get install postgresql` or `brew install postgresql`, or put its bin folder on the PATH.",
            pytrace=False,
        )
    return found[-1].parent


@contextmanager
def running_postgresql():
    """Yields a URL that lacks only the database's name."""
    programs, password = programs_folder(), secrets.token_hex(8)
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    as_user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="dryfit-postgresql-") as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        if as_user:
            for path in (folder, folder / "password"):
                shutil.chown(path, "postgres", "postgres")

        def run(program, *arguments):
            command = [programs / program, "-D", folder / "data", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **as_user)
            log = folder / "log"
            assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")

        run("initdb", "-U", "dryfit", "-A", "password", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)
        try:
            yield f"postgresql://dryfit:{password}@127.0.0.1:{port}/"
        finally:
            run("pg_ctl", "stop", "--wait", "-m", "immediate")
