"""Random numbers in kernels: xoroshiro128+, with the interface and the streams of `numba.cuda.random`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from rocprof_py.hip.allocations import NumpyArray
from rocprof_py.hip.arrays import DeviceArray, device_array
from rocprof_py.hip.kernels import Kernel
from rocprof_py.hip.streams import StreamLike
from rocprof_py.runtime import api as runtime

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_states",
    "xoroshiro128p_dtype",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

_device_function = functools.partial(Kernel, device=True)
_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB
"""Blackman and Vigna's polynomial that advances the generator by 2^64 steps."""
_MASK = (1 << 64) - 1


def _step(s0: Any, s1: Any) -> tuple[Any, Any]:
    s1 = s1 ^ s0
    return (s0 << 55 | s0 >> 9) ^ s1 ^ s1 << 14, s1 << 36 | s1 >> 28


_device_step = _device_function(_step)


@_device_function
def xoroshiro128p_next(states: Any, index: int) -> Any:
    """The next 64 bits of generator `index`."""
    state = states[index]
    s0, s1 = state.s0, state.s1
    state.s0, state.s1 = _device_step(s0, s1)
    return s0 + s1


@_device_function
def xoroshiro128p_uniform_float64(states: Any, index: int) -> Any:
    """A number in [0, 1)."""
    return (xoroshiro128p_next(states, index) >> 11) * (1.0 / (1 << 53))


@_device_function
def xoroshiro128p_uniform_float32(states: Any, index: int) -> Any:
    """A number in [0, 1]; as in Numba, rounding can give 1."""
    return np.float32(xoroshiro128p_uniform_float64(states, index))


@_device_function
def xoroshiro128p_normal_float32(states: Any, index: int) -> Any:
    """A standard normal number, by the Box-Muller transform."""
    radius = math.sqrt(np.float32(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(np.float32(math.tau) * xoroshiro128p_uniform_float32(states, index))


@_device_function
def xoroshiro128p_normal_float64(states: Any, index: int) -> Any:
    """A standard normal number. As in Numba, it is made from two numbers of single precision."""
    radius = math.sqrt(-2.0 * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(math.tau * xoroshiro128p_uniform_float32(states, index))


def _split_mix(seed: int) -> int:
    z = seed + 0x9E3779B97F4A7C15 & _MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _MASK
    return z ^ z >> 31


def _jump_matrix() -> NumpyArray:
    """The jump is linear in the state's 128 bits. Row i is where it takes the state with only bit i set."""
    s0, s1 = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view(np.uint64).T
    rows = np.zeros((128, 2), np.uint64)
    for bit in range(128):
        if _JUMP >> bit & 1:
            rows ^= np.stack([s0, s1], axis=1)
        s0, s1 = _step(s0, s1)
    return rows


def _apply(matrix: NumpyArray, states: NumpyArray) -> NumpyArray:
    result = np.zeros_like(states)
    for position, column in enumerate(states.view(np.uint8).T):
        table = np.zeros((1, 2), np.uint64)
        for row in matrix[8 * position : 8 * position + 8]:
            table = np.concatenate([table, table ^ row])
        result ^= table[column]
    return result


def _initial_states(count: int, seed: int, first: int) -> NumpyArray:
    """States that are 2^64 steps apart, starting `first` jumps after the seed's."""
    states = np.full((1, 2), _split_mix(seed), np.uint64)
    matrix = _jump_matrix()
    while first or len(states) < count:
        if first & 1:
            states = _apply(matrix, states)
        if len(states) < count:
            states = np.concatenate([states, _apply(matrix, states[: count - len(states)])])
        matrix, first = _apply(matrix, matrix), first >> 1
    return states[:count].view(xoroshiro128p_dtype).reshape(count)


def init_xoroshiro128p_states(
    states: DeviceArray, seed: int, subsequence_start: int = 0, stream: StreamLike = 0
) -> None:
    """Seed an array of generators, each on a subsequence of its own."""
    with runtime.paused():
        initial = _initial_states(states.size, int(seed), max(int(subsequence_start), 0))
    states.copy_to_device(initial.reshape(states.shape), stream)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: StreamLike = 0
) -> DeviceArray:
    """A device array of `n` seeded generators, usually one for each thread."""
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states
