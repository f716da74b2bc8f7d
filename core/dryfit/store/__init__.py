"""Saved scenarios and their versions, in SQLite or PostgreSQL."""

from dryfit.store.records import NotFoundError, Receipt, StoreError, Version
from dryfit.store.scenarios import Store

__all__ = ["NotFoundError", "Receipt", "Store", "StoreError", "Version"]
