"""Loads, stores and atomics of every encoding against plain Python on a bytearray."""

import re
import struct

import numpy as np
import pytest

from rocprof_py.gcd.engine.lowering import REFUSED
from rocprof_py.gcd.isa.instruction import dwords
from tests.gcd.assembly import counters, own_opcodes, run
from tests.gcd.engine.reference import bfloat_sum, extreme, signed

SIZE = 2048
MASKS = {"full": 2**64 - 1, "partial": 0x00FF_8001_F0F0_7FFE}
STRIDES = {"dense": 1, "spread": 3, "same": 0}

# Each space is filled from the input, used by one instruction with v1 as its byte offset, and copied out.
GLOBAL_POINTER = "v_mov_b32 v3, s11\n v_add_co_u32 v2, vcc, s10, v1\n v_addc_co_u32 v3, vcc, 0, v3, vcc"
SPACES = {
    "GLOBAL": ("", "{result}, v1, {data}, s[10:11] offset:16"),
    "GLOBAL/pointer": (GLOBAL_POINTER, "{result}, v[2:3], {data}, off offset:16"),
    "FLAT": (GLOBAL_POINTER, "{result}, v[2:3], {data} offset:16"),
    "FLAT/lds": (
        "s_mov_b64 s[20:21], src_shared_base\n v_mov_b32 v2, v1\n v_mov_b32 v3, s21",
        "{result}, v[2:3], {data} offset:16",
    ),
    "MUBUF": (
        f"s_mov_b64 s[20:21], s[10:11]\n s_mov_b32 s22, {SIZE}\n s_mov_b32 s23, 0",
        "{either}, v1, s[20:23], 4 offen offset:12",
    ),
    "DS": ("", "{result}, v1, {data}, {data2} offset:16"),
}

OPERATIONS = {
    "swap|wrxchg": lambda old, a, b: a,
    "cmpswap": lambda old, a, b: a if old == b else old,
    "cmpst": lambda old, a, b: b if old == a else old,
    "add": lambda old, a, b: old + a,
    "sub": lambda old, a, b: old - a,
    "rsub": lambda old, a, b: a - old,
    "[su]?min": lambda old, a, b: extreme(min, old, a),
    "[su]?max": lambda old, a, b: extreme(max, old, a),
    "and": lambda old, a, b: old & a,
    "or": lambda old, a, b: old | a,
    "xor": lambda old, a, b: old ^ a,
    "inc": lambda old, a, b: 0 if old >= a else old + 1,
    "dec": lambda old, a, b: a if old == 0 or old > a else old - 1,
    "mskor": lambda old, a, b: old & ~a | b,
    "wrap": lambda old, a, b: old - a if old >= a else old + b,
}


def access_bytes(name):
    if match := re.search(r"dwordx(\d)|_[biuf](\d+)(_d16.*)?$", name):
        return 4 if "pk_add" in name else 4 * int(match[1]) if match[1] else int(match[2]) // 8
    return 1 if "byte" in name else 2 if "short" in name else 8 if name.endswith("x2") else 4


def atomic(name, old, a, b):
    """On bytes."""
    size = len(old)
    if name.endswith("bf16"):
        return struct.pack("<2H", *map(bfloat_sum, struct.unpack("<2H", old), struct.unpack("<2H", a)))
    if "pk_add" in name:
        return (np.frombuffer(old, "f2") + np.frombuffer(a, "f2")).tobytes()
    word = re.sub(r"^(ds|\w+_atomic)_", "", name).split("_")[0]
    function = next(function for pattern, function in OPERATIONS.items() if re.fullmatch(pattern, word))
    if re.search(r"_f\d\d$", name):
        return np.array(function(*(np.frombuffer(v, f"f{size}")[0] for v in (old, a, b)))).tobytes()
    is_signed = bool(re.search(r"_sm|_i\d\d$", name))
    result = function(*(int.from_bytes(v, "little", signed=is_signed) for v in (old, a, b)))
    return (result % 256**size).to_bytes(size, "little")


