import secrets

import psycopg
import pytest

from dryfit.store import Store
from tests.store.postgresql import running_postgresql


@pytest.fixture(scope="session")
def postgresql():
    with running_postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'new folder' / 'scenarios.db'}"
    server, name = request.getfixturevalue("postgresql"), f"test_{secrets.token_hex(4)}"
    with psycopg.connect(f"{server}postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return server + name


@pytest.fixture
def store(url):
    opened = Store(url)
    yield opened
    opened.close()
