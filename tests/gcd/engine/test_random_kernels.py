"""Seeded random C++ functions give the same bits on every tier and on the host's CPU."""

import ctypes
import random
import re

import numpy as np
import pytest

from rocprof_py.gcd.engine import jit
from rocprof_py.native import cache, zig
from tests.fuzzing import seeds
from tests.gcd.assembly import DEVICES, TIERS
from validation.machine import Machine

ITEMS, THREADS = 480, 96
INTEGERS = ("u32", "i32", "u64", "i64", "u16", "i16", "u8")
FLOATS = ("float", "double")
FLAGS = ("-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-strict-aliasing", "-w")

PRELUDE = """
typedef unsigned u32; typedef int i32; typedef unsigned long u64; typedef long i64;
typedef unsigned short u16; typedef short i16; typedef unsigned char u8;
template <class T> FUNCTION T tame(T x) { return x > T(-1e9) && x < T(1e9) ? x : T(0.375); }
template <class T> FUNCTION u64 bits(T x) {
  u64 b = 0;
  if (x == x) __builtin_memcpy(&b, &x, sizeof x);
  return b;
}
"""
KERNEL = """
extern "C" __global__ void kernel(const u64* in, u64* out) {
  __shared__ u64 neighbours[%(threads)d];
  u32 item = blockIdx.x * blockDim.x + threadIdx.x;
  neighbours[threadIdx.x] = compute(in, item, blockIdx.x);
  __syncthreads();
  out[item] = neighbours[%(threads)d - 1 - threadIdx.x];
}
"""
HOST = """
extern "C" void host(const u64* in, u64* out) {
  for (u32 item = 0; item < %(items)d; item++)
    out[item / %(threads)d * %(threads)d + %(threads)d - 1 - item %% %(threads)d] =
        compute(in, item, item / %(threads)d);
}
"""