def perform(opcode, memory, address, result, data, data2):
    """One lane. `result` is its 16 bytes of result registers, changed in place."""
    name, size = opcode.name, access_bytes(opcode.name)
    old, half = bytes(memory[address : address + size]), 2 * name.endswith("_hi")
    if re.search("load|read", name):
        value = int.from_bytes(old, "little")
        value = signed(value, 8 * size) if re.search("_s[bs]|read_i", name) else value
        width = 2 if "d16" in name else max(size, 4)
        result[half : half + width] = (value % 256**width).to_bytes(width, "little")
    elif re.search("store|write", name):
        memory[address : address + size] = data[half : half + size]
    else:
        second = data[size : 2 * size] if "cmpswap" in name else data2[:size]
        memory[address : address + size] = atomic(name, old, bytes(data[:size]), bytes(second))
        if opcode.results:
            result[:size] = old


def plain_opcodes(family, target):
    special = "|".join(
        [*REFUSED, r".*(2(st64)?_(rtn_)?b|addtid|permute|swizzle|append|consume|gws|nop|wb|inv|_lds_)"]
    )
    return [
        opcode
        for opcode in own_opcodes(target)
        if opcode.family == family and not re.match(special, opcode.name)
    ]


def spelled(opcode, template, returning):
    def registers(first, type_):
        return f"v[{first}:{first + dwords(type_) - 1}]" if type_ else ""

    data = [type_ for type_ in opcode.operands if type_ != "addr"] + ["", ""]
    shares = "either" in template
    parts = {
        "result": registers(4, "".join(opcode.results)),
        "data": registers(8, data[0]),
        "data2": registers(12, data[1]),
    }
    operands = template.format(either=registers(4, data[0]) or parts["result"], **parts)
    text = re.sub(r", (?=[, ])|^, ", "", re.sub(r"(, )+(?= offset)", "", operands))
    copy = "".join(f"v_mov_b32 v{4 + n}, v{8 + n}\n" for n in range(4)) if shares and data[0] else ""
    return f"{copy}{opcode.name} {text} {returning * ('atomic' in opcode.name)}"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("mask", "stride"), [("full", "dense"), ("partial", "spread"), ("full", "same"), ("full", "spread")]
)
@pytest.mark.parametrize("space", SPACES)
def test_accesses(space, mask, stride):
    assert check_accesses("gfx90a", space, mask, stride) > 40


@pytest.mark.parametrize("space", ["GLOBAL", "FLAT", "FLAT/lds", "DS"])
def test_the_atomics_of_gfx942(space):
    assert check_accesses("gfx942", space, "partial", "spread") > 0


