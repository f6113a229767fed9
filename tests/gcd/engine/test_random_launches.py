"""Seeded random launches give every work-item what NumPy works out for it on the host.

A kernel reads only some of its ids and hidden arguments, since the compiler enables no others. So it cannot
tell all work-items apart: those with the same ids store the same value in one place, or add it there.
"""

import math
import random
import runpy
import struct
from pathlib import Path

import numpy as np
import pytest

from rocprof_py import gcd, hip
from rocprof_py.compiler import compile_hip
from rocprof_py.compiler.opencl import compile_opencl
from rocprof_py.compiler.python import program, types
from rocprof_py.errors import GpuFault
from rocprof_py.native import bundles
from rocprof_py.targets import load_device
from tests.command import hipcc
from tests.fuzzing import seeds
from tests.gcd.assembly import DEVICES, TIERS, assemble
from validation.machine import Machine

WORKGROUPS = [
    (1, 1, 1),
    (8, 4, 2),
    (8, 8, 3),
    (16, 16, 1),
    (32, 2, 4),
    (64, 3, 2),
    (128, 1, 1),
    (1, 64, 2),
    (1024, 1, 1),
]
IDS = [f"{name}.{axis}" for name in ("threadIdx", "blockIdx") for axis in "xyz"] + ["lane"]
SIZES = [f"{name}.{axis}" for name in ("blockDim", "gridDim") for axis in "xyz"]
OPENCL = {"threadIdx": "local_id", "blockIdx": "group_id", "blockDim": "local_size", "gridDim": "num_groups"}
COMPILERS = ["hip", "python", "hip", "opencl", "hip", "python", "hip", "hipcc"]


