"""An autotuned Triton kernel. It needs the `triton` extra: `rocprof-py --stats examples/triton_add.py`."""

import numpy as np
import triton
import triton.language as tl

from rocprof_py import hip

N = 1 << 20


@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024, 4096)], key=["n"])
@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, inside) + tl.load(y + offsets, inside), inside)


def main():
    host_x, host_y = np.random.default_rng(0).random((2, N), np.float32)
    x, y = hip.to_device(host_x), hip.to_device(host_y)
    out = hip.device_array_like(x)

    add[lambda meta: (triton.cdiv(N, meta["BLOCK"]),)](x, y, out, N)

    np.testing.assert_array_equal(out.copy_to_host(), host_x + host_y)
    print(f"the sum matches NumPy, and the fastest block size is {add.best_config.kwargs['BLOCK']}")


if __name__ == "__main__":
    main()