def check_accesses(target, space, mask, stride):
    """Returns the number of opcodes."""
    chosen, (setup, template), mask = plain_opcodes(space.split("/")[0], target), SPACES[space], MASKS[mask]
    random = np.random.default_rng(0)
    # Few distinct values make comparisons succeed. None is a NaN as a float of any width.
    values = np.array([0, 0, 1, 5, 0x3F80_3C00, 0xC0A0_C100, 0x4008_42F1], np.uint32)
    given = random.choice(values, SIZE // 4 + 64 * 12)
    in_lds = space in ("DS", "FLAT/lds")
    fill, drain = "", ""
    for offset in (0, 1024):
        fill += f"global_load_dwordx4 v[4:7], v20, s[8:9] offset:{offset}\n"
        fill += (
            f"ds_write_b128 v20, v[4:7] offset:{offset}\n"
            if in_lds
            else f"global_store_dwordx4 v20, v[4:7], s[10:11] offset:{offset}\n"
        )
        drain += (
            f"ds_read_b128 v[8:11], v20 offset:{offset}\n"
            f"global_store_dwordx4 v20, v[8:11], s[10:11] offset:{offset}\n" * in_lds
        )
    registers = "".join(
        f"global_load_dwordx4 v[{4 + 4 * n}:{7 + 4 * n}], v21, s[8:9] offset:{16 * n}\n" for n in range(3)
    )
    # The mask and the stride are data, so that their combinations share one translation.
    pattern = np.array([mask % 2**32, mask >> 32, STRIDES[stride], 0], np.uint32)
    body = f"s_load_dwordx4 s[24:27], s[8:9], {given.nbytes}\n s_waitcnt 0\n"
    body += f"v_lshlrev_b32 v20, 4, v0\n v_mul_u32_u24 v21, 48, v0\n v_add_u32 v21, {SIZE}, v21\n"
    for opcode in chosen:
        body += f"""{fill}{registers}
            v_mul_u32_u24 v1, s26, v0
            v_and_b32 v1, 63, v1
            v_mul_u32_u24 v1, {access_bytes(opcode.name)}, v1
            {setup}
            s_mov_b64 exec, s[24:25]
            {spelled(opcode, template, "sc0" if target == "gfx942" else "glc")}
            s_mov_b64 exec, -1
            {drain}
            global_store_dwordx4 v20, v[4:7], s[10:11] offset:{SIZE}
            s_add_u32 s10, s10, {SIZE + 1024}
            s_addc_u32 s11, s11, 0
            """
    outputs = run(
        body, np.append(given, pattern), len(chosen) * (SIZE + 1024) // 4, lds=SIZE, target=target
    ).reshape(len(chosen), -1)

    wrong = []
    for opcode, output in zip(chosen, outputs, strict=True):
        memory, results = bytearray(given[: SIZE // 4]), b""
        for lane, row in enumerate(given[SIZE // 4 :].reshape(64, 3, 4)):
            result, data, data2 = map(bytearray, row)
            if mask >> lane & 1:
                result = bytearray(data) if space == "MUBUF" and opcode.operands else result
                perform(
                    opcode,
                    memory,
                    16 + STRIDES[stride] * lane % 64 * access_bytes(opcode.name),
                    result,
                    data,
                    data2,
                )
            results += result
        if output.tobytes() != memory + results:
            wrong.append(opcode.name)
    assert not wrong
    return len(chosen)


def stored(body, registers, **options):
    """The registers after a body that has four times the lane in v1."""
    stores = "".join(
        f"global_store_dword v1, {name}, s[10:11] offset:{256 * n}\n"
        for n, name in enumerate(registers.split())
    )
    return run(
        f"v_lshlrev_b32 v1, 2, v0\n{body}\n{stores}", words=64 * len(registers.split()), **options
    ).reshape(-1, 64)


LANES = np.arange(64)


def test_paired_lds_accesses():
    body = """
        v_add_u32 v2, 100, v0
        ds_write2st64_b32 v1, v0, v2 offset0:1 offset1:2
        ds_read2_b32 v[4:5], v1 offset0:64 offset1:127
        v_lshlrev_b32 v3, 3, v0
        ds_read2st64_b64 v[6:9], v3 offset1:1
        ds_wrxchg2_rtn_b32 v[10:11], v1, v2, v0 offset0:64 offset1:128
        ds_read_b32 v12, v1 offset:512
    """
    words = np.concatenate([np.zeros(64), LANES, LANES + 100, np.zeros(64)])
    expected = [
        LANES,
        words[127 + LANES],
        words[2 * LANES + 1],
        words[128 + 2 * LANES],
        LANES,
        LANES + 100,
        LANES,
    ]
    np.testing.assert_array_equal(stored(body, "v4 v5 v7 v8 v10 v11 v12", lds=1024), expected)


def test_lds_by_lane_counters_and_bounds():
    body = """
        s_mov_b32 m0, 16
        ds_write_addtid_b32 v0 offset:8
        ds_read_addtid_b32 v2 offset:12
        s_mov_b64 exec, 7
        ds_append v3 offset:48
        s_mov_b64 exec, -1
        ds_consume v3 offset:48
        ds_read_b32 v4, v1 offset:64
        ds_write_b32 v1, v1 offset:384
        v_subrev_u32 v5, 4096, v1
        ds_read_b32 v5, v5 offset:4480
    """
    results = stored(body, "v2 v3 v4 v5", lds=512)
    np.testing.assert_array_equal(results[0], [*range(1, 64), 0])
    assert (results[1, 0], results[2, 0]) == (13, 2**32 - 51)
    np.testing.assert_array_equal(results[3], np.where(LANES < 32, 4 * LANES, 0))


def test_every_way_to_private_memory_agrees():
    body = """
        v_add_u32 v2, 100, v0
        v_add_u32 v3, 200, v0
        s_mov_b32 s20, 8
        scratch_store_dwordx2 off, v[2:3], s20 offset:4
        buffer_load_dword v4, off, s[0:3], 0 offset:16
        v_mov_b32 v8, 12
        buffer_load_dwordx2 v[10:11], v8, s[0:3], 0 offen
        buffer_store_byte v0, v8, s[0:3], 0 offen offset:1
        s_mov_b64 s[20:21], src_private_base
        v_mov_b32 v9, s21
        flat_load_dwordx2 v[6:7], v[8:9]
        scratch_load_ubyte v5, v8, off offset:1
    """
    expected = [LANES + 200, LANES + 100, LANES + 200, LANES * 257 + 100, LANES + 200, LANES]
    np.testing.assert_array_equal(
        stored(body, "v4 v10 v11 v6 v7 v5", private_segment_fixed_size=32, groups=3), expected
    )


def test_buffers_check_their_range():
    body = """
        s_mov_b64 s[20:21], s[8:9]
        s_mov_b64 s[22:23], 100
        buffer_load_dwordx2 v[2:3], v1, s[20:23], 0 offen
        s_or_b32 s21, s21, 12 << 16
        s_mov_b32 s22, 10
        buffer_load_dword v4, v0, s[20:23], 0 idxen offset:4
        s_mov_b32 m0, 0
        buffer_load_dword v0, s[20:23], 0 idxen lds
        ds_read_b32 v5, v1
    """
    inside = [
        (LANES < 25, LANES + 1),
        (LANES < 24, LANES + 2),
        (LANES < 10, 3 * LANES + 2),
        (LANES < 10, 3 * LANES + 1),
    ]
    results = stored(body, "v2 v3 v4 v5", given=np.arange(1, 300, dtype=np.uint32), lds=256)
    np.testing.assert_array_equal(results, [np.where(*pair, 0) for pair in inside])


def test_a_buffers_range_covers_the_scalar_offset_and_whole_words():
    """A stride does not count without an index. AMD's own kernels rely on this at a tile's edge."""
    body = """
        s_mov_b64 s[20:21], s[8:9]
        s_or_b32 s21, s21, 4 << 16
        s_mov_b64 s[22:23], 102
        s_mov_b32 s24, 200
        buffer_load_dwordx2 v[2:3], v1, s[20:23], 40 offen
        buffer_load_dword v4, v1, s[20:23], s24 offen
    """
    expected = [np.where(LANES < 15, LANES + 11, 0), np.where(LANES < 14, LANES + 12, 0), 0 * LANES]
    np.testing.assert_array_equal(
        stored(body, "v2 v3 v4", given=np.arange(1, 300, dtype=np.uint32)), expected
    )


def test_vector_instructions_are_skipped_on_request():
    body = """
        v_mov_b32 v1, 0
        v_mov_b32 v2, 0
        s_mov_b32 s20, 0
      again:
        s_setvskip 0b0110, s20
        v_add_u32 v2, 1, v2
        s_add_u32 s20, s20, 1
        s_branch on
      on:
        global_atomic_add v1, v2, s[10:11]
        s_setvskip 0, 0
        v_lshlrev_b32 v2, 4, v2
        s_cmp_lt_u32 s20, 4
        s_cbranch_scc1 again
    """
    assert run(body, words=1, threads=1).tolist() == [0x1 + 0x1001]
    found = counters(body)
    assert (found["SQ_INSTS_VSKIPPED"], found["SQ_INSTS_VMEM"], found["SQ_INSTS_VALU"]) == (4, 2, 2 + 2 + 4)


def test_scalar_memory():
    body = """
        s_mov_b32 s13, 8
        s_load_dwordx8 s[24:31], s[8:9], s13
        s_store_dwordx4 s[28:31], s[10:11], 0
        s_mov_b64 s[20:21], s[8:9]
        s_mov_b64 s[22:23], 12
        s_buffer_load_dwordx4 s[24:27], s[20:23], 4
        s_store_dwordx4 s[24:27], s[10:11], 16
        s_mov_b32 s24, 30
        s_atomic_add s24, s[10:11], 0 glc
        s_mov_b32 s25, 2
        s_atomic_cmpswap s[24:25], s[10:11], 16
        s_mov_b64 s[24:25], -1
        s_atomic_smin_x2 s[24:25], s[10:11], 24
    """
    result = run(body, np.arange(1, 20, dtype=np.uint32), 8, threads=1)
    assert result.tobytes() == struct.pack("<6Iq", 37, 8, 9, 10, 7, 3, -1)
