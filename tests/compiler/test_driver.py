"""hipcc's command line, its messages, and linking at run time."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rocprof_py import hip
from rocprof_py.compiler import device_code, rtc
from rocprof_py.compiler.command import Source, parse
from rocprof_py.errors import CompileError
from rocprof_py.gcd import CodeObject
from rocprof_py.native import bundles
from rocprof_py.runtime import api as runtime
from rocprof_py.runtime.abi.root import rocm_path
from rocprof_py.targets import DEFAULT_ARCHITECTURE


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.cpp", "b.hip", "c.c", "d.o"):
        Path(name).touch()


def test_hipcc_takes_cpp_for_hip_and_clang_does_not(files):
    words = ["a.cpp", "b.hip", "c.c", "-xhip", "c.c", "d.o"]

    assert [source.language for source in parse(words).sources] == ["hip", "hip", "c", "hip"]
    assert [source.language for source in parse(words, as_hipcc=False).sources] == ["c++", "hip", "c", "hip"]


def test_each_flag_goes_to_the_steps_that_it_is_for(files):
    Path("flags").write_text("-I 'my dir' -l m")
    line = "-O1 -march=native -Xarch_device -DGPU @flags a.cpp -Wl,-z,now --offload-arch gfx90a:xnack- -oapp"

    command = parse(line.split())

    assert command.host_flags == ["-O3", "-O1", "-march=native", "-I", "my dir"]
    assert command.device_flags[:6] == ["-O3", "-O1", "-DGPU", "-I", "my dir", "-mllvm"]
    assert command.link_order == ["-lm", Source("a.cpp", "hip"), "-Wl,-z,now"]
    assert command.output == "app"


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("#include <hipblaslt/hipblaslt.h>", [], "needs hipBLASLt (<hipblaslt/hipblaslt.h>)"),
        ("#include <thrust/sort.h>", [], "needs Thrust"),
        ("#include <hipcub/absent.hpp>", [], "install it, or name a ROCm that has it"),
        ("#include <cuda_runtime.h>", [], "hipify"),
        ("int oops = none;\n#include <thrust/sort.h>", [], "undeclared identifier 'none'"),
        ("int main() {}", ["-lMIOpen"], "needs MIOpen (-lMIOpen)"),
        ("int main() {}", ["--offload-arch=gfx1100"], "cannot run code for gfx1100"),
        ("int main() {}", ["absent.cpp"], "absent.cpp: no such file"),
        ("int main() {}", ["-o"], "-o needs a value"),
        ("\n__global__ void k() { oops; }", [], "app.cpp:2:23: error: use of undeclared identifier 'oops'"),
        ("__device__ void f(); __global__ void k() { f(); }", [], "uses f(), which nothing defines"),
    ],
)
def test_a_build_that_cannot_work_says_why(rocprof, source, flags, message):
    Path("app.cpp").write_text(source)

    assert message in rocprof("cc", "app.cpp", *flags, status=1).err


def test_complex_numbers_are_for_c_too(rocprof):
    Path("a.c").write_text(
        """#include <hip/hip_complex.h>
        int main(void) {
          hipDoubleComplex z = hipCdiv(make_hipDoubleComplex(-5, 10), make_hipDoubleComplex(3, 4));
          return 10 * hipCreal(z) + hipCimag(z);
        }"""
    )

    rocprof("cc", "-xc", "a.c", "-o", "a")

    assert subprocess.run(["./a"], check=False).returncode == 12


def test_a_build_may_name_its_host_and_other_gpus_and_call_clang_for_c(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { int class = 0; return class; }")
    flags = ["-target", "x86_64-pc-linux-gnu", "--offload-arch=gfx1030", "--offload-arch=gfx90a", "a.c"]

    subprocess.run([rocm_path() / "llvm/bin/clang", *flags], cwd=tmp_path, check=True)

    subprocess.run(tmp_path / "a.out", check=True)


def test_a_file_that_does_not_include_hip_keeps_its_own_names(rocprof):
    Path("host.cpp").write_text("struct float3 { float v[N]; } dim3; int warpSize = sizeof dim3;")

    assert rocprof("cc", "-c", "-Werror", "-DN=3", "host.cpp").err == ""


def test_genco_makes_a_module_and_save_temps_keeps_its_assembly(rocprof):
    Path("k.hip").write_text('extern "C" __global__ void k(float* x) { *x = std::sin(*x); }')

    outcome = rocprof(
        "cc", "--genco", "--save-temps", "-Rpass-analysis=kernel-resource-usage", "k.hip", "-o", "k.co"
    )

    assert list(CodeObject(bundles.unwrap(Path("k.co").read_bytes(), "gfx90a")).kernels) == ["k"]
    assert outcome.err.count("Occupancy [waves/SIMD]") == 1
    assembly = Path("k-hip-amdgcn-amd-amdhsa-gfx90a.s").read_text()
    assert "v_fma" in assembly
    assert "_f64" not in assembly


def test_bitcode_and_llvm_assembly_link_into_one_module():
    caller = (
        'extern "C" { __device__ float twice(float); __global__ void k(float* x) { *x = twice(expf(*x)); } }'
    )
    callee = b"""define hidden float @twice(float %x) #0 { %y = fadd float %x, %x   ret float %y }
        attributes #0 = { "target-cpu"="gfx90a" "target-features"="+cumode,+sramecc,+wavefrontsize64,-xnack" }
        !llvm.module.flags = !{!0, !1}
        !0 = !{i32 1, !"amdgpu_printf_kind", !"hostcall"}
        !1 = !{i32 1, !"amdhsa_code_object_version", i32 500}\0"""
    bitcode = device_code.build_hip(
        caller, ["-fgpu-rdc"], architecture=DEFAULT_ARCHITECTURE, bitcode=True
    ).content
    x = hip.to_device(np.zeros(1, np.float32))

    function = runtime.module_get_function(
        runtime.module_load(rtc.link([bitcode, callee], DEFAULT_ARCHITECTURE)), "k"
    )
    runtime.launch(function, (1, 1, 1), (1, 1, 1), struct.pack("Q", x.data_ptr()))

    assert x[0] == 2
    with pytest.raises(CompileError, match="uses twice, which nothing defines"):
        rtc.link([bitcode], DEFAULT_ARCHITECTURE)


def test_name_expressions_give_the_symbols_of_the_itanium_abi():
    source = "namespace n { __device__ int count; } template <int N> __global__ void k(float*) {}"

    _, symbols = rtc.instantiate(source, [], ["k<3>", "&n::count"], DEFAULT_ARCHITECTURE)

    assert symbols == {"k<3>": "_Z1kILi3EEvPf", "&n::count": "_ZN1n5countE"}