class Writer:
    """A function of two variables of each type, with branches, loops, calls, a local array and gathers."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def variable(self, type_):
        return f"{type_}_{self.random.randrange(2)}"

    def condition(self, depth=1):
        type_, symbol = self.random.choice(INTEGERS + FLOATS), self.random.choice(("<", ">=", "!=", "<="))
        plain = f"({self.expression(type_, depth)} {symbol} {self.expression(type_, depth)})"
        return self.random.choice(
            (plain, plain, f"(group & {self.random.randrange(1, 4)})", f"(item % 7 < 4 && {plain})")
        )

    def expression(self, type_, depth):
        pick = self.random.choice
        if depth == 0:
            return (
                f"{type_}({pick([self.variable(type_)] * 5 + ['3', '-17', '1000003', 'group'])})"
                if type_ in INTEGERS
                else pick([self.variable(type_)] * 5 + [f"{type_}(0.1)", f"{type_}(2)", f"{type_}(group)"])
            )
        if type_ in FLOATS:
            f = "f" if type_ == "float" else ""
            forms = [
                *("A + B", "A - B", "A * B", "A / B", "-A", "C ? A : B", f"__builtin_fma{f}(A, B, A)"),
                *(f"__builtin_{name}{f}(A)" for name in ("fabs", "floor", "trunc", "rint")),
                *(f"__builtin_sqrt{f}(__builtin_fabs{f}(A))", f"__builtin_copysign{f}(A, tame(B))", "I", "F"),
            ]
        else:
            width = int(type_[1:])
            forms = [
                *(
                    "A + B",
                    "A - B",
                    "A * B",
                    "A & B",
                    "A | B",
                    "A ^ B",
                    "~A",
                    "C ? A : B",
                    "I",
                    "i32(tame(F))",
                    "bits(F)",
                ),
                *(
                    f"u64(A) << (B & {width - 1})",
                    f"A >> (B & {width - 1})",
                    "A / ((B & 0x7ff7) + 1)",
                    "A % ((B & 255) + 1)",
                ),
                *(
                    "A / 10",
                    "__builtin_popcountl(A)",
                    "__builtin_clzl(A | 1)",
                    "__builtin_bswap32(A)",
                    "mingle(A, B)",
                ),
                *("local[A & 15]", f"in[u32(A) % {ITEMS}]", "u64(u32(A)) * u32(B) >> 32"),
            ]
        fill = {
            "A": lambda: self.expression(type_, depth - 1),
            "B": lambda: self.expression(type_, depth - 1),
            "C": lambda: self.condition(depth - 1),
            "I": lambda: self.expression(pick(INTEGERS), depth - 1),
            "F": lambda: self.expression(pick(FLOATS), depth - 1),
        }
        return f"{type_}({re.sub(r'[ABCIF]', lambda match: fill[match[0]](), pick(forms))})"

    def statements(self, count, depth):
        return "\n".join(self.statement(depth) for _ in range(count))

    def statement(self, depth):
        kind = self.random.random()
        if depth and kind < 0.2:
            one, other = self.statements(2, depth - 1), self.statements(2, depth - 1)
            return f"if ({self.condition()}) {{ {one} }} else {{ {other} }}"
        if depth and kind < 0.35:
            self.loops += 1
            n, exit_ = f"n{self.loops}", self.random.choice(("break", "continue"))
            body = f"{self.statement(depth - 1)} if ({self.condition()}) {exit_}; {self.statement(depth - 1)}"
            return f"for (u32 {n} = {self.variable('u32')} & 7; {n}; {n}--) {{ {body} }}"
        if kind > 0.9:
            return f"local[{self.variable('u32')} & 15] = {self.expression('u32', 1)};"
        type_ = self.random.choice(INTEGERS + FLOATS)
        value = self.expression(type_, 2)
        target = f"{self.variable(type_)} {'+=' if type_ in INTEGERS else '='}"
        return f"{target} {value}; sum = sum * 31 + bits({self.variable(type_)});"

    def source(self):
        names = [(type_, f"{type_}_{n}") for type_ in INTEGERS + FLOATS for n in range(2)]
        start = {"float": "float(i32(%s)) / 65536", "double": "double(i64(%s)) / 1e15"}
        declarations = "".join(
            f"{type_} {name} = {start.get(type_, '%s') % f'in[(item + {37 * n}) % {ITEMS}]'};\n"
            for n, (type_, name) in enumerate(names)
        )
        return f"""{PRELUDE}
            __attribute__((noinline))
            FUNCTION u64 mingle(u64 a, u64 b) {{ return a & 1 ? a * 3 + b : a >> 1; }}
            FUNCTION u64 compute(const u64* in, u32 item, u32 group) {{
              u64 sum = 0;
              u32 local[16];
              for (u32 n = 0; n < 16; n++) local[n] = item * n;
              {declarations}
              {self.statements(9, 2)}
              return sum {"".join(f"+ bits({name})" for _, name in names)};
            }}"""


def on_host(source, given, folder):
    def build():
        (folder / "host.cpp").write_text(source)
        flags = ("-target", zig.host_triple(), "-O1", "-fPIC", "-DFUNCTION=static", *FLAGS)
        zig.run(["clang", *flags, "-c", "host.cpp", "-o", "host.o"], cwd=folder)
        zig.run(["ld.lld", "-shared", "host.o", "-o", "host.so"], cwd=folder)
        return (folder / "host.so").read_bytes()

    output = np.zeros_like(given)
    library = ctypes.CDLL(str(cache.fetch_file("tests", [source, zig.version(), *FLAGS], ".so", build)))
    library.host(*(ctypes.c_void_p(array.ctypes.data) for array in (given, output)))
    return output


# Seed 1 also guards the choice of compiler: LLVM 22 gets one of its nested branches wrong.
@seeds(12)
def test_the_tiers_and_the_host_agree(seed, tmp_path):
    compare_with_host("gfx90a", seed, tmp_path)


@seeds(2)
@pytest.mark.parametrize("target", ["gfx942", "gfx908"])
def test_the_other_architectures_agree_too(target, seed, tmp_path):
    compare_with_host(target, seed, tmp_path)


def compare_with_host(target, seed, tmp_path):
    source, sizes = Writer(seed).source(), {"threads": THREADS, "items": ITEMS}
    given = np.random.default_rng(seed).integers(0, 2**64, ITEMS, np.uint64)
    expected = on_host(source + HOST % sizes, given, tmp_path)
    assert len(set(expected)) > ITEMS // 2

    results = []
    for tier in TIERS:
        machine = Machine(DEVICES[target], tier=tier)
        level = {1: "-O1", 5: "-O1", 7: "-O0"}.get(seed, "-O3")
        kernel = machine.compile(
            source + KERNEL % sizes, "-DFUNCTION=static __device__", level, *FLAGS
        ).kernels["kernel"]
        output = machine.zeros(ITEMS, np.uint64)
        results.append(machine.launch(kernel, ITEMS // THREADS, THREADS, machine.array(given), output))
        np.testing.assert_array_equal(output, expected, f"tier {tier}")
    assert results[0] == results[1]


def test_generated_code_has_no_masked_stores():
    """They are several times slower than blending on AMD's CPUs."""
    machine = Machine(tier="1")
    kernel = machine.compile(
        Writer(0).source() + KERNEL % {"threads": THREADS}, "-DFUNCTION=static __device__", *FLAGS
    ).kernels["kernel"]
    program = machine.gcd.program(kernel)
    assembly = jit.assembly(program.tier1_ir(program.tables.translatable))
    assert "keep_inactive" in assembly
    assert "maskmov" not in assembly
