"""Overlaps copies with kernels: the same work on one stream, and then in chunks on four.

Open the trace of `rocprof-py --hip-trace --roctx-trace --host-time none examples/streams.py` to see it.
"""

import math

import numpy as np

from rocprof_py import hip, roctx

N = 1 << 22
THREADS = 256
CHUNKS = 4


@hip.jit
def damped_wave(values):
    i = hip.grid(1)
    if i < values.size:
        values[i] = math.exp(-values[i]) * math.cos(values[i])


def pipeline(source, result, work, streams):
    """Copy in, compute and copy out, a chunk on each stream. Returns the milliseconds that it took."""
    length = N // len(streams)
    start, stop = hip.event(), hip.event()
    start.record()
    for index, stream in enumerate(streams):
        chunk = slice(index * length, (index + 1) * length)
        work[chunk].copy_to_device(source[chunk], stream)
        damped_wave.forall(length, THREADS, stream)(work[chunk])
        work[chunk].copy_to_host(result[chunk], stream)
    stop.record()
    stop.synchronize()
    return start.elapsed_time(stop)


def main():
    # Only pinned memory lets a copy run while the host goes on.
    source, result = hip.pinned_array(N, np.float32), hip.pinned_array(N, np.float32)
    source[:] = np.linspace(0, 1, N)
    work = hip.device_array(N, np.float32)
    streams = [hip.stream() for _ in range(CHUNKS)]
    damped_wave.specialize(work)

    for count in (1, CHUNKS):
        result[:] = 0
        with roctx.range(f"{count} streams"):
            milliseconds = pipeline(source, result, work, streams[:count])
        np.testing.assert_allclose(result, np.exp(-source) * np.cos(source), rtol=1e-5)
        print(f"{count} streams: {milliseconds:.2f} ms (simulated), and the result matches NumPy")


if __name__ == "__main__":
    main()
