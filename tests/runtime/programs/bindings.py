"""AMD's hip-python, as its own examples use it, mixed with our Python API."""

import ctypes

import numpy as np
from hip import hip, hiprtc

import rocprof_py.hip


def check(returned):
    status, *values = returned
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def compiled(source, *options, names=()):
    program = check(hiprtc.hiprtcCreateProgram(source, b"kernel.hip", 0, [], []))
    for name in names:
        check(hiprtc.hiprtcAddNameExpression(program, name))
    options = [b"--offload-arch=" + device.gcnArchName.encode(), *options]
    check(hiprtc.hiprtcCompileProgram(program, len(options), options))
    return program


def fetch(program, size_call, call):
    content = bytearray(check(size_call(program)))
    check(call(program, content))
    return content


def launch(code, name, **arguments):
    kernel = check(hip.hipModuleGetFunction(check(hip.hipModuleLoadData(code)), name))
    check(hip.hipModuleLaunchKernel(kernel, 2, 1, 1, 64, 1, 1, 0, stream, **arguments))


device = check(hip.hipGetDeviceProperties(0))
assert (device.multiProcessorCount, device.asicRevision, device.isLargeBar) == (110, 1, 1)
stream = check(hip.hipStreamCreate())
x = np.arange(128, dtype=np.float32)
y = check(hip.hipMalloc(x.nbytes))
check(hip.hipMemcpy(y, x, x.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))

program = compiled(
    b"template <class T> __global__ void scale(T a, T* y) { y[blockIdx.x * 64 + threadIdx.x] *= a; }",
    names=[b"scale<float>"],
)
name = str(check(hiprtc.hiprtcGetLoweredName(program, b"scale<float>"))).encode()
code = fetch(program, hiprtc.hiprtcGetCodeSize, hiprtc.hiprtcGetCode)
launch(code, name, kernelParams=None, extra=(ctypes.c_float(3), y))

link = check(hiprtc.hiprtcLinkCreate(0, None, None))
for source in (
    b"__device__ float one() { return 1; }",
    b'__device__ float one(); extern "C" __global__ void shift(float* y) { y[threadIdx.x] += one(); }',
):
    bitcode = fetch(compiled(source, b"-fgpu-rdc"), hiprtc.hiprtcGetBitcodeSize, hiprtc.hiprtcGetBitcode)
    kind = hip.hipJitInputType.hipJitInputLLVMBitcode
    check(hiprtc.hiprtcLinkAddData(link, kind, bitcode, len(bitcode), b"part", 0, None, None))
pointer = ctypes.c_void_p(int(y))
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
kernel = check(
    hip.hipModuleGetFunction(
        check(hip.hipModuleLoadData(check(hiprtc.hiprtcLinkComplete(link))[0])), b"shift"
    )
)
check(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 128, 1, 1, 0, stream, ctypes.addressof(parameters), None))

result = rocprof_py.hip.as_cuda_array(y.configure(_force=True, shape=(128,), typestr="<f4")).copy_to_host()
assert (result == 3 * x + 1).all()

broken = check(hiprtc.hiprtcCreateProgram(b"__global__ void f() { nothing; }", b"broken.hip", 0, [], []))
assert hiprtc.hiprtcCompileProgram(broken, 0, [])[0] == hiprtc.hiprtcResult.HIPRTC_ERROR_COMPILATION
assert b"broken.hip:1" in fetch(broken, hiprtc.hiprtcGetProgramLogSize, hiprtc.hiprtcGetProgramLog)
print("all well")
