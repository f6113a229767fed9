"""Every ALU opcode against `reference.py`, on edge values, under partial EXEC masks, in tiers 0 and 1."""

import inspect
import itertools
import math
import re
import struct

import numpy as np
import pytest

from rocprof_py.gcd.engine.semantics import SEMANTICS
from rocprof_py.gcd.isa.instruction import dwords
from tests.gcd.assembly import DEVICES, TIERS, assemble, own_opcodes
from tests.gcd.engine import reference
from validation.machine import Machine

MASKS = (2**64 - 1, 0xF0F0_00FF_8001_7FFE, 2**64 - 1, 0x0000_0100_FF00_0000, 0)
CARRIES = 0x9A5C_3F01_E7B2_64D8
LITERALS = {"k32": 0x40490FDB, "k16": 0x4248, "simm": -0x1234, "uimm": 0xEDCC}
APPROXIMATED = re.compile(r"v_(exp|log|sin|cos|rsq|dot2c?_f32)")
# These are parts of a sequence, or move data. test_modifiers.py and test_lanes.py check them.
ELSEWHERE = re.compile(r"v_div_|v_accvgpr|v_pk_mov|v_fma_mix|s_set")

EDGES = {
    "integer": [
        0,
        1,
        2,
        3,
        7,
        12,
        15,
        16,
        31,
        32,
        33,
        63,
        64,
        255,
        0x10_0005,
        -1,
        -2,
        -30,
        2**15,
        2**23,
        2**31,
        2**31 - 1,
        2**63,
    ],
    "float": [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.5,
        1.5,
        2.5,
        -2.5,
        0.25,
        3.0,
        255.5,
        65504.0,
        2.0**31,
        -(2.0**31),
        2.0**32,
        math.inf,
        -math.inf,
        math.nan,
    ],
}


def samples(type_, count, random):
    """Bits for an operand: edge values, then numbers of ordinary size, then anything."""
    if type_[0] == "2":
        width = int(type_[2:])
        low, high = (samples(type_[1:], count, random) for _ in range(2))
        return [a % (1 << width) | b << width for a, b in zip(low, high, strict=True)]
    width = int(type_[1:])
    anything = [
        high << 64 | low for low, high in random.integers(2**64, size=(count, 2), dtype="u8").tolist()
    ]
    if type_[0] == "f":
        kind = reference.FLOATS[width]
        info = np.finfo(kind)
        numbers = [*EDGES["float"], info.tiny, info.max, info.smallest_subnormal, -info.tiny / 4]
        pool = (
            np.array([*numbers, *numbers, *random.normal(0, 8, 60)])
            .astype(kind)
            .view(f"u{width // 8}")
            .tolist()
        )
    else:
        pool = [edge % (1 << width) for edge in EDGES["integer"] * 2] + random.integers(0, 100, 20).tolist()
    # A 16-bit operand ignores the rest of its register.
    choices = zip(
        anything, random.random(count).tolist(), random.integers(len(pool), size=count).tolist(), strict=True
    )
    return [bits if chance < 0.3 else bits >> width << width | pool[index] for bits, chance, index in choices]


