"""Random numbers. Each job has its own stream, so that the depth does not change the truth."""

from enum import IntEnum

import numpy as np

from bcaller.native.jit import Array, inline


class Job(IntEnum):
    REFERENCE = 0
    POPULATION = 1
    READS = 2
    SPIKES = 3
    PATIENTS = 4


def generator(seed: int, job: Job, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(job, *place)))


def kernel_state(random: np.random.Generator) -> Array:
    """The state for `draw`, which compiles and runs faster in a kernel than numpy's generator."""
    return random.integers(2**64, size=1, dtype=np.uint64)


@inline
def draw(state: Array) -> int:
    """63 random bits, from SplitMix64 (Steele, Lea and Flood)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1)))


@inline
def uniform(state: Array) -> float:
    """A number in [0, 1)."""
    return (draw(state) >> 10) * 2.0**-53


@inline
def exponential(state: Array) -> float:
    return -np.log(1 - uniform(state))
