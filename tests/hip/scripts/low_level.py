"""Extensions that write LLVM IR: a type of the program's own, and intrinsics."""

import math
import operator
import unittest
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numba import cuda, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, signature
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.cuda import cudadecl, cudaimpl, extending


@dataclass
class Reading:
    channel: int
    level: float


class ReadingType(types.Type):
    pass


reading = ReadingType("reading")
extending.typeof_impl.register(Reading)(lambda value, context: reading)
extending.type_callable(Reading)(lambda context: lambda channel, level: reading(types.int16, types.float64))


@extending.register_model(ReadingType)
class ReadingModel(extending.models.StructModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, [("channel", types.int16), ("level", types.float64)])


for member in "channel", "level":
    extending.make_attribute_wrapper(ReadingType, member, member)


@cudaimpl.lower(Reading, types.int16, types.float64)
def new_reading(context, builder, sig, arguments):
    made = cgutils.create_struct_proxy(reading)(context, builder)
    made.channel, made.level = arguments
    return made._getvalue()


class Amplified(AbstractTemplate):
    key = "reading.amplified"

    def generic(self, arguments, keywords):
        return signature(types.float64, types.float64, recvr=reading)


@cudadecl.register_attr
class Methods(AttributeTemplate):
    key = ReadingType

    def resolve_amplified(self, kind):
        return types.BoundFunction(Amplified, kind)


@cudaimpl.lower("reading.amplified", reading, types.float64)
def amplified(context, builder, sig, arguments):
    def in_python(it, decibels):
        gain = math.pow(10, decibels / 20)
        return it.level * gain

    return context.compile_internal(builder, in_python, sig, arguments)


@cudaimpl.lower_cast(ReadingType, types.Float)
def level_of(context, builder, source, target, value):
    level = cgutils.create_struct_proxy(reading)(context, builder, value).level
    return context.cast(builder, level, types.float64, target)


@extending.overload(operator.add, target="cuda")
def add_readings(a, b):
    if a == b == reading:
        return lambda a, b: Reading(a.channel, a.level + b.level)


@extending.intrinsic(target="cuda")
def wide_product(context, a, b):
    def generate(context, builder, sig, arguments):
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        halves = [builder.trunc(each, word) for each in (builder.lshr(product, wide(64)), product)]
        return context.make_tuple(builder, sig.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


@extending.intrinsic
def doubled_in_place(context, array, index, negate=False):
    def generate(context, builder, sig, arguments):
        kind = sig.args[0]
        view = context.make_array(kind)(context, builder, arguments[0])
        place = cgutils.get_item_pointer(
            context, builder, kind, view, cgutils.unpack_tuple(builder, arguments[1])
        )
        factor = builder.select(arguments[2], ir.DoubleType()(-2), ir.DoubleType()(2))
        builder.store(builder.fmul(builder.load(place), factor), place)
        return arguments[0]

    return array(array, index, types.boolean), generate


@extending.intrinsic
def bytes_of(context, dtype, count):
    if not isinstance(count, types.IntegerLiteral):
        raise TypingError("the count is no literal")
    size = count.literal_value * dtype.instance_type.bitwidth // 8
    return types.int64(dtype, count), lambda context, *rest: context.get_constant(types.int64, size)


@extending.intrinsic
def lane_by_ptx(context):
    def generate(context, builder, sig, arguments):
        return builder.asm(ir.FunctionType(ir.IntType(32), []), "mov.u32 $0, %laneid;", "=r", [], False)

    return types.int32(), generate


class PassReadings:
    def prepare_args(self, kind, value, **context):
        if kind != reading:
            return kind, value
        return types.Tuple([types.int16, types.float64]), (value.channel, value.level)


class LowLevel(unittest.TestCase):
    def test_a_type_with_members_a_method_and_an_operator(self):
        @cuda.jit(extensions=[PassReadings()])
        def readings(out, given):
            i = cuda.threadIdx.x
            shared = cuda.shared.array(2, reading)
            shared[i] = Reading(i + 5, 1.5)
            cuda.syncthreads()
            total = shared[1 - i]
            for _ in range(3):
                total = total + given
            out[i] = total.channel, total.level, total.amplified(40), given.channel

        out = np.zeros((2, 4))
        readings[1, 2](out, Reading(-3, 0.5))
        np.testing.assert_allclose(out, [[6, 3, 300, -3], [5, 3, 300, -3]], rtol=1e-15)
        self.assertEqual(list(readings.get_local_mem_per_thread().values()), [0])

    def test_intrinsics_take_and_give_tuples_arrays_types_and_literals(self):
        @cuda.jit
        def intrinsics(words, matrix, n):
            words[:2] = wide_product(n, n)
            words[2] = bytes_of(types.float32, 3)
            words[3] = tuple_setitem((n, n), 1, trailing_zeros(n - 3))[1]
            doubled_in_place(doubled_in_place(matrix[:, 1:], (1, 0)), (0, 1), negate=n > 0)

        words, matrix, n = np.zeros(4, np.uint64), np.ones((2, 3)), 2**62 + 3
        intrinsics[1, 1](words, matrix, n)
        self.assertEqual(words.tolist(), [*divmod(n * n, 2**64), 12, 62])
        self.assertEqual(matrix.tolist(), [[1, 1, -2], [1, 2, 1]])

    def test_a_cast_applies_to_a_store_and_to_a_declared_result(self):
        @cuda.jit("float64(float64)", device=True)
        def halved(x):
            return Reading(0, x / 2)

        @cuda.jit
        def casts(out):
            out[0] = Reading(1, 2.5)
            out[1] = halved(7.0)

        out = np.zeros(2, np.float32)
        casts[1, 1](out)
        self.assertEqual(out.tolist(), [2.5, 3.5])
        self.assertRaisesRegex(TypingError, "converts reading to int8", casts[1, 1], np.zeros(2, np.int8))

    def test_errors(self):
        for body, message in [
            (lambda n: lane_by_ptx(), "lane_by_ptx uses.*mov.u32.*NVIDIA"),
            (lambda n: bytes_of(types.int8, n), "the count is no literal"),
            (lambda n: Reading(1, n).missing, "reading has no attribute 'missing'"),
            (lambda n: Reading(1, n) * 2, "reading"),
            (lambda n: Reading(1, n) == Reading(1, n), "reading"),
            (lambda n: Reading(1), "Reading"),
        ]:
            self.assertRaisesRegex(TypingError, message, cuda.jit(body)[1, 1], 1)
        self.assertRaisesRegex(
            TypeError, "Reading cannot be passed", cuda.jit(lambda r: None)[1, 1], Reading(1, 2)
        )


outcome = unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(LowLevel))
assert outcome.wasSuccessful() and outcome.testsRun == 4