def number(bits, type_):
    width = int(type_[1:])
    bits %= 1 << width
    if type_[0] == "f":
        return struct.unpack({16: "<e", 32: "<f", 64: "<d"}[width], bits.to_bytes(width // 8, "little"))[0]
    return reference.signed(bits, width) if type_[0] == "i" else bits


def encoded(value, type_):
    width = int(type_[1:])
    if type_[0] == "f":
        return int(np.array(value, np.float64).astype(reference.FLOATS[width]).view(f"u{width // 8}"))
    return int(value) % (1 << width)


def model_of(opcode):
    """The reference function, taking a list of operands, the first one's bits and the lane."""
    name = opcode.name[2:].removeprefix("pk_")
    table = reference.SCALAR if opcode.name[0] == "s" else reference.VECTOR
    function = next(function for pattern, function in table.items() if re.fullmatch(pattern, name))
    wanted = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    width = int(re.findall(r"\d+", name)[-1])

    def evaluate(operands, bits, lane):
        extras = {
            key: value for key, value in {"n": width, "bits": bits, "lane": lane}.items() if key in wanted
        }
        result = function(*operands, **extras)
        return result if isinstance(result, tuple) else (result,)

    return evaluate


def agree(got, expected, type_, name):
    if type_[0] == "2":
        width = int(type_[2:])
        return all(
            agree(got >> n & (1 << width) - 1, expected >> n & (1 << width) - 1, type_[1:], name)
            for n in (0, width)
        )
    if got == expected or name in ("v_pack_b32_f16", "v_cvt_pkrtz_f16_f32"):
        return got == expected or agree(got, expected, "2f16", "")
    if type_[0] != "f" or got >> int(type_[1:]) != expected >> int(type_[1:]):
        return False
    ours, theirs = number(got, type_), number(expected, type_)
    close = APPROXIMATED.match(name) and (abs(got - expected) <= 1 or ours == theirs)
    return bool(close) or (math.isnan(ours) and math.isnan(theirs))


def register(prefix, first, type_):
    count = dwords(type_)
    return f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"


def spelled(opcode, prefix, result, first_operand):
    registers = itertools.count(first_operand, 4)
    words = [
        "s[22:23]" if t == "mask" else register(prefix, result, t)
        for t in opcode.results
        if t not in ("exec", "scc")
    ]
    for type_ in opcode.operands:
        if type_ in LITERALS:
            words.append(hex(LITERALS[type_] & 0xFFFF_FFFF if type_ != "simm" else LITERALS[type_] & 0xFFFF))
        elif type_ not in ("exec", "scc"):
            words.append("s[24:25]" if type_ == "mask" else register(prefix, next(registers), type_))
    return f"{opcode.name} {', '.join(words)}"


def data_types(opcode):
    """The types of the three source registers and of the result's old value."""
    types = [type_ for type_ in opcode.operands if type_ not in (*LITERALS, "mask", "exec", "scc")]
    result = opcode.results[0] if opcode.results[0] not in ("mask", "scc") else "b32"
    return [*types, *["b32"] * (3 - len(types)), result]


def operands_of(opcode, data, specials):
    """Bits and types of all operands, given those of the registers."""
    types, registers = data_types(opcode), iter(data)
    known = {
        "k32": "f32",
        "k16": "f16",
        "simm": "i32",
        "uimm": "u32",
        "mask": "u1",
        "scc": "u1",
        "exec": "u64",
    }
    found = [
        ((LITERALS | specials)[t], known[t]) if t in known else (next(registers), t) for t in opcode.operands
    ]
    return [*found, (data[3], types[3])] if opcode.accumulates else found


def expected_results(opcode, model, operands, lane):
    """The first as bits, if it goes to a data register."""
    type_ = opcode.results[0]
    if type_[0] == "2":
        width = int(type_[2:])
        halves = (model([number(bits >> n, t[1:]) for bits, t in operands], 0, lane)[0] for n in (0, width))
        return (reference.packed((encoded(half, type_[1:]) for half in halves), width),)
    first, *rest = model([number(*operand) for operand in operands], operands[0][0], lane)
    return (first if type_ in ("mask", "scc") else encoded(first, type_), *rest)


def simulate(target, batch, one_instruction, data, item_bytes, groups):
    """For each tier, 32 bytes of results by opcode and work-item."""
    body = "".join(map(one_instruction, batch))
    code = assemble(
        f"s_mov_b64 s[24:25], -1\n s_mov_b32 s24, {CARRIES % 2**32}\n s_mov_b32 s25, {CARRIES >> 32}\n{body}",
        target=target,
    )
    raw = b"".join(
        (bits % (1 << 128)).to_bytes(16, "little") for opcode in data for item in opcode for bits in item
    )
    for tier in TIERS[:2]:
        machine = Machine(DEVICES[target], tier=tier)
        output = machine.zeros((len(batch), len(data[0]), 32), np.uint8)
        given = machine.array(np.frombuffer(raw, np.uint8))
        machine.launch(machine.load(code).kernels["test"], groups, item_bytes, given, output)
        yield [
            [
                (int.from_bytes(row[:16], "little"), *struct.unpack("<2Q", row[16:]))
                for row in map(bytes, rows)
            ]
            for rows in output
        ]


def batches(prefix, size):
    found = []
    for target in DEVICES:
        computing = (one for one in own_opcodes(target) if one.name in SEMANTICS)
        chosen = [one for one in computing if one.name.startswith(prefix) and not ELSEWHERE.match(one.name)]
        found += [
            pytest.param(target, chosen[n : n + size], id=chosen[n].name) for n in range(0, len(chosen), size)
        ]
    return found


def make_data(batch, count):
    random = np.random.default_rng(len(batch[0].name))
    return [
        list(zip(*(samples(type_, count, random) for type_ in data_types(opcode)), strict=True))
        for opcode in batch
    ]


def advance(count):
    return f"""s_add_u32 s8, s8, {64 * count}
        s_addc_u32 s9, s9, 0
        s_add_u32 s10, s10, {32 * count}
        s_addc_u32 s11, s11, 0
        """


def old_bits_kept(opcode, old, result):
    """The result's registers afterwards. The 16-bit opcodes that are new in GFX9 keep the upper half."""
    type_ = opcode.results[0]
    new_style = (opcode.family == "VOP3" and "legacy" not in opcode.name) or (
        re.match(r"v_ma[cd]", opcode.name) and opcode.family == "VOP2"
    )
    width = 16 if type_[1:] == "16" and new_style else 32 * dwords(type_)
    width = 8 if type_ == "b8" else width
    return old % (1 << 128) >> width << width | result


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("target", "batch"), batches("v_", 128))
def test_vector_opcodes(target, batch):
    count = 64 * len(MASKS)
    choose_mask = "".join(
        f"s_cmp_eq_u32 s12, {n}\n s_cmov_b32 exec_lo, {mask % 2**32}\n s_cmov_b32 exec_hi, {mask >> 32}\n"
        for n, mask in enumerate(MASKS)
    )

    def one_instruction(opcode):
        first = f"""v_lshl_add_u32 v1, s12, 6, v0
            v_lshlrev_b32 v2, 5, v1
            v_lshlrev_b32 v1, 6, v1
            {choose_mask}
            s_mov_b64 s[26:27], exec
            s_mov_b64 exec, -1
            """
        loads = "".join(
            f"global_load_dwordx4 v[{4 + 4 * n}:{7 + 4 * n}], v1, s[8:9] offset:{16 * n}\n" for n in range(4)
        )
        return f"""{first if opcode is batch[0] else ""}{loads}
            s_mov_b64 s[22:23], 0
            s_mov_b64 exec, s[26:27]
            {spelled(opcode, "v", 16, 4)}
            s_mov_b64 s[28:29], exec
            s_mov_b64 exec, -1
            v_pk_mov_b32 v[20:21], s[22:23], s[22:23] op_sel:[0,1]
            v_pk_mov_b32 v[22:23], s[28:29], s[28:29] op_sel:[0,1]
            global_store_dwordx4 v2, v[16:19], s[10:11]
            global_store_dwordx4 v2, v[20:23], s[10:11] offset:16
            {advance(count)}"""

    data, wrong = make_data(batch, count), {}
    by_tier = list(simulate(target, batch, one_instruction, data, 64, len(MASKS)))
    for index, opcode in enumerate(batch):
        model, type_ = model_of(opcode), opcode.results[0]
        for item, registers in enumerate(data[index]):
            lane, active = item % 64, MASKS[item // 64] >> item % 64 & 1
            word, flag = registers[3] % (1 << 128), 0
            if active:
                results = expected_results(
                    opcode, model, operands_of(opcode, registers, {"mask": CARRIES >> lane}), lane
                )
                word = word if type_ == "mask" else old_bits_kept(opcode, word, results[0])
                flag = int(results[-1]) if "mask" in opcode.results else 0
            for got, mask, exec_ in (tier[index][item] for tier in by_tier):
                flags_agree = (mask >> lane & 1, exec_ >> lane & 1) == (
                    flag,
                    flag if "exec" in opcode.results else active,
                )
                if not (
                    flags_agree
                    and agree(got, word, type_ if active and type_ != "mask" else "b128", opcode.name)
                ):
                    wrong.setdefault(
                        opcode.name, [hex(bits % 2**64) for bits in (*registers, got, word, flag)]
                    )
    assert not wrong


@pytest.mark.parametrize(("target", "batch"), batches("s_", 80))
def test_scalar_opcodes(target, batch):
    count = 96

    def one_instruction(opcode):
        return f"""
            s_lshl_b32 s13, s12, 6
            s_load_dwordx16 s[32:47], s[8:9], s13
            s_mov_b64 exec, s[24:25]
            s_bitcmp1_b32 s12, 0
            {spelled(opcode, "s", 44, 32)}
            s_cselect_b64 s[48:49], 1, 0
            s_mov_b64 s[50:51], exec
            s_mov_b64 exec, 1
            s_lshl_b32 s13, s12, 5
            s_store_dwordx4 s[44:47], s[10:11], s13
            s_add_u32 s13, s13, 16
            s_store_dwordx4 s[48:51], s[10:11], s13
            {advance(count)}"""

    data, wrong = make_data(batch, count), {}
    for tier in simulate(target, batch, one_instruction, data, 1, count):
        for opcode, items, outputs in zip(batch, data, tier, strict=True):
            model = model_of(opcode)
            for item, (registers, got) in enumerate(zip(items, outputs, strict=True)):
                operands = operands_of(opcode, registers, {"scc": item, "exec": CARRIES})
                results = dict(zip(opcode.results, expected_results(opcode, model, operands, 0), strict=True))
                scc, exec_ = int(results.pop("scc", item % 2)), results.pop("exec", CARRIES)
                word = (
                    old_bits_kept(opcode, registers[3], *results.values())
                    if results
                    else registers[3] % (1 << 128)
                )
                if got != (word, scc, exec_):
                    wrong.setdefault(
                        opcode.name, [hex(bits % 2**64) for bits in (*registers, *got, word, scc)]
                    )
    assert not wrong
