"""Stateless random numbers, computed as a hash of the seed, a label and integer keys.

A sequential generator would make each number depend on all earlier draws. With hashing, any fund or
quarter can be generated alone with the same result. Changing a label changes the output.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

NumpyArray = NDArray[Any]


@dataclass(frozen=True)
class KeyedRandom:
    """A random number generator whose integer keys broadcast against each other."""

    seed: int

    def draw_uniform(self, label: str, *keys: ArrayLike) -> NumpyArray:
        """Draw from the uniform distribution on the open interval (0, 1)."""
        state: NumpyArray = np.array([zlib.crc32(f"{self.seed} {label}".encode())], np.uint64)
        for key in keys:
            state = _mix_splitmix64(_mix_splitmix64(state) + np.asarray(key).astype(np.uint64))
        return ((state >> 12) + 0.5) / 2**52

    def draw_logistic(self, label: str, *keys: ArrayLike) -> NumpyArray:
        """Draw with mean 0 and variance 1, and with fatter tails than the normal distribution."""
        uniform = self.draw_uniform(label, *keys)
        return np.asarray(np.log(uniform / (1 - uniform)) * (3**0.5 / np.pi))

    def draw_integer(self, upper_bound: ArrayLike, label: str, *keys: ArrayLike) -> NumpyArray:
        """Draw integers uniformly from [0, `upper_bound`)."""
        return np.asarray(self.draw_uniform(label, *keys) * np.asarray(upper_bound), np.int64)

    def draw_bernoulli(self, probability: ArrayLike, label: str, *keys: ArrayLike) -> NumpyArray:
        return self.draw_uniform(label, *keys) < np.asarray(probability)


def _mix_splitmix64(state: NumpyArray) -> NumpyArray:
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31))
