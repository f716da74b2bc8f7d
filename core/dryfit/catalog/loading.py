"""The one way to get a catalog."""

import os
from functools import cache
from pathlib import Path

from dryfit.catalog.columns import Catalog
from dryfit.catalog.folder import read_folder
from dryfit.locations import DATA_FOLDER


def load_catalog(folder: str | os.PathLike[str] | None = None) -> Catalog:
    """The embedded catalog, or the one in a folder that holds instance-types.json.gz and offerings.csv."""
    return _embedded() if folder is None else read_folder(Path(folder))


@cache
def _embedded() -> Catalog:
    from dryfit.catalog.parquet import read_parquet  # pyarrow is slow to import

    return read_parquet(DATA_FOLDER)
