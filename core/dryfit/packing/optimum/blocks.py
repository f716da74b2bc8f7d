"""Constraint matrices from blocks."""

from typing import Any

from scipy import sparse


def matrix_of(blocks: list[list[Any]]) -> Any:
    """Dense and sparse blocks, with None for zeros, as one sparse matrix. scipy's type stubs cannot follow the mix."""
    rows: Any = [[None if block is None else sparse.coo_array(block) for block in row] for row in blocks]
    return sparse.block_array(rows)
