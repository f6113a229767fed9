"""Structured arrays, a CPU function with a signature, and a CPU reference with prange."""

import math

import numpy as np
from numba import cuda, float64, from_dtype, njit, prange
from numba.extending import register_jitable

Body = np.dtype([("position", np.float64, 3), ("mass", np.float32)], align=True)


@register_jitable
def square(x):
    return x**2


@njit(float64(float64[:], float64[:]), fastmath=True)
def distance(a, b):
    return math.sqrt(square(a[0] - b[0]) + square(a[1] - b[1]) + square(a[2] - b[2]))


@cuda.jit((from_dtype(Body)[:], float64[:]))
def potential(bodies, out):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i >= bodies.size:
        return
    mine = cuda.local.array(3, float64)
    mine[:] = bodies[i].position
    out[i] = 0
    for j, other in enumerate(bodies):
        if j != i:
            out[i] -= other["mass"] / distance(mine, other.position)


@njit
def reference(positions, masses):
    out = np.zeros(len(masses))
    for i in prange(len(masses)):
        for j in range(len(masses)):
            if j != i:
                out[i] -= masses[j] / distance(positions[i], positions[j])
    return out


bodies = np.zeros(50, Body)
bodies["position"], bodies["mass"] = np.random.default_rng(0).random((50, 3)), np.arange(50)
out = cuda.device_array(50)
potential[math.ceil(50 / 32), 32](bodies, out)
np.testing.assert_allclose(out.copy_to_host(), reference(bodies["position"], bodies["mass"]))
