"""The matrix instructions against NumPy, with the register layouts of AMD's manuals."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

from tests.gcd.assembly import DEVICES, counters, own_opcodes, run
from tests.gcd.engine.reference import FLOAT8, to_float8
from validation.machine import Machine

LANES = np.arange(64)
# Of the instructions whose names do not say it
BLOCKS = {
    **{"32x32x1f32": 2, "16x16x1f32": 4, "4x4x1f32": 16, "4x4x4f64": 4},
    **{
        f"{shape}{kind}": n
        for kind in ("f16", "i8", "bf16_1k")
        for shape, n in (("32x32x4", 2), ("16x16x4", 4), ("4x4x4", 16))
    },
    **{"32x32x2bf16": 2, "16x16x2bf16": 4, "4x4x2bf16": 16},
}
NUMPY_TYPES = {"f16": "f2", "f32": "f4", "xf32": "f4", "f64": "f8", "i8": "i1", "i32": "i4"}


def output_place(size, is_double, block, i, j):
    if is_double:
        return (i // 4, 16 * (i % 4) + j) if size == 16 else (0, 16 * i + 4 * block + j)
    if size == 4:
        return i, 4 * block + j
    if size == 16:
        return 4 * block + i % 4, 16 * (i // 4) + j
    return 16 * block + 4 * (i // 8) + i % 4, 32 * (i // 4 % 2) + j


def words(values, kind):
    """Numbers by item and lane, as registers."""
    if kind == "bf16":
        values = (values.astype("f4").view("u4") >> 16).astype("u2")
    elif kind in FLOAT8:
        values = np.vectorize(lambda value: to_float8(kind, float(value)))(values).astype("u1")
    else:
        values = values.astype(NUMPY_TYPES[kind])
    return np.ascontiguousarray(values.T).view("u4").T


@dataclass
class Product:
    """One instruction on random small integers, which every type holds exactly."""

    name: str
    modifiers: str = ""
    a_from: object = None
    b_from: object = None
    signs: tuple = (1, 1, 1)
    index_set: int = 0

    def __post_init__(self):
        self.wide, shape = self.name.split("_", 3)[2:]
        self.size, _, self.depth = map(int, re.findall(r"\d+", shape)[:3])
        stated = re.search(r"_(\d+)b_", shape)
        self.blocks = int(stated[1]) if stated else BLOCKS.get(shape, 1)
        kinds = re.findall(r"[a-z]+\d+", re.sub(r"^\d+x\d+x\d+", "", shape))
        self.kinds, self.sparse = (kinds[0], kinds[-1]), "smfmac" in self.name
        self.per_lane = self.size * self.depth * self.blocks // 64
        random = np.random.default_rng(0)
        self.a = random.integers(-8, 9, (self.per_lane >> self.sparse, 64))
        self.b = random.integers(-8, 9, (self.per_lane, 64))
        self.c = random.integers(-99, 99, (self.size * self.size * self.blocks // 64, 64))
        pairs = [low | high << 2 for high in range(4) for low in range(high)]
        self.indices = (random.choice(pairs, (8, 64)) << 4 * np.arange(8)[:, None]).sum(axis=0).astype("u4")

    def rows(self):
        """Of A, B, the indices and C."""
        return [*map(words, (self.a, self.b), self.kinds), self.indices[None], words(self.c, self.wide)]

    def assembly(self):
        """It reads its rows through v0 and writes its result through v1."""
        spans, text = [], ""
        for first, part in zip((2, 4, 8, 10), self.rows(), strict=True):
            spans.append(f"v[{first}:{first + len(part) - 1}]")
            for n in range(len(part)):
                text += f"global_load_dword v{first + n}, v0, s[8:9]\n v_add_u32 v0, 256, v0\n"
        count = len(part)
        result = f"a[0:{count - 1}]"
        text += "".join(f"v_accvgpr_write_b32 a{n}, v{10 + n}\n" for n in range(count))
        third = "v8" if self.sparse else result
        text += f"{self.name} {result}, {spans[0]}, {spans[1]}, {third} {self.modifiers}\n"
        return text + "".join(
            f"v_accvgpr_read_b32 v2, a{n}\n global_store_dword v1, v2, s[10:11]\n v_add_u32 v1, 256, v1\n"
            for n in range(count)
        )

    def expected(self):
        a_lanes = self.a
        if self.sparse:
            a_lanes = np.zeros_like(self.b)
            for item, values in enumerate(self.a):
                chosen = self.indices >> 2 * (item + len(self.a) * self.index_set) & 3
                a_lanes[item // 2 * 4 + chosen, LANES] = values
        block, n, k = np.indices((self.blocks, self.size, self.depth))

        def matrix(lanes, blocks):
            return lanes[k % self.per_lane, n + self.size * (blocks + self.blocks * (k // self.per_lane))]

        a = matrix(a_lanes, self.a_from(block) if self.a_from else block) * self.signs[0]
        b = matrix(self.b if self.b_from is None else self.b[:, self.b_from], block) * self.signs[1]
        outputs = np.indices((self.blocks, self.size, self.size))
        place = tuple(np.broadcast_arrays(*output_place(self.size, self.wide == "f64", *outputs)))
        result = self.c * self.signs[2]
        result[place] += a @ b.transpose(0, 2, 1)
        return words(result, self.wide)


def check(target, *products, machine=None):
    body = "v_lshlrev_b32 v0, 2, v0\n v_mov_b32 v1, v0\n" + "".join(one.assembly() for one in products)
    given = np.concatenate([part for one in products for part in one.rows()])
    expected = [one.expected() for one in products]
    rows = run(body, given, sum(part.size for part in expected), target=target, machine=machine).reshape(
        -1, 64
    )
    for one, part in zip(products, expected, strict=True):
        np.testing.assert_array_equal(rows[: len(part)], part, f"{one.name} {one.modifiers}")
        rows = rows[len(part) :]


@pytest.mark.parametrize(("target", "count"), [("gfx90a", 27), ("gfx942", 46)])
def test_layouts(target, count):
    names = [opcode.name for opcode in own_opcodes(target) if "mfma" in opcode.name]
    assert len(names) == count
    # Every tier calls the same routine, and the other tests use them all.
    check(target, *map(Product, names), machine=Machine(DEVICES[target], tier="0"))


@pytest.mark.parametrize("target", DEVICES)
def test_broadcasts(target):
    """The assembler takes the older names on all three."""
    check(
        target,
        Product("v_mfma_f32_16x16x1f32", "cbsz:1 abid:1", a_from=lambda block: block | 1),
        Product("v_mfma_f32_4x4x4f16", "cbsz:3 abid:5", a_from=lambda block: block // 8 * 8 + 5),
        Product("v_mfma_f32_32x32x1f32", "blgp:2", b_from=32 + LANES % 32),
        Product("v_mfma_f32_16x16x1f32", "blgp:3", b_from=(LANES + 16) % 64),
        Product("v_mfma_i32_16x16x4i8", "blgp:6", b_from=32 + LANES % 16),
    )


def test_negation_and_sets_of_indices():
    check(
        "gfx942",
        Product("v_mfma_f64_16x16x4_f64", "neg:[1,0,0]", signs=(-1, 1, 1)),
        Product("v_mfma_f64_4x4x4_4b_f64", "neg:[0,1,1]", signs=(1, -1, -1)),
        Product("v_smfmac_f32_16x16x32_f16", "abid:3", index_set=3),
        Product("v_smfmac_i32_32x32x32_i8", "abid:1", index_set=1),
        Product("v_smfmac_f32_32x32x16_bf16", "cbsz:1 abid:2"),
    )


def first_sums(target, instruction, a, b):
    """The first result of each lane. All of A is the word `a`, and B has the lane's word of `b`."""
    body = f"""
        v_lshlrev_b32 v0, 2, v0
        global_load_dword v4, v0, s[8:9]
        v_mov_b32 v5, 0
        v_mov_b32 v2, {a}
        v_mov_b32 v3, {a}
        v_accvgpr_write_b32 a0, 0
        {instruction} a[0:3], v[2:3], v[4:5], a[0:3]
        v_accvgpr_read_b32 v1, a0
        global_store_dword v0, v1, s[10:11]
    """
    return run(body, np.array(b + [0] * (64 - len(b)), np.uint32), target=target).view("f4")[: len(b)]


