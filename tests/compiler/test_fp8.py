"""`hip_fp8.h` against tables of the formats' values, from the OCP specification and AMD's for FNUZ."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

PROGRAM = Path(__file__).parent / "programs" / "fp8.hip"
# Bits of fraction, bias, the largest number, and whether it is FNUZ.
KINDS = [(3, 7, 448, False), (2, 15, 57344, False), (3, 8, 240, True), (2, 16, 57344, True)]
THOROUGH = settings.default.max_examples > 100


def ladder(fraction_bits, bias, largest):
    """The numbers from 0 up in the order of their bits, with the one beyond that overflows."""
    exponent, fraction = np.divmod(np.arange(129), 1 << fraction_bits)
    values = ((exponent > 0) + fraction / 2**fraction_bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    return values[: np.count_nonzero(values <= largest) + 1]


def decoded(kind):
    steps = ladder(*kind[:3])[:-1]
    sizes = np.concatenate([steps, [np.inf] * (kind == KINDS[1]), [np.nan] * 4])[:128]
    values = np.concatenate([sizes, -sizes])
    values[128] = np.nan if kind[3] else -0.0
    return values


def rounded(values, kind, saturate):
    steps, size = ladder(*kind[:3]), np.abs(values.astype(np.float64))
    halfway = (steps[:-1] + steps[1:]) / 2
    down, up = (np.searchsorted(halfway, size, side) for side in ("left", "right"))
    nearest = steps[np.where(down % 2, up, down)]
    beyond = np.where(saturate & np.isfinite(size), kind[2], np.inf if kind == KINDS[1] else np.nan)
    result = np.copysign(np.where(nearest > kind[2], beyond, nearest), values)
    return np.where(np.isnan(values), np.nan, result + 0.0 if kind[3] else result)


def inputs():
    """Every number and every tie of every kind, with its neighbours in each wider format."""
    steps = np.concatenate([ladder(*kind[:3]) for kind in KINDS])
    marks = np.unique([*steps, *(steps[:-1] + steps[1:]) / 2])
    nudges = [1 + side * 2.0**-bits for side in (-1, 0, 1) for bits in (7, 10, 23, 52)]
    sizes = np.unique([*np.outer(marks, nudges).flat, 5e-324, 1e-40, 1e30, 1e300, np.inf, np.nan])
    if THOROUGH:
        every = np.arange(1 << 15, dtype=np.uint16)
        sizes = np.concatenate([sizes, every.view(np.float16), (every.astype("u4") << 16).view(np.float32)])
    return np.concatenate([sizes, -sizes])


def to_bfloat16(floats):
    fraction, exponent = np.frexp(floats.astype(np.float64))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(np.float32)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.fuzz
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("device", ["mi300x", *["mi250x", "mi100"] * THOROUGH])
def test_every_conversion_on_the_host_and_in_a_kernel(rocprof, device):
    doubles = inputs()
    doubles.tofile("in")
    floats, index = doubles.astype(np.float32), np.arange(len(doubles))
    sources = [doubles, floats, floats.astype(np.float16), to_bfloat16(floats)]
    ways = [(source, saturate) for source in sources for saturate in (False, False, True, True, True)]
    ways += [(index - 300, True), (2.0 ** (index % 64), True)]

    rocprof("--device", device, PROGRAM)

    results = np.fromfile("out", [("bits", "u1", (len(ways), len(doubles))), ("back", "f4", (8, 256))])
    for kind, sides in zip(KINDS, results.reshape(4, 2), strict=True):
        values = decoded(kind)
        whole = np.trunc(np.nan_to_num(values))
        for side in sides:
            for bits, (source, saturate) in zip(side["bits"], ways, strict=True):
                assert_same(values[bits], rounded(source, kind, saturate))
            for back in side["back"][:-1]:
                assert_same(back, values)
            assert (side["back"][-1] == whole.clip(-128, 127) + 1000 * whole.clip(0, 255)).all()


@pytest.mark.parametrize(("target", "count"), [("gfx942", 1), ("gfx908", 0)])
def test_the_hardware_converts_where_it_can(rocprof, target, count):
    Path("k.hip").write_text(
        "#include <hip/hip_fp8.h>\n"
        "__global__ void k(__hip_fp8x2_e4m3_fnuz* to, __hip_fp8x2_e5m2_fnuz* from) { *to = float2(*from); }"
    )

    assembly = rocprof("cc", f"--offload-arch={target}", "--cuda-device-only", "-S", "k.hip", "-o", "-").out

    assert (assembly.count("v_cvt_pk_f32_bf8"), assembly.count("v_cvt_pk_fp8_f32")) == (count, count)
