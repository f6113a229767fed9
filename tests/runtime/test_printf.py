"""Buffered device printf, assert and malloc. Hostcalls are tested with hipcc's binaries."""

import struct

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.errors import GpuFault
from rocprof_py.runtime.hsa import printf

SOURCE = r"""
__global__ void chosen(int which) { printf(which ? "one %d\n" : "zero %d\n", 5); }
__global__ void flood(const char* text) { printf("%s\n", text); }
__global__ void checked(int limit) { printf("lane %u\n", threadIdx.x); assert(threadIdx.x < limit); }
__global__ void churn(int* sums) {
  for (int round = 0; round < 300; ++round) {
    int* block = (int*)malloc(1000);
    block[249] = threadIdx.x;
    __syncthreads();
    sums[threadIdx.x] += *(volatile int*)(block + 249);
    free(block);
  }
  sums[threadIdx.x] += malloc(1 << 30) != nullptr;
}
"""


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        (b"%d %u %ld %hx", struct.pack("4Q", *[(1 << 64) - 1] * 4), b"-1 4294967295 -1 ffff"),
        (b"%#o|%+05.1f|%a", struct.pack("Qdd", 8, 2.25, 1.5), b"010|+02.2|0x1.8p+0"),
        (b"%*.*f|", struct.pack("qqd", -6, -1, 1), b"1.000000|"),
        (b"%s%5s", b"12345678".ljust(16, b"\0") + b"ab".ljust(8, b"\0"), b"12345678   ab"),
        (b"%d and %d, 100%", struct.pack("q", 1), b"1 and %d, 100%"),
        (b"[%n]", bytes(8), b"[]"),
    ],
)
def test_conversions_follow_c(text, data, expected):
    assert printf.render(text, printf.Arguments(data)) == expected


def test_a_format_that_is_chosen_at_run_time(capsys):
    kernel = hip.RawKernel(SOURCE, "chosen")

    for which in (0, 1):
        kernel(1, 1, (which,))

    assert capsys.readouterr().out == "zero 5\none 5\n"


def test_a_full_buffer_is_reported_and_starts_empty_next_time(capsys, monkeypatch):
    monkeypatch.setattr(printf, "BUFFER_BYTES", 1000)
    monkeypatch.setattr(printf, "_buffers", {})
    kernel, text = hip.RawKernel(SOURCE, "flood"), np.frombuffer(b"x" * 80 + b"\0", np.uint8)

    kernel(1, 128, (text,))
    full = capsys.readouterr()
    kernel(1, 2, (text,))

    assert full.out.splitlines() == ["x" * 80] * 9  # records of 4 + 8 + 88 bytes, in 992
    assert "filled its printf buffer" in full.err
    assert capsys.readouterr() == (("x" * 80 + "\n") * 2, "")


def test_what_was_printed_before_a_failed_assert_is_kept(capsys):
    with pytest.raises(GpuFault):
        hip.RawKernel(SOURCE, "checked")(1, 2, (1,))

    out, err = capsys.readouterr()
    assert out == "lane 0\nlane 1\n"
    assert "test_printf.py:15: void checked(int): Device-side assertion `threadIdx.x < limit' failed." in err


def test_freed_device_memory_is_used_again_and_never_shared():
    sums = np.zeros(70, np.int32)

    hip.RawKernel(SOURCE, "churn")(1, 70, (sums,))  # 21 MB in all, from a heap of 8

    np.testing.assert_array_equal(sums, 300 * np.arange(70))
