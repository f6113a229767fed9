"""What the ALU opcodes compute, one lane at a time in Python's own numbers, after AMD's CDNA2 manual.

A row is a pattern for mnemonics and a function of the operands. Integers have their type's sign, and results
are wrapped afterwards. A function that names `n` gets the width of the type, and one that names `lane` the
lane.
"""

import bisect
import functools
import math
import operator
import struct
from fractions import Fraction

import mpmath
import numpy as np

NAN, INF = math.nan, math.inf
FLOATS = {16: np.float16, 32: np.float32, 64: np.float64}


def signed(value, bits):
    value %= 1 << bits
    return value - (1 << bits) if value >> bits - 1 else value


def rounded(exact, bits):
    """A Fraction to the nearest float of a width, ties to even."""
    info = np.finfo(FLOATS[bits])
    if exact == 0:
        return 0.0
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    spacing = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    nearest = round(exact / spacing) * spacing
    magnitude = INF if abs(nearest) > Fraction(float(info.max)) else float(abs(nearest))
    return magnitude if exact > 0 else -magnitude


def narrow(value, bits):
    return rounded(Fraction(value), bits) if math.isfinite(value) and value else value


def fma(a, b, c, n):
    if not all(map(math.isfinite, (a, b, c))):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return rounded(exact, n) if exact or c else a * b + c


def flush(value, bits=32):
    return math.copysign(0, value) if abs(value) < np.finfo(FLOATS[bits]).tiny else value


def mad(a, b, c, n):
    return flush(flush(narrow(flush(a, n) * flush(b, n), n), n) + flush(c, n), n)


def legacy_product(a, b):
    return 0.0 if a == 0 or b == 0 else a * b


def extreme(choose, *values):
    numbers = [value for value in values if value == value]
    return choose(numbers, key=lambda value: (value, math.copysign(1, value))) if numbers else NAN


def median(*values):
    if any(value != value for value in values):
        return extreme(min, *values)
    return sorted(values, key=lambda value: (value, math.copysign(1, value)))[1]


def whole(function):
    return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a


def saturated(value, least, most):
    return 0 if value != value else int(max(least, min(most, value)))


def ldexp(a, power, n):
    exact = Fraction(a) * Fraction(2) ** max(-3000, min(3000, power)) if math.isfinite(a) and a else None
    return a if exact is None else rounded(exact, n)


def fraction(a, n):
    below_one = float(np.nextafter(FLOATS[n](1), FLOATS[n](0)))
    return min(narrow(a - float(np.floor(a)), n), below_one) if math.isfinite(a) else NAN


def numpy_function(function):
    def apply(a, n):
        value = float(function(np.float64(flush(a) if n == 32 else a)))
        return flush(narrow(value, 32)) if n == 32 else value

    return apply


def of_turns(function):
    return lambda a: float(function(2 * mpmath.mpf(a))) if math.isfinite(a) else NAN


def trig_preop(a, segment):
    exponent = struct.unpack("<Q", struct.pack("<d", a))[0] >> 52 & 0x7FF
    shift = 53 * (segment & 31) + max(exponent - 1077, 0)
    with mpmath.workprec(1400):
        table = int(mpmath.floor(2 / mpmath.pi * 2**1201))
    return ldexp(
        float((table << shift) % (1 << 1201) >> 1201 - 53), -53 - shift + 128 * (exponent >= 1968), 64
    )


def float_class(a, classes, n, bits):
    tiny = np.finfo(FLOATS[n]).tiny
    if a != a:
        return classes >> (bits >> np.finfo(FLOATS[n]).nmant - 1 & 1) & 1
    rank = 0 if a == 0 else 1 if abs(a) < tiny else 2 if math.isfinite(a) else 3
    return classes >> (6 + rank if math.copysign(1, a) > 0 else 5 - rank) & 1


def cube(x, y, z):
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5, -x, -y, 2 * z) if z < 0 else (4, x, -y, 2 * z)
    if abs(y) >= abs(x):
        return (3, x, -z, 2 * y) if y < 0 else (2, x, z, 2 * y)
    return (1, z, -y, 2 * x) if x < 0 else (0, -z, -y, 2 * x)


