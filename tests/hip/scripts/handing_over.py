"""A worker is sent a local kernel and a handle on its parent's array."""

import multiprocessing

import numpy as np
from numba import cuda


def work(kernel, handle, raw):
    with handle as array:
        kernel[1, array.size](array)
        cuda.synchronize()
    raw.open_array(cuda.current_context(), 1, np.int64)[0] = raw.size
    raw.close()


def main():
    step = 10

    @cuda.jit
    def shift(a):
        a[cuda.grid(1)] += step

    array = cuda.to_device(np.arange(4))
    worker = multiprocessing.get_context("spawn").Process(
        target=work,
        args=(shift, array[1:].get_ipc_handle(), cuda.current_context().get_ipc_handle(array.gpu_data)),
    )
    worker.start()
    worker.join()
    print(array.copy_to_host())


if __name__ == "__main__":
    main()
