"""Hashes rows by their values, so that a row keeps its hash from one version of a table to the next."""

from hashlib import blake2b

import numpy as np

from foldwise.core.data.arrays import Array, Floats
from foldwise.core.data.table import Values


def mixed(bits: Array) -> Array:
    """Scramble 64-bit numbers, so that every bit of a result depends on every bit given.

    This is the finaliser of SplitMix64.
    """
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def hashed(columns: list[Values]) -> Array:
    """Hash each row's values in these columns to 64 bits."""
    rows = len(columns[0].data)
    hashes = np.zeros(rows, dtype=np.uint64)
    for values in columns:
        hashes = mixed(hashes ^ _bits_of(values))
    return hashes


def uniform(hashes: Array, seed: int, repeat: int) -> Floats:
    """Turn each hash into a number from 0 up to 1, drawn afresh for each seed and repeat."""
    seed_and_repeat = np.array([seed << 32 | repeat], dtype=np.uint64)
    salt = mixed(seed_and_repeat)
    salted = mixed(hashes ^ salt)
    # A float holds 53 bits.
    top_bits = salted >> np.uint64(11)
    return np.asarray(top_bits / 2.0**53)


def _bits_of(values: Values) -> Array:
    if values.type != "category":
        # Adding zero turns -0 into 0.
        return (values.data + 0.0).view(np.uint64)

    # A level's code would change with the other levels, so its text is hashed.
    digests = b"".join(map(_eight_byte_digest, values.levels))
    bits_of_level = np.frombuffer(digests, "<u8")
    return bits_of_level[values.data]


def _eight_byte_digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=8).digest()
