"""What libraries built on Numba use: generated kernels, overloads, pointers and other packages' arrays."""

import unittest
import warnings
from unittest import mock

import numpy as np
from numba import cuda, farray, from_dtype, literal_unroll, typeof, types
from numba.core.errors import NumbaPerformanceWarning, TypingError
from numba.cuda import launchconfig
from numba.cuda.kernels.transpose import transpose
from numba.cuda.testing import CUDATestCase, ForeignArray, skip_on_cudasim
from numba.extending import overload, overload_attribute, overload_method

cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
TRIPLE = """#include <cuda_fp16.h>
extern "C" __device__ int triple(int* result, int x) {
  *result = __half2float(__float2half(3 * x));
  return 0;
}
"""


def halve(x):
    raise NotImplementedError


@overload(halve, target="cuda")
def halve_on_the_gpu(x):
    if isinstance(x, types.Integer):
        return lambda x: x // 2
    if isinstance(x, types.Float):
        return lambda x: x / 2


@overload_method(types.Array, "last")
def last(array):
    return lambda array: array[-1]


@overload_attribute(types.Array, "rows")
def rows(array):
    return lambda array: array.shape[0]


def block_size():
    raise NotImplementedError


@overload(block_size)
def block_size_as_launched():
    launch = launchconfig.ensure_current_launch_config()
    launch.dispatcher.mark_launch_config_sensitive()
    threads = launch.blockdim[0]
    return lambda: cuda.local.array(threads, np.int8).size


@cuda.jit(device=True)
def through_lds(value, size):
    tile = cuda.shared.array(size, cuda.float64)
    tile[0] = value
    return tile[0] + tile.size


@cuda.jit(device=True)
def passing_on(value, size):
    return through_lds(value, (2, size)[1] * 2)


def launched(kernel, count, *arguments):
    out = np.zeros(count)
    kernel[1, 1](out, *arguments)
    return out.tolist()


