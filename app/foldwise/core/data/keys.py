"""Hashes of values that stay the same from one version of a table to the next."""

from hashlib import blake2b

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.table import Values


def mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64, by which every bit of the result depends on every bit given."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def hashed(columns: list[Values]) -> Array:
    """For each row, 64 bits. A level's code would change with the other levels, so its text is hashed."""
    hashes = np.zeros(len(columns[0].data), dtype=np.uint64)
    for values in columns:
        if values.type == "category":
            digests = b"".join(blake2b(level.encode(), digest_size=8).digest() for level in values.levels)
            hashes = mixed(hashes ^ np.frombuffer(digests, "<u8")[values.data])
        else:
            hashes = mixed(hashes ^ (values.data + 0.0).view(np.uint64))
    return hashes


def uniform(hashes: Array, seed: int, repeat: int) -> Floats:
    """A number from 0 up to 1 for each hash, drawn afresh for each seed and repeat."""
    salt = mixed(np.array([seed << 32 | repeat], dtype=np.uint64))
    return np.asarray((mixed(hashes ^ salt) >> np.uint64(11)) / 2.0**53)