class Case:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.compiler = COMPILERS[seed % len(COMPILERS)]
        self.workgroup = pick.choice(
            [*WORKGROUPS, *(tuple(pick.randint(1, 10) for _ in "xyz") for _ in range(6))]
        )
        self.groups = tuple(pick.choice((1, 2, 3, 5)) for _ in "xyz")
        self.grid = self.whole_grid = tuple(map(math.prod, zip(self.workgroup, self.groups, strict=True)))
        self.ids = [name for name in IDS if pick.random() < 0.45]
        self.sizes = [name for name in SIZES if pick.random() < 0.3]
        if pick.random() < 0.35:  # Compilers disagree on the sizes that such a grid reports.
            self.grid = tuple(
                items - pick.randrange(size) for items, size in zip(self.grid, self.workgroup, strict=True)
            )
            self.sizes = []
        self.private_words, self.depth = pick.choice((0, 0, 5, 300)), pick.choice((0, 0, 0, 6))
        self.static_words, self.dynamic_words = pick.choice((0, 3, 1000)), pick.choice((0, 0, 1, 129, 9000))
        if self.compiler == "opencl":  # It has no recursion, and its dynamic LDS is an argument.
            self.depth = self.dynamic_words = 0
        self.adds, self.in_function = pick.random() < 0.5, pick.random() < 0.25
        self.options = pick.choice(
            [["-O3"]] * 4 + [["-O1"], ["-O0"], ["-O3", "-mllvm", "-amdgpu-kernarg-preload-count=16"]]
        )
        self.extents = dict(zip(IDS, (*self.workgroup, *self.groups, 64), strict=True))
        self.places = math.prod(self.extents[name] for name in self.ids)

    def lines(self, spell):
        """Assignments that read alike in C and Python. `n` is 3 at run time, and `place` ends as it began."""
        place = " + ".join(
            f"{spell(name)} * {math.prod(map(self.extents.get, self.ids[:at]))}"
            for at, name in enumerate(self.ids)
        )
        yield f"place = {place or 0}"
        yield "value = place * 3 + 1" + "".join(
            f" + {spell(name)} * {7 + at}" for at, name in enumerate(self.sizes)
        )
        if self.private_words:
            yield f"own[(place + n) % {self.private_words}] = value"
            yield f"own[(place + n + 1) % {self.private_words}] = 0"
            yield f"value = own[(place + 3) % {self.private_words}]"
        if self.depth:
            yield f"value = value + descend(n + {self.depth - 3})"
        shared = {
            name: words
            for name, words in (("fixed", self.static_words), ("sized", self.dynamic_words))
            if words
        }
        for name, words in shared.items():
            yield f"{name}[{words - 1} - place % {words}] = place % {words} + {len(name) + ord(name[0])}"
        if shared:
            yield spell("barrier")
        for name, words in shared.items():
            yield f"value = value + {name}[{words + 2} - n - place % {words}]"
        if self.dynamic_words and self.compiler == "python":
            yield "value = value + len(sized)"

    def expected(self):
        position = np.indices(self.grid).reshape(3, -1)
        block, thread = np.divmod(position, np.array(self.workgroup)[:, None])
        size = np.minimum(
            np.array(self.grid)[:, None] - block * np.array(self.workgroup)[:, None],
            np.array(self.workgroup)[:, None],
        )
        lane = (thread[0] + size[0] * (thread[1] + size[1] * thread[2])) % 64
        known = dict(zip(IDS + SIZES, (*thread, *block, lane, *self.workgroup, *self.groups), strict=True))
        place = np.ravel_multi_index(
            [0 * lane, *map(known.get, self.ids[::-1])], [1, *map(self.extents.get, self.ids[::-1])]
        )
        value = place * 3 + 1 + sum(known[name] * (7 + at) for at, name in enumerate(self.sizes))
        value += self.depth * (self.depth + 1) // 2
        for words, added in ((self.static_words, 107), (self.dynamic_words, 120)):
            value += place % words + added if words else 0
        value += self.dynamic_words * (self.compiler == "python")
        out = np.zeros(self.places, np.uint32)
        (np.add if self.adds else np.maximum).at(out, place, value.astype(np.uint32))
        return out

    def c_source(self):
        opencl = self.compiler == "opencl"

        def spell(name):
            if "." in name:
                return f"get_{OPENCL[name[:-2]]}({'xyz'.index(name[-1])})" if opencl else name
            barrier = "barrier(CLK_LOCAL_MEM_FENCE)" if opencl else "__syncthreads()"
            return (
                barrier
                if name == "barrier"
                else "__builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))"
            )

        first, *rest = self.lines(spell)
        device, kernel, shared, space, add = (
            ("", "__kernel", "__local", "__global", "atomic_add")
            if opencl
            else ("__device__", 'extern "C" __global__', "__shared__", "", "atomicAdd")
        )
        inlining = "noinline" if self.in_function else "always_inline"
        return f"""{"" if opencl else "#include <hip/hip_runtime.h>"}
            {device} __attribute__((noinline)) int descend(int n) {{
              volatile int pad[4];
              pad[n & 3] = n;
              return n ? descend(n - 1) + pad[n & 3] : 0;
            }}
            static {device} __attribute__(({inlining})) unsigned find() {{ unsigned {first}; return place; }}
            {kernel} __attribute__((amdgpu_flat_work_group_size(1, 1024)))
            void run({space} unsigned* out, int n) {{
              {shared} unsigned fixed[{self.static_words or 1}];
              {"" if opencl else "extern __shared__ unsigned sized[];"}
              unsigned own[{self.private_words or 1}], place = find(), value;
              {"; ".join(rest)};
              {f"{add}(out + place, value)" if self.adds else "out[place] = value"};
            }}"""

    def python_function(self):
        words = {"barrier": "hip.syncthreads()", "lane": "hip.laneid"}
        body = [
            f"fixed = hip.shared.array({self.static_words or 1}, np.uint32)",
            "sized = hip.shared.array(0, np.uint32)",
            f"own = hip.local.array({self.private_words or 1}, np.uint32)",
            *self.lines(lambda name: words.get(name, f"hip.{name}")),
            "hip.atomic.add(out, place, value)" if self.adds else "out[place] = value",
        ]
        head = "import numpy as np\nfrom rocprof_py import hip\n@hip.jit('int64(int64)', device=True)\n"
        descend = "def descend(n):\n    return descend(n - 1) + n if n else 0\n"
        Path("generated.py").write_text(f"{head}{descend}def run(out, n):\n    " + "\n    ".join(body))
        return runpy.run_path(str(Path("generated.py").absolute()))["run"]

    def code_object(self, architecture):
        if self.compiler == "python":
            kinds = (types.Array(types.uint32, 1, "C"), types.int32)
            return compile_hip(
                program.translate(self.python_function(), kinds).source,
                program.COMPILER_OPTIONS,
                architecture=architecture,
            )
        if self.compiler == "hipcc":
            Path("kernel.hip").write_text(self.c_source())
            bundle = hipcc("kernel.hip", "--genco", "-O3", target=architecture.name)
            return bundles.unwrap(Path(bundle).read_bytes(), architecture.name)
        return (compile_opencl if self.compiler == "opencl" else compile_hip)(
            self.c_source(), self.options, architecture=architecture
        )


