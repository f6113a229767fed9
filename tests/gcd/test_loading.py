"""Code objects and the address space."""

import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py import gcd
from rocprof_py.errors import RocprofError
from rocprof_py.gcd.engine.flow import Flow
from rocprof_py.gcd.inspection.source_lines import SourceMap, demangled
from tests.fuzzing import examples
from tests.gcd.assembly import assemble
from validation.machine import Machine

CODE = assemble(
    "v_mov_b32 v1, 1", group_segment_fixed_size=100, next_free_vgpr=122, accum_offset=124, next_free_sgpr=68
)


def test_only_a_mangled_name_is_demangled():
    assert [demangled(name) for name in ("f", "Pi", "_Z1fPi", "_Z")] == ["f", "Pi", "f(int*)", "_Z"]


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
        (CODE[:48] + b"\x36" + CODE[49:], "not for an AMD Instinct GPU"),
    ],
    ids=["empty", "truncated", "gfx1030"],
)
def test_a_bad_code_object_names_its_file(data, words):
    with pytest.raises(RocprofError, match=f"^bad.co: .*({words})"):
        gcd.CodeObject(data, "bad.co")


def test_separate_accumulation_registers_are_as_many_as_the_others():
    """An MI100 gives 8 and 8 for a kernel of 5 vector registers."""
    descriptor = gcd.CodeObject(assemble("", target="gfx908", next_free_vgpr=5)).kernels["test"].descriptor
    assert (descriptor.arch_vgprs, descriptor.accum_vgprs, descriptor.vgprs) == (8, 8, 8)


@pytest.mark.parametrize(
    ("flags", "name"),
    [(0x30, "gfx908"), (0x40, "gfx942"), (0x4B, "gfx942"), (0x5F, "gfx942"), (0x4F, "gfx950")],
)
def test_a_device_refuses_another_architectures_code(flags, name):
    code = gcd.CodeObject(CODE[:48] + bytes([flags]) + CODE[49:], "other.co")
    with pytest.raises(
        RocprofError, match=f"^other.co: .* is for {name}, and the device is a gfx90a"
    ) as caught:
        Machine().gcd.load(code)
    assert "--offload-arch=gfx90a" in caught.value.remedy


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
