"""Seeded random kernels whose indices are nearly affine give the same in tiers 2 and 3 as in tier 0."""

import random
import re

import numpy as np

from rocprof_py import gcd
from rocprof_py.gcd.engine import program
from tests.fuzzing import seeds
from tests.gcd.assembly import DEVICES
from validation.machine import Machine

WORKGROUPS = [(64, 1), (256, 1), (100, 1), (16, 16), (32, 4), (8, 8), (64, 2)]
TYPES = ["signed char", "unsigned char", "short", "unsigned short", "int", "int", "long", "int3", "int4"]
GROUPS, REACH, OUTPUTS, PATCH = 5, 1 << 21, 48, 16 * 80 * 16
HEAD = """
template <class T> __device__ int fold(T v) { return v + int(long(v) >> 32); }
__device__ int fold(int3 v) { return v.x + 3 * v.y + 5 * v.z; }
__device__ int fold(int4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }
template <class T> __device__ T widen(int v) { return T(v * 0x100000001l); }
template <> __device__ int3 widen(int v) { return {v, v + 1, v + 2}; }
template <> __device__ int4 widen(int v) { return {v, v + 1, v + 2, v + 3}; }
extern "C" __global__ void run(const char* in, char* out, int one, int three) {
  __shared__ int4 tile[512];
  const int x = threadIdx.x, y = threadIdx.y, group = blockIdx.x, own = y * %(across)d + x;
  const int item = group * %(items)d + own;
  int a = item, b = y - 2, sum = 0;
  for (int at = own; at < 512; at += %(items)d) tile[at] = widen<int4>(at * 0x01010101);
  __syncthreads();
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.across, down = self.workgroup = self.random.choice(WORKGROUPS)
        self.items, self.outputs, self.names = self.across * down, 0, ["a", "b"]

    def index(self, depth):
        pick = self.random.choice
        if not depth:
            return pick(["x", "x", "y", "own", "item", "group", "three", "1", "7", "64", *self.names])
        forms = [
            *("A + B", "A + B", "A + B", "A - B", "A * 2", "A * one", "A + y * three * 16", "~A"),
            *("min(A, B)", "max(A, B)", "A & 1023", "A & ~63", "A & 15", "A >> 6", "A * 2 | 1", "A | B"),
            "C ? A : B",
        ]
        fill = {"A": self.index, "B": self.index, "C": self.condition}
        return f"({re.sub('[ABC]', lambda match: fill[match[0]](depth - 1), pick(forms))})"

    def condition(self, depth=1):
        compared = f"{self.index(depth)} {self.random.choice(['<', '>=', '!=', '=='])} {self.index(depth)}"
        return self.random.choice([compared, compared, "item < 300", "x > 0", "own < 64", "sum & 4"])

    def statement(self, depth, is_uniform):
        pick, type_ = self.random.choice, self.random.choice(TYPES)
        kind = pick(["load"] * 3 + ["lds", "lds", "store", "move", "exchange"] + ["if", "loop"] * depth)
        if kind == "load":
            return f"sum = sum * 3 + fold(((const {type_}*)in)[{self.index(pick([0, 1, 1, 2]))}]);"
        if kind == "lds":
            place = pick(["x + 3", "own", "255 - own", "y * 4", "x + y * three", f"{self.index(1)} & 511"])
            return f"sum += fold((({type_}*)tile)[{place}]) ^ fold((({type_}*)tile)[({place}) / 2 * 2]);"
        if kind == "store" and self.outputs < OUTPUTS - 1:
            self.outputs += 1
            return f"(({type_}*)(out + {self.outputs * GROUPS * 256 * 16}))[item] = widen<{type_}>(sum + a);"
        if kind == "exchange" and is_uniform:
            return f"__syncthreads(); (({type_}*)tile)[own] = widen<{type_}>(sum); __syncthreads();"
        if kind == "if":
            one, other = self.statements(2, depth - 1, False), self.statements(pick([0, 1]), depth - 1, False)
            return f"if ({self.condition()}) {{ {one} }} else {{ {other} }}"
        if kind == "loop":
            name = f"k{len(self.names)}"
            start, end, step = pick(
                [("0", "three * 30" if depth == 2 else "three", 1), ("own", "300", self.items)]
            )
            self.names.append(name)
            body = self.statements(3, depth - 1, is_uniform and start == "0")
            self.names.pop()
            head = f"for (int {name} = {start}; {name} < {end}; {name} += {step})"
            return f'_Pragma("nounroll") {head} {{ {body} }}'
        return pick(["a += 3;", "a += 1;", "b = a - x;", "b = 5;", "a = own;", "b += three;"])

    def statements(self, count, depth, is_uniform):
        return "\n".join(self.statement(depth, is_uniform) for _ in range(count))

    def source(self):
        return f"{HEAD % vars(self)} {self.statements(8, 2, True)} ((int3*)out)[item] = {{sum, a, b}}; }}"


@seeds(8)
def test_tier_2_gives_what_tier_0_does(seed, monkeypatch):
    """The automatic choice leaves out blocks that have not run, and knows which lack lanes."""
    monkeypatch.setattr(program, "_TIER2_PAYBACK", 0)
    writer, device = Writer(seed), list(DEVICES.values())[seed % len(DEVICES)]
    source, given = writer.source(), np.random.default_rng(seed).integers(0, 256, 2 * REACH, np.uint8)
    kind = gcd.MemoryKind.MANAGED if seed % 4 == 3 else gcd.MemoryKind.DEVICE
    outcomes = []
    for tier in ("0", "2" if seed % 2 else "auto"):
        machine = Machine(device, tier=tier)
        kernel, out = machine.compile(source).kernels["run"], machine.zeros(OUTPUTS * GROUPS * 4096, np.uint8)
        inputs = machine.zeros(given.shape, np.uint8, kind)
        inputs[:] = given
        outcomes.append([])
        for stride in (1, 2, 1, 1):  # The last is not modelled, unless data steers it.
            out[:] = 0
            result = machine.launch(kernel, GROUPS, writer.workgroup, inputs[REACH:], out, stride, 3)
            outcomes[-1].append((result, out.tobytes()))
    assert machine.gcd.program(kernel).affine_entry(64 if writer.workgroup[1] == 1 else writer.across)
    assert [ours == theirs for ours, theirs in zip(*outcomes, strict=True)] == [True] * 4, source


class LockstepWriter(Writer):
    """Its waves mostly take the same way. Each also works in place, on a patch of memory that is its own."""

    def __init__(self, seed):
        super().__init__(seed)
        self.across, down = self.workgroup = self.random.choice(
            [(256, 1), (192, 1), (16, 16), (64, 3), (128, 2)]
        )
        self.items = self.across * down

    def condition(self, depth=1):
        alike = ["group != 2", "three > 1", "item < 900", "x > 0", "x != 5", "sum != 7", "own < 999"]
        return self.random.choice([*alike * 3, super().condition(depth)])

    def statement(self, depth, is_uniform):
        pick, type_ = self.random.choice, self.random.choice(TYPES)
        if not is_uniform or pick([0, 1, 1]):
            return super().statement(depth, is_uniform)

        def patch():
            pitch = "(own >> 6) * 80 + (own & 63)" if self.across > 64 else "y * 80 + x"
            shift = pick(["0", "0", "0", "one - 1", "one", "9"])
            return f"(({type_}*)(out + {OUTPUTS * GROUPS * 4096} + group * {PATCH}))[{pitch} + {shift}]"

        order = '__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");'
        forms = [
            f"{patch()} = widen<{type_}>(fold({patch()}) + sum + own);",
            f"{patch()} = widen<{type_}>(item); {order} sum += fold({patch()});",
            f"{patch()} = widen<{type_}>(a + own); {order} {patch()} = widen<{type_}>(sum);",
            "sum += __shfl_xor(sum + x, 3);",
        ]
        return f"__syncthreads(); {pick(forms)} __syncthreads();"


@seeds(12)
def test_tier_3_gives_what_tier_0_does(seed):
    writer, device = LockstepWriter(seed), list(DEVICES.values())[seed % len(DEVICES)]
    source, given = writer.source(), np.random.default_rng(seed).integers(0, 256, 2 * REACH, np.uint8)
    outcomes = []
    for tier in ("0", "3"):
        machine = Machine(device, tier=tier, model=False)
        kernel, inputs = machine.compile(source).kernels["run"], machine.array(given)
        out = machine.zeros(GROUPS * (OUTPUTS * 4096 + PATCH), np.uint8)
        outcomes.append([])
        for groups, stride in (
            (GROUPS, 1),
            (GROUPS - 1, 2),
            (1, 1),
        ):  # A new shape is a new chance for tier 3.
            result = machine.launch(kernel, groups, writer.workgroup, inputs[REACH:], out, stride, 3)
            outcomes[-1].append((result, out.tobytes()))
    assert [ours == theirs for ours, theirs in zip(*outcomes, strict=True)] == [True] * 3, source
