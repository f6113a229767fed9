"""The stand-in libraries, under programs that the real hipcc and our own compiler build."""

import ctypes
import itertools
import random
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
import zstandard
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py.compiler import compile_hip
from rocprof_py.runtime.abi import generate, images, layouts
from rocprof_py.runtime.abi.root import rocm_path
from rocprof_py.runtime.status import STATUSES, HipError
from tests.command import REPOSITORY, calls, column, hipcc, rows, slices
from tests.fuzzing import examples
from tests.tools import missing, need_package, need_program

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("build", [hipcc, Path], ids=["hipcc", "source"])
def test_the_host_api(rocprof, build):
    outcome = rocprof("--hip-trace", "--gcds", "2", "--basenames", "on", build(PROGRAMS / "api.hip"))

    assert outcome.out == "all well\n"
    assert outcome.err.count("hipFreeMipmappedArray is not supported") == 1
    assert "warning: hipErrorInvalidConfiguration: apply" in outcome.err
    assert "partial" not in outcome.err
    assert sorted(row["gpu-id"] for row in rows() if row["KernelName"] == "apply") == ["0"] * 7 + ["1"] * 7
    assert calls("results.hip_stats.csv")["hipGraphLaunch"] == 8
    launch = next(event for event in slices() if "sum_table" in event["args"].get("args", ""))
    assert "dimBlocks({z(1) y(1) x(4})" in launch["args"]["args"]


def test_each_push_and_pop_of_a_configuration_has_its_record_and_its_time(rocprof):
    outcome = rocprof("--hip-trace", "--host-time", "none", PROGRAMS / "configurations.hip")

    traced = [event for event in slices() if event["name"].endswith(("CallConfiguration", "LaunchKernel"))]
    kinds = {"__hipPushCallConfiguration": "push", "__hipPopCallConfiguration": "pop"}
    blocks = [re.search(r"x\((\d+)", event["args"]["args"])[1] for event in traced]
    assert outcome.out == f"{1 + 2 + 3 + 5 + 4 * 10 + 6 * 100 + 7 * 1000} 1\n"
    assert " ".join(
        kinds.get(event["name"], "go") + count for event, count in zip(traced, blocks, strict=True)
    ) == ("push1 pop1 go1 push2 pop2 go2 push3 pop3 go3 push4 push5 pop5 go5 pop4 go4 push7 pop7 go7 pop0")
    assert [event["detail"]["correlation_id"] for event in traced] == [*range(3, 18), *range(21, 25)]
    assert {event["args"]["DurationNs"] for event in traced if event["name"] in kinds} == {"110"}
    for one, following in itertools.pairwise(traced[:15]):
        assert one["args"]["EndNs"] == following["args"]["BeginNs"]


@pytest.mark.parametrize("options", [[], ["--host-sampling"]], ids=["plain", "sampled"])
def test_a_program_whose_main_thread_leaves_ends_with_its_last_thread(tmp_path, options):
    command = [sys.executable, "-m", "rocprof_py", *options, PROGRAMS / "main_leaves.hip"]

    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True)

    assert ran.stdout == "callback\nworker\nexit handler\n"
    assert "partial" not in ran.stderr
    assert sum("count" in row["KernelName"] for row in rows(tmp_path / "results.csv")) == 2


def test_a_program_that_times_itself_sees_the_bandwidth_of_its_trace(rocprof):
    outcome = rocprof("--stats", hipcc(PROGRAMS / "triad.hip"))

    durations = list(map(int, column("DurationNs")))[1:]
    traced = 3 * 8 * (1 << 21) * len(durations) / sum(durations)
    assert list(map(float, outcome.out.split())) == pytest.approx([traced] * 2, rel=0.05)


def test_a_binary_for_another_gpu_is_told_how_to_rebuild(rocprof):
    Path("k.hip").write_text(
        "#include <hip/hip_runtime.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }"
    )

    outcome = rocprof(hipcc("k.hip", target="gfx906"), status=1)

    assert (
        "has GPU code for gfx906, and none for gfx90a\nRebuild it with --offload-arch=gfx90a" in outcome.err
    )