@seeds(12)
def test_every_tier_gives_what_the_host_works_out(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = Case(seed)
    device = list(DEVICES.values())[seed % len(DEVICES)]
    if case.compiler == "hipcc" and device == "mi300x":  # Debian's is too old for it.
        device = "mi100"
    code, expected, results = case.code_object(load_device(device).architecture), case.expected(), []
    for tier in TIERS:
        machine = Machine(device, tier=tier)
        kernel, out = machine.load(code).kernels["run"], machine.zeros(case.places, np.uint32)
        array = struct.pack("<3Q", out.ctypes.data, out.size, 4) if case.compiler == "python" else out
        launch = machine.describe(kernel, case.groups, case.workgroup, array, 3, lds=4 * case.dynamic_words)
        for _ in range(2):  # The second may repeat the first without the model.
            out[:] = 0
            results.append(machine.gcd.dispatch(kernel, launch._replace(grid=case.grid)))
            np.testing.assert_array_equal(out, expected, f"tier {tier} of {vars(case)}")
    assert results[:2] == results[2:4] == results[4:]
    assert results[0] == results[1] or machine.device.chip.infinity_cache_bytes

    if case.grid == case.whole_grid and case.compiler in (
        "python",
        "hip",
    ):  # And with the runtime's arguments.
        out, lds = np.zeros_like(expected), 4 * case.dynamic_words
        if case.compiler == "python":
            hip.jit(case.python_function())[case.groups, case.workgroup, 0, lds](out, np.int32(3))
        else:
            hip.RawKernel(case.c_source(), "run", tuple(case.options))(
                case.groups, case.workgroup, (out, 3), lds
            )
        np.testing.assert_array_equal(out, expected, str(vars(case)))


# The order in which the dispatcher fills scalar registers, from LLVM's guide to its AMDGPU back end.
REGISTERS = {
    "user_sgpr_private_segment_buffer": 4,
    "user_sgpr_dispatch_ptr": 2,
    "user_sgpr_queue_ptr": 2,
    "user_sgpr_kernarg_segment_ptr": 2,
    "user_sgpr_dispatch_id": 2,
    "user_sgpr_flat_scratch_init": 2,
    "user_sgpr_private_segment_size": 1,
    "system_sgpr_workgroup_id_x": 1,
    "system_sgpr_workgroup_id_y": 1,
    "system_sgpr_workgroup_id_z": 1,
    "system_sgpr_workgroup_info": 1,
    "system_sgpr_private_segment_wavefront_offset": 1,
}


@seeds(8)
def test_a_wave_starts_with_what_its_descriptor_enables_and_no_more(seed):
    pick, machine = random.Random(seed), Machine(tier=TIERS[seed % 3])
    enabled = {name: int("kernarg" in name or pick.random() < 0.6) for name in REGISTERS}
    names = [name for name, words in REGISTERS.items() for _ in range(words * enabled[name])]
    kernarg, ids = names.index("user_sgpr_kernarg_segment_ptr"), pick.randrange(3)
    # Each wave takes the next 32 words of the output for each of its lanes.
    body = f"""
        s_load_dwordx4 s[40:43], s[{kernarg}:{kernarg + 1}], 0
        s_mov_b32 s44, 8192
        s_waitcnt 0
        s_atomic_add s44, s[40:41], 0 glc
        s_waitcnt 0
        v_mbcnt_lo_u32_b32 v1, -1, 0
        v_mbcnt_hi_u32_b32 v1, -1, v1
        v_lshl_add_u32 v1, v1, 7, s44
        global_store_dword v1, v0, s[42:43] offset:124
    """ + "".join(
        f"v_mov_b32 v2, s{n}\n global_store_dword v1, v2, s[42:43] offset:{4 * n}\n"
        for n in range(len(names))
    )
    code = assemble(body, "", **enabled, system_vgpr_workitem_id=ids, private_segment_fixed_size=20)
    kernel, out = machine.load(code).kernels["test"], machine.zeros((8, 2, 64, 32), np.uint32)
    launch = machine.describe(kernel, (2, 2, 2), (8, 4, 4), machine.zeros(1), out)
    machine.gcd.dispatch(kernel, launch._replace(packet_id=(1 << 32) + 9))

    item, (group, wave) = np.arange(128).reshape(2, 64), np.indices((8, 2))
    packed = item % 8 + (item // 8 % 4 << 10) * (ids > 0) + (item // 32 << 20) * (ids > 1)
    found = {name: out[:, :, 0, names.index(name)] for name in names}
    expected = {
        "user_sgpr_dispatch_id": 9,
        "user_sgpr_private_segment_size": 20,
        **{f"system_sgpr_workgroup_id_{axis}": group >> bit & 1 for bit, axis in enumerate("xyz")},
        "system_sgpr_workgroup_info": (wave == 0) << 31 | wave << 6 | 2,
    }
    assert np.all(out[..., 31] == packed)
    assert [name for name in expected.keys() & found.keys() if np.any(found[name] != expected[name])] == []


def test_a_launch_that_its_packets_id_steers_is_not_reused():
    machine = Machine()
    source = 'extern "C" __global__ void run(int* out) { out[threadIdx.x * dispatch_id()] = 1; }'
    head = 'extern "C" __device__ unsigned long dispatch_id() asm("llvm.amdgcn.dispatch.id");\n'
    kernel, out = machine.compile(head + source).kernels["run"], machine.zeros(4096, np.int32)
    launches = [machine.describe(kernel, 1, 64, out)._replace(packet_id=n) for n in (1, 1, 32)]
    assert [sum(machine.gcd.dispatch(kernel, launch).counters["TCC_WRITE"]) for launch in launches] == [
        4,
        4,
        64,
    ]


@pytest.mark.parametrize(
    ("directive", "words"), [("fp16_overflow", "FP16"), ("exception_int_div_zero", "traps")]
)
def test_a_descriptor_that_asks_for_more_is_refused(directive, words):
    machine = Machine()
    kernel = machine.load(assemble("", **{directive: 1})).kernels["test"]
    with pytest.raises(GpuFault, match=words):
        machine.gcd.dispatch(kernel, gcd.Launch((1, 1, 1), (1, 1, 1), bytes(16)))
