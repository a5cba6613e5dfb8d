"""The integer hashes of kernels/hash.cuh, bit for bit."""

import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix32(x: np.ndarray) -> np.ndarray:
    """A bijection on uint32 (Wellons's lowbias32)."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def mix64(x: np.ndarray) -> np.ndarray:
    """A bijection on uint64 (the finaliser of SplitMix64)."""
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


def salted(nodes: np.ndarray, salt: int) -> np.ndarray:
    """A hash of each node that differs from one `salt` to another."""
    return mix32(nodes.astype(np.uint32) ^ mix32(np.array([salt + 1], np.uint32)))