def test_c_programs_markers_and_the_log_without_the_profiler(rocprof):
    source = """
        #include <hip/hip_runtime_api.h>
        #include <roctracer_ext.h>
        #include <roctx.h>
        int main(void) {
          roctxMark("unseen");
          roctracer_start();
          int depth = roctxRangePush("outer") + roctxRangePush("inner");
          hipError_t status = hipSetDevice(7);
          return depth != 1 || roctxRangePop() != 1 || roctxRangePop() != 0 || status != 101;
        }
    """
    Path("main.c").write_text(source)
    root = rocm_path()
    flags = [
        f"-I{root}/include",
        f"-L{root}/lib",
        f"-Wl,-rpath,{root}/lib",
        "-lamdhip64",
        "-lroctx64",
        "-lroctracer64",
    ]
    subprocess.run([need_program("cc"), "-Wall", "-Werror", "main.c", *flags], check=True)

    log = subprocess.run(
        "./a.out", env={"AMD_LOG_LEVEL": "3"}, check=True, capture_output=True, text=True
    ).stderr
    subprocess.run([root / "bin" / "rocprof", "--roctx-trace", "--trace-start", "off", "a.out"], check=True)

    assert re.search(r"hipSetDevice \( deviceId=7 \)\n.*hipSetDevice: Returned hipErrorInvalidDevice", log)
    assert sorted(event["name"] for event in slices()) == ["inner", "outer"]


def test_a_binary_that_needs_a_library_we_lack_is_told_its_name(rocprof):
    Path("main.c").write_text("int main(void) { return 0; }")
    subprocess.run(
        [need_program("cc"), "-shared", "-Wl,-soname,libhipsolver.so.0", "main.c", "-o", "x.so"], check=True
    )
    subprocess.run([need_program("cc"), "main.c", "-Wl,--no-as-needed", "x.so"], check=True)

    assert "this program needs hipSOLVER" in rocprof("a.out", status=127).err


def test_hip_python(rocprof):
    need_package("hip")

    outcome = rocprof("-i", "standard", "--single-pass", "-o", "results.csv", PROGRAMS / "bindings.py")

    assert outcome.out == "all well\n"
    assert column("KernelName") == ["void scale<float>(float, float*) [clone .kd]", "shift.kd"]
    assert column("Wavefronts") == ["2.0000000000"] * 2


def test_layouts_and_values_agree_with_rocms_own_header(tmp_path):
    need_program("hipcc")
    structs = [
        "hipDeviceProp_tR0000",
        "hipFuncAttributes",
        "hipMemcpy3DParms",
        "hipKernelNodeParams",
        "hipMemsetParams",
    ]
    checks = [f"{name} == {code}" for name, (code, _) in STATUSES.items() if code not in (911, 912)]
    for name in structs:
        ours, theirs = layouts.ctype(name), name.removesuffix("R0000")
        checks.append(f"sizeof({theirs}) == {ctypes.sizeof(ours)}")
        checks += [
            f"offsetof({theirs}, {field}) == {getattr(ours, field).offset}" for field, _ in ours._fields_
        ]
    header = Path("/usr/include/hip/hip_runtime_api.h")
    if "hipDeviceProp_tR0600" in header.read_text():
        missing("the installed HIP is not of ROCm 5")
    enums = (
        "DeviceAttribute_t MemoryAdvise MemRangeAttribute MemPoolAttr MemAccessFlags GraphExecUpdateResult"
    )
    for name in (f"hip{name}" for name in enums.split()):
        known = set(re.findall(r"\w+", header.read_text()))
        checks += [f"{item} == {value}" for value, item in layouts.enumerators(name).items() if item in known]
    source = "#include <hip/hip_runtime_api.h>\n#include <cstddef>\n" + "".join(
        f"static_assert({item});\n" for item in checks
    )

    compiler = [need_program("c++"), "-std=c++17", "-D__HIP_PLATFORM_AMD__", "-fsyntax-only", "-xc++", "-"]
    assert subprocess.run(compiler, input=source, text=True, capture_output=True).stderr == ""


