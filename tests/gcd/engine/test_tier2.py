"""Tier 2 against tier 0, on index arithmetic that comes close to every wrap, and on whole kernels."""

import random

import numpy as np
import pytest

from benchmarks.engine.contenders import HERE
from benchmarks.engine.workloads import WORKLOADS
from rocprof_py.compiler.opencl import compile_opencl
from rocprof_py.gcd.engine import tier2
from rocprof_py.gcd.engine.affine import OPERATIONS
from tests.gcd.assembly import DEVICES, assemble, own_opcodes
from validation.machine import Machine

AFFINE = [
    (target, opcode) for target in DEVICES for opcode in own_opcodes(target) if opcode.name in OPERATIONS
]
EDGES = np.array([0, 0, 0, 0, 1 << 10, 1 << 23, 1 << 24, 1 << 30, 1 << 31, 1 << 31])
CONSTANTS = {"v_and_b32": "0x3f", "v_lshrrev_b32": "7", "v_ashrrev_i32": "31", "v_lshlrev_b64": "3"}


def spelled(opcode, choose):
    """The first operand, v[4:5], and the last, v[6:7], are affine with a uniform high word. v8 is uniform."""
    results = [
        "vcc" if type_ == "mask" else "v[10:11]" if type_.endswith("64") else "v10"
        for type_ in opcode.results
    ]
    operands = []
    for index, type_ in enumerate(opcode.operands):
        first = 4 if index == 0 else 6 if index == len(opcode.operands) - 1 and choose([True, False]) else 8
        operands.append(
            "vcc" if type_ == "mask" else f"v[{first}:{first + 1}]" if type_.endswith("64") else f"v{first}"
        )
    if opcode.name in CONSTANTS:
        operands = [CONSTANTS[opcode.name], "v[4:5]" if opcode.name.endswith("64") else "v4"]
    if opcode.name in ("v_bfe_u32", "v_lshl_or_b32"):
        operands = ["v4", "9", "5" if opcode.name == "v_bfe_u32" else "v6"]
    if opcode.name == "v_lshl_add_u64":
        operands = ["v[4:5]", choose("034"), choose(["v[6:7]", "s[20:21]"])]
    if opcode.name == "v_lshlrev_b32":
        operands = ["v8", "v4"]
    return f"{opcode.name} {', '.join(results + operands)}"


@pytest.mark.parametrize("shape", [(64, 1), (16, 4)])
def test_each_affine_opcode_at_the_edges(shape):
    choose, cases = random.Random(shape[0]).choice, 400
    # Bases near the edges, and strides that are small, zero or anything.
    numbers = np.random.default_rng(0)
    given = numbers.choice(EDGES, (cases, 16)) + numbers.choice(
        [0, 1, 40, 300], (cases, 16)
    ) * numbers.integers(-2, 3, (cases, 16))
    given[:, 8:12] = numbers.choice([0, 0, 1, 1, 2, -1, 8, 1 << 20, 1 << 26, -(1 << 31)], (cases, 4))
    given[:, 1:6:2] *= numbers.random((cases, 3)) < 0.3
    for target, opcode in AFFINE + AFFINE[-1:] * 2:
        if "cmp" in opcode.name and choose([True, True, False]):
            continue
        code = assemble(
            f"""
            s_lshl_b32 s13, s12, 6
            s_load_dwordx16 s[16:31], s[8:9], s13
            v_and_b32 v1, 0x3ff, v0
            v_bfe_u32 v2, v0, 10, 10
            .irp to, 4, 6
              v_mul_lo_u32 v\\to, v1, s[20 + \\to]
              v_mul_lo_u32 v3, v2, s[21 + \\to]
              v_add3_u32 v\\to, v\\to, v3, s[12 + \\to]
              v_mov_b32 v[\\to + 1], s[13 + \\to]
            .endr
            v_mov_b32 v8, s20
            v_mov_b32 v9, s21
            v_cmp_lt_u32 vcc, s22, v8
            {spelled(opcode, choose)}
            {"" if "64_" in opcode.name else "v_cndmask_b32 v12, 0, 1, vcc"}
            v_mad_u32_u24 v1, v2, {shape[0]}, v1
            v_lshl_add_u32 v1, s12, 6, v1
            v_lshlrev_b32 v1, 4, v1
            global_store_dwordx3 v1, v[10:12], s[10:11]
        """,
            target=target,
        )
        outputs = []
        # A launch gives tier 2 up once its guards have failed, so there each case has a launch of its own.
        for tier, groups in (("0", cases), ("2", 1)):
            machine = Machine(DEVICES[target], tier=tier, model=False)
            kernel, inputs = machine.load(code).kernels["test"], machine.array(given.astype(np.uint32))
            outputs.append(machine.zeros((cases, 64, 4), np.uint32))
            for case in range(0, cases, groups):
                machine.launch(kernel, groups, shape, inputs[case], outputs[-1][case])
        np.testing.assert_array_equal(*outputs, opcode.name)


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
@pytest.mark.parametrize("device", DEVICES.values())
def test_whole_kernels_give_the_same_results_and_counters(device, workload):
    outcomes, size = [], 80 if workload.square else 8192
    for tier in ("0", "2"):
        machine = Machine(device, tier=tier)
        code = compile_opencl((HERE / "kernels.cl").read_text(), architecture=machine.device.architecture)
        kernel = machine.load(code).kernels[workload.name]
        arrays = [machine.array(array) for array in workload.arrays(size)]
        result = machine.launch(
            kernel, workload.groups(size), workload.workgroup, *arrays, size - 37 * (workload.name == "saxpy")
        )
        outcomes.append((result, arrays[2].tobytes()))
    assert outcomes[0] == outcomes[1]

    ir = machine.gcd.program(kernel).tier2_ir(tier2.row_width((*workload.workgroup, 1, 1)[:3]))
    assert ir.count("call void @global_access") == (workload.name == "gather")  # The rest are affine.
    assert "call void @lds_access" not in ir


@pytest.mark.parametrize(
    ("workgroup", "width"),
    [
        ((256, 1, 1), 64),
        ((100, 1, 1), 64),
        ((128, 2, 2), 64),
        ((16, 16, 1), 16),
        ((8, 8, 4), 8),
        ((8, 4, 2), 0),
        ((96, 2, 1), 0),
        ((4, 16, 1), 0),
    ],
)
def test_which_workgroups_have_affine_ids(workgroup, width):
    assert tier2.row_width(workgroup) == width
