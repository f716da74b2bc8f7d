from pathlib import Path

import pytest

from dryfit.catalog import load_catalog


@pytest.fixture(scope="session")
def catalog():
    """The frozen us-east-1 catalog that the recordings were made with."""
    return load_catalog(Path(__file__).parent / "recordings" / "catalog")
