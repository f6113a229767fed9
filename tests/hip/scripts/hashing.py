"""Unsigned arithmetic that wraps, dynamic LDS cut in two, and a kernel made from a class's settings."""

import numba
import numpy as np
from numba import cuda, uint32, uint64


@cuda.jit("uint64(uint64)", device=True)
def mix(x):
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    return x ^ (x >> uint64(27))


class Table:
    def __init__(self, buckets):
        self.buckets = buckets

    def kernel(self):
        buckets = self.buckets

        @cuda.jit
        def count(keys, counts, largest):
            raw = cuda.shared.array(0, dtype=numba.uint8)
            tops = raw[: 8 * buckets].view(np.uint64)
            local = raw[8 * buckets :].view(np.uint32)
            t = cuda.threadIdx.x
            if t < buckets:
                tops[t] = local[t] = 0
            cuda.syncthreads()
            hashed = mix(keys[cuda.grid(1)])
            cuda.atomic.add(local, hashed % buckets, uint32(1))
            cuda.atomic.max(tops, hashed % buckets, hashed)
            cuda.syncthreads()
            if t < buckets:
                cuda.atomic.add(counts, t, local[t])
                cuda.atomic.max(largest, t, tops[t])

        return count


keys = np.arange(512, dtype=np.uint64) << np.uint64(40)
counts, largest = np.zeros(8, np.uint32), np.zeros(8, np.uint64)
Table(8).kernel()[4, 128, 0, 8 * 12](keys, counts, largest)

hashed = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
hashed ^= hashed >> 27
assert counts.tolist() == [np.sum(hashed % 8 == bucket) for bucket in range(8)]
assert largest.tolist() == [hashed[hashed % 8 == bucket].max(initial=0) for bucket in range(8)]