def parts(word, width, *, sign=False, count=None):
    fields = [word >> width * n & (1 << width) - 1 for n in range(count or 32 // width)]
    return [signed(field, width) for field in fields] if sign else fields


def packed(values, width):
    return sum(int(value) % (1 << width) << width * n for n, value in enumerate(values))


def halves(word):
    return [float(value) for value in np.array(parts(word, 16), np.uint16).view(np.float16)]


def half_bits(value):
    return int(np.float16(value).view(np.uint16))


def half_toward_zero(value):
    near = np.float16(value)
    return half_bits(np.nextafter(near, np.float16(0)) if abs(float(near)) > abs(value) else near)


def bfloat_sum(*codes):
    """The nearest bfloat16 to a finite sum, ties to even."""

    def value(code):
        return Fraction(struct.unpack("<f", struct.pack("<I", code << 16))[0])

    exact = sum(map(value, codes))
    below = struct.unpack("<I", struct.pack("<f", exact))[0] >> 16
    return min((below, below + 1), key=lambda code: (abs(value(code) - exact), code % 2))


# The magnitudes of the 8-bit floats by code, and then the first that is too large.
FLOAT8 = {
    name: [
        math.ldexp(code % steps / steps + (code >= steps), max(code // steps, 1) - bias)
        for code in range(129)
    ]
    for name, steps, bias in (("fp8", 8, 8), ("bf8", 4, 16))
}


def from_float8(kind, byte):
    return NAN if byte == 128 else FLOAT8[kind][byte % 128] * (-1 if byte > 128 else 1)


def to_float8(kind, value, random=None):
    values = FLOAT8[kind]
    if not abs(value) < values[-1]:
        return 128
    code = bisect.bisect_right(values, abs(value)) - 1
    part = Fraction(abs(value) - values[code]) / Fraction(values[code + 1] - values[code])
    if random is None:
        code = round(code + part)
    else:
        bits = {"fp8": 20, "bf8": 21}[kind]
        code += part + Fraction(random >> 32 - bits, 2**bits) >= 1
    return code | 128 * (code > 0 and value < 0)


def float_bits(value):
    return int(np.float32(value).view(np.uint32))


def normalised(value, least, most):
    return 0 if value != value else round(max(least, min(1, value)) * most)


def distances(a, b, width=8, *, masked=False):
    return sum(abs(x - y) for x, y in zip(parts(a, width), parts(b, width), strict=True) if y or not masked)


def sliding(a, b, sums, *, masked):
    return [distances(a >> 8 * n, b, masked=masked) + total for n, total in enumerate(sums)]


def dot(width, sign):
    return lambda a, b, c: c + sum(map(operator.mul, parts(a, width, sign=sign), parts(b, width, sign=sign)))


def permute(a, b, c):
    data = parts(a << 32 | b, 8, count=8)
    table = [*data, *(255 * (data[n] >> 7) for n in (1, 3, 5, 7)), 0]
    return packed((table[s] if s <= 12 else 255 for s in parts(c, 8)), 8)


def digits(value, n):
    return format(value % (1 << n), f"0{n}b")


def with_carry(total, n=32):
    return total, int(not 0 <= total < 1 << n)


def with_overflow(total):
    return total, int(total != signed(total, 32))


def with_nonzero(function):
    def apply(*operands, n):
        result = function(*operands, n)
        return result, int(result % (1 << n) != 0)

    return apply


def unsigned_field(value, offset, width, n):
    return (value >> offset % n) & (1 << width) - 1


def signed_field(value, offset, width, n):
    return signed(value >> offset % n, min(width, n)) if width else 0


LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1": lambda a, b: ~a & b,
    "andn2": lambda a, b: a & ~b,
    "orn1": lambda a, b: ~a | b,
    "orn2": lambda a, b: a | ~b,
}
TESTS = {
    "f": lambda a, b: False,
    "t|tru": lambda a, b: True,
    "eq": operator.eq,
    "ne|neq": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "lg": lambda a, b: a < b or a > b,
    "o": lambda a, b: a == a and b == b,
    "u": lambda a, b: a != a or b != b,
    "nlt": lambda a, b: not a < b,
    "nle": lambda a, b: not a <= b,
    "ngt": lambda a, b: not a > b,
    "nge": lambda a, b: not a >= b,
    "nlg": lambda a, b: not (a < b or a > b),
}


def _logic(function):
    return with_nonzero(lambda a, b, n: function(a, b))


def _on_exec(function, saves):
    def apply(mask, old):
        new = function(mask, old) % (1 << 64)
        return old if saves else new, new, int(new != 0)

    return apply


SCALAR = {
    **{rf"{name}_b\d+": _logic(function) for name, function in LOGIC.items()},
    **{f"{name}_saveexec_b64": _on_exec(function, True) for name, function in LOGIC.items()},
    **{f"{name}_wrexec_b64": _on_exec(function, False) for name, function in LOGIC.items()},
    **{rf"cmpk?_({name})_\w+": test for name, test in TESTS.items()},
    **{f"lshl{k}_add_u32": lambda a, b, k=k: with_carry((a << k) + b) for k in range(1, 5)},
    r"movk?_\w+": lambda a: a,
    r"cmovk?_\w+": lambda a, scc, old: a if scc else old,
    r"cselect_\w+": lambda a, b, scc: a if scc else b,
    "addc?_u32": lambda *terms: with_carry(sum(terms)),
    "subb?_u32": lambda a, *terms: with_carry(a - sum(terms)),
    "addk?_i32": lambda a, b: with_overflow(a + b),
    "sub_i32": lambda a, b: with_overflow(a - b),
    "mulk?_i32": operator.mul,
    "mul_hi_.32": lambda a, b: a * b >> 32,
    "min_.32": lambda a, b: (min(a, b), a < b),
    "max_.32": lambda a, b: (max(a, b), a > b),
    "abs_i32": with_nonzero(lambda a, n: abs(a)),
    "absdiff_i32": with_nonzero(lambda a, b, n: abs(signed(a - b, 32))),
    r"not_\w+": with_nonzero(lambda a, n: ~a),
    r"lshl_\w+": with_nonzero(lambda a, b, n: a << b % n),
    r"(lshr|ashr)_\w+": with_nonzero(lambda a, b, n: a >> b % n),
    r"bfm_\w+": lambda a, b, n: (1 << a % n) - 1 << b % n,
    r"bfe_u\d+": with_nonzero(lambda a, b, n: unsigned_field(a, b, b >> 16 & 127, n)),
    r"bfe_i\d+": with_nonzero(lambda a, b, n: signed_field(a, b, b >> 16 & 127, n)),
    r"brev_\w+": lambda a, n: int(digits(a, n)[::-1], 2),
    r"bcnt0_\w+": with_nonzero(lambda a, n: digits(a, n).count("0")),
    r"bcnt1_\w+": with_nonzero(lambda a, n: digits(a, n).count("1")),
    r"ff0_\w+": lambda a, n: digits(a, n)[::-1].find("0"),
    r"ff1_\w+": lambda a, n: digits(a, n)[::-1].find("1"),
    r"flbit_i32_b\d+": lambda a, n: digits(a, n).find("1"),
    "flbit_i32(_i64)?": lambda a, n: digits(a, n).find("0" if a < 0 else "1"),
    r"sext_i32_i\d+": lambda a, n: signed(a, n),
    r"bitset0_\w+": lambda a, old, n: old & ~(1 << a % n),
    r"bitset1_\w+": lambda a, old, n: old | 1 << a % n,
    r"bitcmp0_\w+": lambda a, b, n: not a >> b % n & 1,
    r"bitcmp1_\w+": lambda a, b, n: a >> b % n & 1,
    r"wqm_\w+": with_nonzero(lambda a, n: packed((15 * bool(q) for q in parts(a, 4, count=n // 4)), 4)),
    r"quadmask_\w+": with_nonzero(lambda a, n: packed(map(bool, parts(a, 4, count=n // 4)), 1)),
    "bitreplicate_b64_b32": lambda a: packed((3 * bit for bit in parts(a, 1)), 2),
    "pack_ll_b32_b16": lambda a, b: packed((a, b), 16),
    "pack_lh_b32_b16": lambda a, b: packed((a, b >> 16), 16),
    "pack_hh_b32_b16": lambda a, b: packed((a >> 16, b >> 16), 16),
}

VECTOR = {
    **{rf"cmpx?_({name})_\w+": test for name, test in TESTS.items()},
    **{f"{name}_b32": function for name, function in LOGIC.items()},
    **{
        f"cube{name}_f32": lambda x, y, z, k=k: cube(x, y, z)[k]
        for k, name in enumerate(("id", "sc", "tc", "ma"))
    },
    **{f"cvt_f32_ubyte{k}": lambda a, k=k: float(parts(a, 8)[k]) for k in range(4)},
    r"cmpx?_class_\w+": float_class,
    **{f"cvt_f32_{kind}": lambda a, kind=kind: from_float8(kind, a % 256) for kind in FLOAT8},
    **{
        f"cvt_pk_f32_{kind}": lambda a, kind=kind: packed(
            (float_bits(from_float8(kind, byte)) for byte in parts(a, 8, count=2)), 32
        )
        for kind in FLOAT8
    },
    **{
        f"cvt_pk_{kind}_f32": lambda a, b, kind=kind: to_float8(kind, a) | to_float8(kind, b) << 8
        for kind in FLOAT8
    },
    **{f"cvt_sr_{kind}_f32": functools.partial(to_float8, kind) for kind in FLOAT8},
    "lshl_add_u64": lambda a, b, c: (a << b % 8) + c,
    "mov_b(32|64)": lambda a: a,
    "not_b32": lambda a: ~a,
    "cndmask_b32": lambda a, b, mask: b if mask else a,
    r"add3?_[iuf]\d+": lambda a, b, c=None: a + b if c is None else a + b + c,
    r"sub_[iuf]\d+": operator.sub,
    r"subrev_[uf]\d+": lambda a, b: b - a,
    "addc?_co_u32": lambda *terms: with_carry(sum(terms)),
    "subb?_co_u32": lambda a, *terms: with_carry(a - sum(terms)),
    "subb?rev_co_u32": lambda a, b, borrow=0: with_carry(b - a - borrow),
    r"mul_(lo_u|f)\d+": operator.mul,
    "mul_legacy_f32": legacy_product,
    "mul_hi_.32": lambda a, b: a * b >> 32,
    "m(ul|ad)_u32_u24": lambda a, b, c=0: a % 2**24 * (b % 2**24) + c,
    "m(ul|ad)_i32_i24": lambda a, b, c=0: signed(a, 24) * signed(b, 24) + c,
    "mul_hi_u32_u24": lambda a, b: a % 2**24 * (b % 2**24) >> 32,
    "mul_hi_i32_i24": lambda a, b: signed(a, 24) * signed(b, 24) >> 32,
    "mad_(legacy_|.32_)?[ui]16": lambda a, b, c: a * b + c,
    "mad_.64_.32": lambda a, b, c: (a * b + c, a * b + c >> 64 & 1),
    r"fma(c|mk|ak)?_(legacy_)?f\d+": fma,
    "(mad|mac|madmk|madak)_f..|mad_legacy_f16": mad,
    "mad_legacy_f32": lambda a, b, c: flush(flush(narrow(legacy_product(flush(a), flush(b)), 32)) + flush(c)),
    r"min3?_\w+": functools.partial(extreme, min),
    r"max3?_\w+": functools.partial(extreme, max),
    r"med3_\w+": median,
    r"lshlrev_\w+": lambda count, a, n: a << count % n,
    r"[la]shrrev_\w+": lambda count, a, n: a >> count % n,
    "lshl_add_u32": lambda a, b, c: (a << b % 32) + c,
    "add_lshl_u32": lambda a, b, c: a + b << c % 32,
    "lshl_or_b32": lambda a, b, c: a << b % 32 | c,
    "and_or_b32": lambda a, b, c: a & b | c,
    "or3_b32": lambda a, b, c: a | b | c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "alignbit_b32": lambda a, b, c: (a << 32 | b) >> c % 32,
    "alignbyte_b32": lambda a, b, c: (a << 32 | b) >> 8 * (c % 4),
    "bfe_u32": lambda a, b, c: unsigned_field(a, b, c % 32, 32),
    "bfe_i32": lambda a, b, c: signed_field(a, b, c % 32, 32),
    "bfi_b32": lambda a, b, c: a & b | ~a & c,
    "bfm_b32": lambda a, b: (1 << a % 32) - 1 << b % 32,
    "bfrev_b32": lambda a: int(digits(a, 32)[::-1], 2),
    "bcnt_u32_b32": lambda a, b: a.bit_count() + b,
    "ffbh_u32": lambda a: digits(a, 32).find("1"),
    "ffbh_i32": lambda a: digits(a, 32).find("0" if a < 0 else "1"),
    "ffbl_b32": lambda a: digits(a, 32)[::-1].find("1"),
    "mbcnt_lo_u32_b32": lambda a, b, lane: (a & (1 << lane) - 1).bit_count() + b,
    "mbcnt_hi_u32_b32": lambda a, b, lane: (a & (1 << lane) - 1 >> 32).bit_count() + b,
    "perm_b32": permute,
    "lerp_u8": lambda *words: packed(
        (x + y + r % 2 >> 1 for x, y, r in zip(*(parts(w, 8) for w in words), strict=True)), 8
    ),
    r"sad_u\d+": lambda a, b, c, n: distances(a, b, n) + c,
    "sad_hi_u8": lambda a, b, c: (distances(a, b) << 16) + c,
    "msad_u8": lambda a, b, c: distances(a, b, masked=True) + c,
    "qsad_pk_u16_u8": lambda a, b, c: packed(sliding(a, b, parts(c, 16, count=4), masked=False), 16),
    "mqsad_pk_u16_u8": lambda a, b, c: packed(sliding(a, b, parts(c, 16, count=4), masked=True), 16),
    "mqsad_u32_u8": lambda a, b, c: packed(sliding(a, b, parts(c, 32, count=4), masked=True), 32),
    **{f"dot{32 // w}c?_{s}32_{s}{w}": dot(w, s == "i") for w in (4, 8, 16) for s in "iu"},
    "dot2c?_f32_f16": lambda a, b, c: flush(
        narrow(
            flush(c) + sum(flush(x, 16) * flush(y, 16) for x, y in zip(halves(a), halves(b), strict=True)), 32
        )
    ),
    "sat_pk_u8_i16": lambda a: packed((saturated(half, 0, 255) for half in parts(a, 16, sign=True)), 8),
    r"trunc_\w+": whole(math.trunc),
    r"ceil_\w+": whole(math.ceil),
    r"floor_\w+": whole(math.floor),
    r"rndne_\w+": whole(round),
    r"fract_\w+": fraction,
    r"ldexp_\w+": ldexp,
    r"frexp_mant_\w+": lambda a: math.frexp(a)[0],
    r"frexp_exp_\w+": lambda a: math.frexp(a)[1],
    r"rcp_\w+": numpy_function(lambda a: 1 / a),
    r"rsq_\w+": numpy_function(lambda a: 1 / np.sqrt(a)),
    r"sqrt_\w+": numpy_function(np.sqrt),
    r"exp_\w+": numpy_function(np.exp2),
    r"log_\w+": numpy_function(np.log2),
    r"sin_\w+": of_turns(mpmath.sinpi),
    r"cos_\w+": of_turns(mpmath.cospi),
    "trig_preop_f64": trig_preop,
    r"cvt_f\d+_[iuf]\d+": float,
    "cvt_i32_f..": lambda a: saturated(a, -(2**31), 2**31 - 1),
    "cvt_u32_f..": lambda a: saturated(a, 0, 2**32 - 1),
    "cvt_i16_f16": lambda a: saturated(a, -(2**15), 2**15 - 1),
    "cvt_u16_f16": lambda a: saturated(a, 0, 2**16 - 1),
    "cvt_flr_i32_f32": lambda a: saturated(np.floor(a), -(2**31), 2**31 - 1),
    "cvt_rpi_i32_f32": lambda a: saturated(np.floor(a + 0.5), -(2**31), 2**31 - 1),
    "cvt_off_f32_i4": lambda a: signed(a, 4) / 16,
    "cvt_(pk)?norm_i16_f..": lambda *values: packed((normalised(value, -1, 32767) for value in values), 16),
    "cvt_(pk)?norm_u16_f..": lambda *values: packed((normalised(value, 0, 65535) for value in values), 16),
    "cvt_pk_u16_u32": lambda *values: packed((saturated(value, 0, 65535) for value in values), 16),
    "cvt_pk_i16_i32": lambda *values: packed((saturated(value, -32768, 32767) for value in values), 16),
    "cvt_pkrtz_f16_f32": lambda *values: packed(map(half_toward_zero, values), 16),
    "cvt_pk(accum)?_u8_f32": lambda a, b, c: (
        c & ~(255 << b % 4 * 8) | saturated(np.rint(a), 0, 255) << b % 4 * 8
    ),
    "pack_b32_f16": lambda *values: packed(map(half_bits, values), 16),
}