@skip_on_cudasim("it is no GPU")
class Features(CUDATestCase):
    def test_literals_overloads_vectors_and_captured_arrays(self):
        table = ForeignArray(cuda.to_device(np.arange(6.0).reshape(2, 3))[:, ::2])
        triple = cuda.declare_device(
            "triple",
            "int32(int32)",
            link=cuda.CUSource(TRIPLE),
        )

        @cuda.jit
        def features(out):
            out[:2] = through_lds(5.0, 32), passing_on(1.0, 4)
            at = 2
            for item in literal_unroll((7, 7.0)):
                out[at] = halve(item)
                at += 1
            vector = cuda.float32x4(1, cuda.int2(2, 3), 4.5)
            out[4:7] = vector.y + vector.w, table[1].last(), triple(5)
            cuda.stcs(out, 7, cuda.ldcg(table, (0, 1)))

        self.assertEqual(launched(features, 8), [37, 9, 3, 3.5, 6.5, 5, 15, 2])

    def test_each_generated_kernel_has_its_own_text(self):
        scopes = [{}, {}]
        for factor, scope in enumerate(scopes, 2):
            exec(f"def generated(out):\n    out[0] = 7 * {factor}", scope)
        self.assertEqual([launched(cuda.jit(scope["generated"]), 1) for scope in scopes], [[14], [21]])

    def test_a_signature_freezes_outer_variables_at_once(self):
        managed = cuda.managed_array(1)
        factor, table, values = 2, np.ones(1), cuda.to_device(np.arange(3.0))

        @cuda.jit(types.void(types.float64[:], types.CPointer(types.float64)))
        def pointed(out, pointer):
            out[0] = factor * table[0] * pointer[2]
            managed[0] = farray(pointer, (3, 1)).rows * farray(pointer, (1, 3))[0, 2]

        factor = table[0] = 10
        self.assertEqual(launched(pointed, 1, values.device_ctypes_pointer.value), [4])
        self.assertEqual(pointed.signatures[0][0], types.float64[:])
        self.assertEqual(managed[0], 6)

    def test_specialised_kernels_and_extensions(self):
        class OnlyIn:
            def prepare_args(self, kind, value, **context):
                return kind, cuda.In(value) if isinstance(kind, types.Array) else value

        special = cuda.jit(divide).specialize(types.float64[::1], types.int64)
        self.assertEqual(launched(special, 1, 2.9), [3])  # The argument is cut to an integer.
        self.assertGreater(special.get_regs_per_thread(), 0)
        self.assertEqual(special[2, (3, 4)].blockdim, (3, 4, 1))
        self.assertEqual(launched(cuda.jit(divide, extensions=[OnlyIn()]), 1, 2), [0])

    def test_arrays_on_raw_memory(self):
        values = cuda.to_device(np.arange(6.0))
        alias = cuda.devicearray.DeviceNDArray((3,), (16,), np.float64, gpu_data=values.gpu_data)
        alias.setitem(1, 9)
        self.assertEqual(values.copy_to_host().tolist(), [0, 1, 9, 3, 4, 5])
        self.assertIsInstance(values, cuda.devicearray.DeviceNDArray)
        self.assertEqual(typeof(values), types.float64[::1])

    def test_debug_raises_on_the_host(self):
        @cuda.jit(debug=True, opt=False)
        def checked(out, n):
            if cuda.threadIdx.x == n:
                raise KeyError("no such key")
            out[0] = 6 // n

        self.assertRaisesRegex(
            KeyError,
            r"'checked'.*library.py, line.*\[70, 0, 0\].*no such key",
            checked[1, 128],
            np.zeros(1),
            70,
        )
        self.assertEqual(launched(checked, 1, 2), [3])
        self.assertRaises(ZeroDivisionError, launched, cuda.jit(debug=True)(divide), 1, 0)

    def test_debug_lets_fast_division_by_zero_pass_and_raises_for_unbound_variables(self):
        @cuda.jit(debug=True, fastmath=True)
        def lenient(out, x):
            if x >= 0:
                result = np.float32(1) / np.float32(x)
            else:
                result += 1
            out[0] = result

        self.assertEqual(launched(lenient, 1, 0.0), [np.inf])
        self.assertRaisesRegex(UnboundLocalError, "result", launched, lenient, 1, -1.0)

    def test_code_may_depend_on_the_launch_configuration(self):
        @cuda.jit
        def sized(out):
            out[0] = block_size()

        out = np.zeros(1)
        with launchconfig.capture_compile_config(sized) as capture:
            for threads in 3, 5, 3:
                sized[1, threads](out)
                self.assertEqual(out[0], threads)
        self.assertEqual(capture["config"].blockdim, (3, 1, 1))
        self.assertRaises(RuntimeError, launchconfig.ensure_current_launch_config)

    def test_what_a_kernel_tells_of_itself_and_recompiling(self):
        table = np.ones(3, np.float32)

        @cuda.jit("void(float64[:])")
        def told(out):
            x = table[0]
            x = x * 2.0
            out[0] = x

        (version,) = told.overloads.values()
        self.assertEqual(
            [version._type_annotation.typemap[x] for x in ("x", "x.1")], [types.float32, types.float64]
        )
        self.assertEqual(told.get_const_mem_size(), 12)
        self.assertRaisesRegex(RuntimeError, "already", told.specialize, np.zeros(1))
        table[0] = 4
        self.assertEqual(launched(told, 1), [2])
        told.recompile()
        self.assertEqual(launched(told, 1), [8])

    def test_performance_warnings_name_the_programs_line(self):
        kernel, on_device = cuda.jit(divide), cuda.device_array(1)
        switches = {"CUDA_LOW_OCCUPANCY_WARNINGS": 1, "CUDA_WARN_ON_IMPLICIT_COPY": 1}
        with mock.patch.multiple(cuda.config, **switches), warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            kernel[110, 1](on_device, 1)
            kernel[100, 1](on_device, 1)
            kernel[110, 1](np.zeros(1), 1)
        self.assertEqual([(w.category, w.filename) for w in seen], [(NumbaPerformanceWarning, __file__)] * 2)
        self.assertIn("10 of 110", str(seen[0].message))
        self.assertIn("to_device", str(seen[1].message))

    def test_declarations_and_options_are_checked(self):
        declared = cuda.declare_device("linked", "int32(float32[:])")
        self.assertEqual((declared.name, declared.sig.args), ("linked", (types.float32[:],)))
        self.assertRaisesRegex(TypeError, "without a result", cuda.declare_device, "linked", "(int32,)")
        self.assertRaisesRegex(KeyError, "fastmaths", cuda.vectorize, ["f8(f8)"], fastmaths=True)
        self.assertEqual(cuda.float32x4.aliases, ["float4"])

    def test_signatures_of_numbas_types_take_aligned_records_and_times(self):
        for dtype in np.dtype([("x", "i4"), ("y", "f8")], align=True), np.dtype("M8[D]"):
            given, out = np.ones(1, dtype), np.zeros(1, dtype)
            cuda.jit((from_dtype(dtype)[:],) * 2)(copy_first)[1, 1](out, given)
            self.assertEqual(out, given)

    def test_a_context_counts_what_waits_to_be_freed(self):
        context = cuda.current_context()
        context.memory_manager.deallocations.clear()
        cuda.device_array(1)
        self.assertEqual(len(context.deallocations), 1)
        self.assertFalse(context.can_access_peer(0))

    def test_ufuncs_take_foreign_arrays(self):
        add = cuda.vectorize(["f8(f8, f8)"])(lambda a, b: a + b)
        given, out = (ForeignArray(cuda.to_device(np.arange(3.0))) for _ in range(2))
        self.assertPreciseEqual(add(given, 2, out=out).copy_to_host(), np.arange(2.0, 5))

    def test_transpose(self):
        matrix = np.arange(17.0 * 35).reshape(17, 35)
        self.assertPreciseEqual(transpose(cuda.to_device(matrix)).copy_to_host(), matrix.T)

    def test_errors_name_what_is_missing(self):
        self.assertRaisesRegex(TypingError, "no overload of halve", launched, cuda.jit(halve_it), 1)
        self.assertRaisesRegex(Exception, "cuda.compile_ptx is for NVIDIA", cuda.compile_ptx, divide, ())
        self.assertRaisesRegex(AttributeError, "no_such_name", getattr, cuda, "no_such_name")

    def test_precise_equality_is_precise(self):
        self.assertPreciseEqual((np.nan, 1.0), (np.nan, 1 + 2.0**-52), prec="double")
        self.assertPreciseEqual(1 + 1e-20j, 1 + 2e-20j, prec="double")
        self.assertRaises(AssertionError, self.assertPreciseEqual, 1.0, 1 + 2.0**-51, prec="double")
        for pair in (0.0, -0.0), (1, 1.0), (1.0, 1 + 2.0**-52), (np.float32(1), np.float64(1)), (np.inf, 1.0):
            self.assertRaises(AssertionError, self.assertPreciseEqual, *pair)


def divide(out, n):
    out[0] = 6 // n


def copy_first(out, given):
    out[0] = given[0]


def halve_it(out):
    out[0] = halve(out)


outcome = unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Features))
assert outcome.wasSuccessful() and outcome.testsRun == 17 and not outcome.skipped
