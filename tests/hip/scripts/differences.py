"""Where `numba.cuda` differs from `rocprof_py.hip`."""

import numpy as np
import pytest
from numba import cuda
from numba.core.errors import TypingError
from numba.cuda.cudadrv.devicearray import DeviceNDArray, auto_device

from rocprof_py import hip
from rocprof_py.errors import RocprofError

matrix = np.arange(12.0).reshape(3, 4)
theirs, ours = cuda.to_device(matrix)[::2], hip.to_device(matrix)
copy = theirs.T
assert copy.strides == (16, 8) and copy.T.strides == (32, 8)
theirs[0, 1] = -1
np.testing.assert_array_equal(copy.copy_to_host(), matrix[::2].T)
assert cuda.to_device(ours).T.data_ptr() == ours.data_ptr()

with pytest.raises(ValueError, match="not contiguous"):
    auto_device(matrix[:, ::2])
assert auto_device(np.broadcast_to(matrix, (2, 3, 4)))[0].shape == (2, 3, 4)


@cuda.jit
def seven(out):
    out[0] = 7


for dtype in np.int32, np.float32:
    out = DeviceNDArray((1,), (4,), dtype)
    seven[1, 1](out)
    assert out[0] == 7

assert seven.stats.cache_hits.total() + seven.stats.cache_misses.total() == 2
again = cuda.jit(seven.py_func)
again[1, 1, cuda.external_stream(2)](out)
assert (again.stats.cache_hits.total(), again.stats.cache_misses.total()) == (1, 0)
wrong = cuda.external_stream(0xBAD)
with pytest.raises(RocprofError, match="0xbad is not the handle"):
    wrong.synchronize()

signed, unsigned = cuda.jit("void(int32[::1])")(seven), np.zeros(1, np.uint32)
signed[1, 1](unsigned)
assert unsigned[0] == 7
with pytest.raises(TypeError, match="signature takes"):
    signed[1, 1](np.zeros(1, np.float32))

with pytest.raises(TypingError, match="has to be known"):

    @cuda.jit("void(int64)")
    def mistaken(n):
        cuda.shared.array(n, np.float32)


@cuda.jit("void(int64)")
def never_launched(n):
    np.empty(n)
