"""Counts what the busiest rank works on and receives in one ALS iteration, for more ranks than can be run.

Usage: factor_traffic.py RATINGS.h5 FACTORS RANKS... The ratings come from `lode import`. It cuts the users and the
items as comm/partition.c does, and chooses between all rows and the needed ones as comm/route.c does.
"""

import sys
from typing import Any

import h5py  # type: ignore[import]
import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.signedinteger[Any]]


def balance(weights: Numbers, parts: int) -> Numbers:
    ends, bounds = np.cumsum(weights), [0]
    middles = ends - weights + weights // 2
    for left in range(parts, 1, -1):
        taken = ends[bounds[-1] - 1] if bounds[-1] else 0
        bounds.append(max(bounds[-1] + 1, int(np.searchsorted(middles, taken + (ends[-1] - taken) // left))))
    return np.array([*bounds, len(weights)])


def owners(weights: Numbers, parts: int) -> Numbers:
    return np.repeat(np.arange(parts, dtype=np.int16), np.diff(balance(weights, parts)))


def rows_received(readers: Numbers, rows: Numbers, owner: Numbers, ranks: int) -> Numbers:
    """By rank, where rank readers[i] needs row rows[i]."""
    needs = np.zeros((ranks, len(owner)), bool)
    needs[readers, rows] = True
    needs[owner, np.arange(len(owner))] = False
    needed: Numbers = needs.sum(axis=1)
    return needed if 2 * needed.sum() <= len(owner) * (ranks - 1) else len(owner) - np.bincount(owner)


def main(path: str, factors: int, sizes: list[int]) -> None:
    with h5py.File(path) as file:
        lengths, items = np.diff(file["X/indptr"][:]), file["X/indices"][:]
    users, heights = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), np.bincount(items)
    row_bytes = 4 * (-(-factors // 16) * 16 + 1)
    print("ranks\tbusiest_share_of_ratings\tbusiest_bytes_received\tbytes_if_all_rows\tbytes_sent")
    for ranks in sizes:
        user_owner, item_owner = owners(lengths, ranks), owners(heights, ranks)
        share = (np.bincount(user_owner, lengths).max() + np.bincount(item_owner, heights).max()) / (2 * len(items))
        received = rows_received(item_owner[items], users, user_owner, ranks)
        received = row_bytes * (received + rows_received(user_owner[users], items, item_owner, ranks))
        whole = row_bytes * (len(lengths) + len(heights)) * (ranks - 1) // ranks
        print(ranks, f"{share:.5f}", received.max(), whole, received.sum(), sep="\t")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), [int(word) for word in sys.argv[3:]])
