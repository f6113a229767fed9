"""The six kernels, with their sizes and data."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Workload:
    name: str
    dtype: str
    size: int
    """The elements, or the side of a square grid."""
    peer_size: int
    """Oclgrind runs this size and twice it, and Numba's simulator a quarter of it."""
    square: bool = False

    @property
    def workgroup(self):
        return (16, 16) if self.square else (256,)

    def groups(self, size):
        return tuple(size // side for side in self.workgroup)

    def work(self, size):
        """What the time grows with."""
        return size ** (3 if self.name == "matmul" else len(self.workgroup))

    def arrays(self, size):
        random, count = np.random.default_rng(0), size ** len(self.workgroup)
        first, second = random.random((2, count)).astype(self.dtype)
        second = random.permutation(count).astype(np.int32) if self.name == "gather" else second
        return first, second, np.zeros(count, self.dtype)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("saxpy", "f4", 1 << 22, 1 << 16),
        Workload("stencil", "f8", 2048, 192, square=True),
        Workload("matmul", "f4", 512, 64, square=True),
        Workload("reduction", "f4", 1 << 22, 1 << 13),
        Workload("gather", "f4", 1 << 21, 1 << 16),
        Workload("division", "f8", 1 << 20, 1 << 14),
    )
}
