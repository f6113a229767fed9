"""Code objects and the address space."""

import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py import gcd
from rocprof_py.errors import RocprofError
from rocprof_py.gcd.engine.flow import Flow
from rocprof_py.gcd.inspection.source import SourceMap
from tests.fuzzing import examples
from tests.gcd.assembly import assemble

CODE = assemble(
    "v_mov_b32 v1, 1", group_segment_fixed_size=100, next_free_vgpr=122, accum_offset=124, next_free_sgpr=68
)


def test_resources_are_reported_as_rocprof_does():
    """Hardware gives these figures for a kernel of 122 vector and 68 scalar registers."""
    descriptor = gcd.CodeObject(CODE).kernels["test"].descriptor
    assert (descriptor.arch_vgprs, descriptor.accum_vgprs, descriptor.sgprs, descriptor.lds_bytes) == (
        124,
        4,
        80,
        100,
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not a valid code object"),
        (CODE[:1000], "truncated|not a valid"),
        (CODE[:48] + b"\x30" + CODE[49:], "not for gfx90a"),
    ],
    ids=["empty", "truncated", "gfx908"],
)
def test_a_bad_code_object_names_its_file(data, words):
    with pytest.raises(RocprofError, match=f"^bad.co: .*({words})"):
        gcd.CodeObject(data, "bad.co")


@examples(400)
@given(st.lists(st.tuples(st.integers(0, len(CODE) - 1), st.integers(0, 255)), min_size=1, max_size=6))
def test_damage_gives_an_error_or_a_kernel(changes):
    data = bytearray(CODE)
    for offset, value in changes:
        data[offset] = value
    with contextlib.suppress(RocprofError):
        code = gcd.CodeObject(bytes(data))
        assert len(code.relocated(1 << 40)) == len(code.image) < 1 << 30
        for kernel in code.kernels.values():
            assert Flow(code, kernel).blocks
            assert SourceMap(code).line(kernel.entry) is None


def test_allocations_are_apart_zeroed_and_reused():
    memory = gcd.AddressSpace()
    sizes = [1, 0, 65536, 3 << 20, 100]
    first = [memory.allocate(size) for size in sizes]
    by_address = sorted(first, key=lambda allocation: allocation.address)
    assert all(b.address - a.end >= 65536 for a, b in itertools.pairwise(by_address))
    assert [memory.find(a.end - 1) for a in first if a.size] == [a for a in first if a.size]
    assert memory.find(first[0].end) is None
    for allocation in first[::2] + first[1::2]:
        memory.free(allocation.address)
    assert memory.fingerprint == 0
    assert [memory.allocate(size) for size in sizes] == first
    with pytest.raises(MemoryError):
        memory.allocate(1 << 41)
