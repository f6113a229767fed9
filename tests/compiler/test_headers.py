"""HIP's device intrinsics, against values worked out by hand from their definitions."""

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.errors import CompileError
from validation.machine import Machine

# `one` is 1 at run time, so that the hardware does the work and not the optimiser. Lane 5 reports.
EXPRESSIONS = {
    "__popcll(0xff00ff00ffull * one)": 24,
    "__clz(one - 1) + __clzll(one)": 32 + 63,
    "__ffs(one << 9) + __ffsll(one - 1)": 10,
    "__brev(one)": 1 << 31,
    "__mulhi(-one, 2)": -1,
    "__umul64hi(~0ull * one, 16)": 15,
    "__mul24(0x1ffffff * one, 3)": -3,
    "__hadd(-3 * one, 0) * 10 + __rhadd(one, 2)": -18,
    "__sad(one, -4, 10)": 15,
    "__byte_perm(0x33221100 * one, 0x77665544, 0x0473)": 0x00447733,
    "__funnelshift_l(0x80000000u * one, 1, 33)": 3,
    "__funnelshift_rc(5 * one, 9, 40)": 9,
    "__bitextract_u32(0xabcd * one, 4, 8)": 0xBC,
    "__bitinsert_u32(0xffff * one, 0x15, 4, 4)": 0xFF5F,
    "__float_as_int(one)": 0x3F800000,
    "__hiloint2double(0x40080000 * one, 0)": 3,
    "__float2int_rn(2.5f * one) * 100 + __float2int_ru(2.1f * one) * 10 + __float2int_rd(-0.5f * one)": 229,
    "__int2float_ru(0x1000001 * one)": 0x1000002,
    "__int2float_rz(-0x1000003 * one)": -0x1000002,
    "__ull2float_rd(~0ull * one)": 2**64 - 2**40,
    "__double2float_rz(1e300 * one)": (2 - 2**-23) * 2**127,
    "__double2float_rd(-1e-300 * one)": -(2**-149),
    "(float)__float2half_ru(2049.0f * one)": 2050,
    "__half2int_ru(__hadd_sat(one, 0.5f)) + __half2ll_rd(-0.5f * one) + __hgtu(NAN, one)": 1,
    "__hip_ds_bpermutef(4 * 9 * one, lane / 2.0f) + __hip_ds_swizzle(lane, 0x041f)": 4.5 + 4,
    "__shfl(lane, 9 * one, 8)": 1,
    "__shfl_up(lane, 2 * one, 4) * 10 + __shfl_down(lane, 2 * one, 4)": 57,
    "__shfl_xor(make_double2(0, lane), 33 * one).y": 36,
    "__ballot(lane % 16 == 0) >> 16": 0x100010001,
    "__match_any(lane / 4)": 0xF0,
    "__all_sync(0xffull * one, lane < 8) + 2 * __any_sync(0xffull * one, lane > 8)": 1,
    "__reduce_add_sync(~0ull, lane) + __reduce_max_sync(0xffull, lane)": 2016 + 7,
    "__syncthreads_and(lane < 63 * one) + 2 * __syncthreads_or(lane == 63 * one)": 2,
    "min(-one, 2.5) + max(one, 7ul) + pow(2, one) + abs(-1.5f * one)": 9.5,
    "remquo(7.0 * one, 2.0, &spare) + spare": 3,
    "norm3df(2 * one, 3, 6) + ilogb(0.3 * one) + scalbln(1.0, 3 * one) + lround(2.5 * one)": 16,
}


@pytest.fixture(scope="module")
def results():
    lines = "".join(
        f"  value = {text};\n  if (lane == 5) out[{i}] = value;\n" for i, text in enumerate(EXPRESSIONS)
    )
    source = f"""#include <hip/hip_fp16.h>
        __global__ void k(double* out, int one) {{ double value; int spare, lane = threadIdx.x;\n{lines} }}"""
    out = np.zeros(len(EXPRESSIONS))
    hip.RawKernel(source, "k")(1, 64, (out, 1))
    return dict(zip(EXPRESSIONS, out, strict=True))


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_intrinsic(results, text):
    assert results[text] == EXPRESSIONS[text]


def test_a_mask_of_32_bits_is_refused():
    with pytest.raises(CompileError, match="a wave has 64 lanes"):
        hip.RawKernel("__global__ void k(int* x) { *x = __shfl_sync(0xffffffff, *x, 0); }", "k").compile()


def test_smid_tells_the_compute_units_of_all_dies_apart():
    machine = Machine("mi300a")
    kernel = machine.compile('extern "C" __global__ void k(int* ids) { ids[blockIdx.x] = __smid(); }')
    ids = machine.zeros(228, np.int32)

    machine.launch(kernel.kernels["k"], 228, 64, ids)

    assert (len(set(ids)), set(ids >> 6)) == (228, set(range(6)))