@pytest.mark.parametrize("release", [5, 6, 7])
def test_sonames_and_symbol_versions(release):
    path = rocm_path() / "lib" / f"libamdhip64.so.{release}"
    loader = ctypes.CDLL(None)
    loader.dlvsym.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(ctypes.CDLL(str(path))._handle)
    version = ctypes.c_int()

    with path.open("rb") as file:
        (soname,) = ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_SONAME")
    query = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(
        loader.dlvsym(handle, b"hipRuntimeGetVersion", b"hip_4.2")
    )

    assert (soname.soname, query(ctypes.byref(version)), version.value // 10**7) == (path.name, 0, release)
    assert loader.dlvsym(handle, b"hipGetDevicePropertiesR0600", b"hip_6.0")
    assert not loader.dlvsym(handle, b"hipMallocAsync", b"hip_4.2")


def bundle(entries):
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, content in entries.items():
        header += struct.pack("<3Q", 1024 + len(body), len(content), len(name)) + name.encode()
        body += content
    return header.ljust(1024, b"\0") + body


def compressed(plain, version, method):
    packed = zstandard.compress(plain) if method else zlib.compress(plain)
    sizes = {1: ("I", []), 2: ("II", [24 + len(packed)]), 3: ("QQ", [32 + len(packed)])}[version]
    return b"CCOB" + struct.pack(f"<HH{sizes[0]}Q", version, method, *sizes[1], len(plain), 0) + packed


BUNDLE = bundle(
    {
        "host-x86_64-unknown-linux-gnu-": b"",
        "hipv4-amdgcn-amd-amdhsa--gfx908": b"other",
        "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+": b"with",
        "hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-": b"without",
    }
)


@pytest.mark.parametrize("form", [None, (1, 0), (2, 1), (3, 1), (3, 0)])
def test_bundles(form):
    read = images.from_bytes((compressed(BUNDLE, *form) if form else BUNDLE) + b"whatever follows in memory")

    assert [images.code_object(read, "gfx90a", xnack) for xnack in (False, True)] == [b"without", b"with"]
    assert images.code_object(read, "gfx908") == b"other"


@pytest.mark.parametrize("method", [0, 1])
def test_the_targets_of_a_compressed_bundle_are_found_without_unpacking_its_code(method):
    code = random.Random(0).randbytes(4 << 20)
    image, reached = compressed(bundle({"hipv4-amdgcn-amd-amdhsa--gfx942": code}), 3, method), []

    def read(offset, size):
        reached.append(offset)
        return image[offset : offset + size]

    assert images.targets(read) == ["gfx942"]
    assert max(reached) < 1 << 18
    assert images.code_object(read, "gfx942") == code


def test_a_bare_code_object_is_measured():
    code = compile_hip("__global__ void k() {}")

    assert images.code_object(images.from_bytes(code + bytes(100)), "gfx90a") == code


@examples(200)
@given(
    st.sampled_from([BUNDLE, compressed(BUNDLE, 2, 1), b"\x7fELF" + bytes(99)]),
    st.integers(4, 80),
    st.binary(max_size=8),
)
def test_a_damaged_image_is_read_or_refused(image, place, damage):
    try:
        found = images.code_object(images.from_bytes(image[:place] + damage + image[place + 4 :]), "gfx90a")
    except HipError as error:
        assert error.status in ("hipErrorInvalidImage", "hipErrorNoBinaryForGpu")
    else:
        assert len(found) <= len(BUNDLE) + 4


def test_the_manual_lists_the_table():
    assert (REPOSITORY / "docs" / "hip-api.md").read_text() == generate.manual_page()
