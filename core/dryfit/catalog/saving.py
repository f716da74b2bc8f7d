"""Writing a catalog folder, so that a failure leaves the old one whole."""

import csv
import gzip
import json
import shutil
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dryfit.catalog.columns import Catalog
from dryfit.catalog.ec2 import Description
from dryfit.catalog.folder import DATE_FILE, OFFERINGS_FILE, TYPES_FILE, OfferingRow, read_folder

# In this order, a process killed between two of them leaves a folder that loads and claims no date too new.
_FILES = (f"{TYPES_FILE}.gz", OFFERINGS_FILE, DATE_FILE)


def write_folder(folder: Path, types: Sequence[Description], offerings: Sequence[OfferingRow], day: date) -> Catalog:
    """The new files are read back before they replace the old. Other files in the folder stay."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".refresh-", dir=folder) as name:
        staged = Path(name)
        reply = json.dumps({"InstanceTypes": types}, default=str)
        (staged / f"{TYPES_FILE}.gz").write_bytes(gzip.compress(reply.encode(), mtime=0))
        with (staged / OFFERINGS_FILE).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([OfferingRow._fields, *offerings])
        (staged / DATE_FILE).write_text(f"{day.isoformat()}\n", encoding="utf-8")
        catalog = read_folder(staged)
        _swap(staged, folder)
    return catalog


def _swap(staged: Path, folder: Path) -> None:
    kept = {name: shutil.copy2(folder / name, staged / f"old-{name}") for name in _FILES if (folder / name).exists()}
    try:
        for name in _FILES:
            (staged / name).replace(folder / name)
    except BaseException:
        for name in (name for name in _FILES if not (staged / name).exists()):
            if name in kept:
                Path(kept[name]).replace(folder / name)
            else:
                (folder / name).unlink()
        raise