@pytest.mark.parametrize(("target", "product"), [("gfx90a", 0), ("gfx942", 2.0**-24), ("gfx908", 2.0**-24)])
def test_only_gfx90a_flushes_denormal_halves(target, product):
    assert first_sums(target, "v_mfma_f32_16x16x16f16", 0x3C00, [1]) == [product]
    dot = "v_mov_b32 v1, 0x3c00\n v_mov_b32 v2, 1\n v_dot2_f32_f16 v1, v1, v2, 0\n v_mov_b32 v0, 0\n"
    assert run(dot + "global_store_dword v0, v1, s[10:11]", words=1, target=target).view("f4") == [product]


def test_the_ends_of_the_narrow_types():
    fp8 = first_sums("gfx942", "v_mfma_f32_16x16x32_fp8_fp8", 0x40, [0x01, 0x7F, 0xFF, 0x80])
    np.testing.assert_array_equal(fp8, [2.0**-10, 240, -240, np.nan])
    bf8 = first_sums("gfx942", "v_mfma_f32_16x16x32_fp8_bf8", 0x40, [0x01, 0x7F, 0x84, 0x80])
    np.testing.assert_array_equal(bf8, [2.0**-17, 57344, -(2.0**-15), np.nan])
    assert first_sums("gfx942", "v_mfma_f32_16x16x8_xf32", 0x3F80_0000, [0x3F80_2FFF]) == [1 + 2.0**-10]


@pytest.mark.parametrize(
    ("target", "name", "kind", "operations", "cycles"),
    [
        ("gfx908", "v_mfma_f32_32x32x8f16", "F16", 16384, 64),
        ("gfx942", "v_mfma_f32_32x32x8_f16", "F16", 16384, 32),
        ("gfx942", "v_mfma_f32_32x32x4_2b_bf16", "BF16", 16384, 64),
        ("gfx942", "v_mfma_f32_16x16x4_f32", "F32", 2048, 32),
        ("gfx942", "v_mfma_f32_16x16x32_bf8_fp8", "F8", 16384, 16),
        ("gfx942", "v_smfmac_i32_32x32x32_i8", "I8", 65536, 32),
    ],
)
def test_counters(target, name, kind, operations, cycles):
    counts = counters("v_mov_b32 v0, 0\n v_mov_b32 v1, 0\n" + Product(name).assembly(), target=target)
    assert (counts["SQ_INSTS_MFMA"], counts["SQ_VALU_MFMA_BUSY_CYCLES"]) == (1, cycles)
    assert counts[f"SQ_INSTS_VALU_MFMA_MOPS_{kind}"] == operations // 512
