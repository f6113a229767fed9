"""Real queues on a shared device. Behaviour is as HIP documents it, and peaks are from AMD's data sheet."""

import itertools
import secrets
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocprof_py as rp
from rocprof_py import hip
from rocprof_py.compiler import compile_hip
from rocprof_py.runtime import api as rt
from rocprof_py.runtime.hip import graphs
from rocprof_py.runtime.hip.objects import Graph
from rocprof_py.runtime.host import calls
from tests.command import column, rows, script, slices

PROGRAMS = Path(__file__).with_name("programs")
WAITING = PROGRAMS / "waiting.hip"
HBM_GB_PER_S, HOST_LINK_GB_PER_S, CLOCK_KHZ = 1638.4, 36, 1_700_000
FP32_FMAS_PER_NS = 110 * 128 * 1.7  # with packed instructions
MIB = 1 << 20
SOURCE = """
extern "C" __global__ void copy(const double4* from, double4* to) {
  to[blockIdx.x * 256 + threadIdx.x] = from[blockIdx.x * 256 + threadIdx.x];
}
extern "C" __global__ void fmas(float* y, int n) {
  float x = threadIdx.x;
  for (int i = 0; i < n; i++) x = x * 0.5f + 1;
  if (x < 0) *y = x;
}
"""


def about(milliseconds):
    return pytest.approx(milliseconds, abs=0.06)


def test_work_that_waits(rocprof):
    expected = {
        "kernel-waits-for-host": [1, 3],
        "host-beats-a-timeout": [4],
        "kernel-waits-for-copy": [6],
        "kernel-waits-for-gpu": [7],
        "kernel-waits-for-thread": [8],
        "kernels-rally": [20],
        "kernel-works-until-told": [1],
        "host-rallies": [10],
        "callback-holds-its-stream-only": [1, 11],
        "callback-has-its-own-thread": [1],
        "host-watches-after-a-burst": [4],
        "blocking-memset-is-done": [1],
        "producer-comes-first": [about(3_400_000 / CLOCK_KHZ)],
        "flag-across-the-link": [pytest.approx(8_500_000 / CLOCK_KHZ, abs=0.2)],
        "timeout-expires": [about(8_500_000 / CLOCK_KHZ)],
        "kernel-waits-for-stream": [about(3_400_000 / CLOCK_KHZ), 5],
    }

    words = rocprof("--gcds", "2", "--host-time", "none", WAITING, *expected).out.split()

    flat = [item for name, numbers in expected.items() for item in (name, *numbers)]
    assert [word if word in expected else float(word) for word in words] == flat
    assert column("Index") == [str(index) for index in range(len(rows()))]


def test_a_callback_holds_its_stream_for_as_long_as_it_takes(rocprof):
    assert float(rocprof(WAITING, "callback-takes-time").out.split()[1]) >= 150


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        (
            [WAITING, "deadlock"],
            [
                "queue 0 of GPU 0: the kernel await_value(int volatile*, int, int*) polls memory",
                "queue 1 of GPU 0: it waits for work on queue 0 of GPU 0",
                "waiting.hip:14: while (*flag != value)",
            ],
        ),
        ([WAITING, "callback-deadlock"], ["queue 0 of GPU 0: it waits for a callback"]),
        (["-i", "roofline", "--single-pass", WAITING, "kernels-rally"], ["while counters are collected"]),
    ],
)
def test_a_deadlock_says_what_each_queue_waits_for(rocprof, words, causes):
    report = rocprof(*words, status=134).err

    assert [cause for cause in ["Deadlock", *causes] if cause not in report] == []


def test_work_runs_at_exit_and_a_kernel_that_still_waits_then_is_a_deadlock(rocprof):
    outcome = rocprof(WAITING, "never-waits", status=134)

    assert [name.partition("(")[0] for name in column("KernelName")][1:] == ["add"]
    assert "Deadlock" in outcome.err


@pytest.mark.parametrize("options", [[], ["--real-timers"]])
def test_a_late_destructor_can_launch_a_kernel_that_is_yet_to_be_translated(rocprof, monkeypatch, options):
    monkeypatch.setenv("ROCPROF_PY_TIER", "1")
    unseen = secrets.randbits(30)
    Path("late.hip").write_text(f"""
        #include <hip/hip_runtime.h>
        #include <cstdio>
        __global__ void early(int* p) {{ p[threadIdx.x] = threadIdx.x; }}
        __global__ void late(int* p) {{ p[threadIdx.x] = p[threadIdx.x] * {unseen} + 1; }}
        struct Owner {{
          int* p;
          Owner() {{ hipHostMalloc(&p, 8); }}
          ~Owner() {{ late<<<1, 2>>>(p); hipDeviceSynchronize(); printf("%d", p[1]); }}
        }};
        int main() {{ static Owner owner; early<<<1, 2>>>(owner.p); hipDeviceSynchronize(); }}
    """)

    assert rocprof(*options, "late.hip").out == str(unseen + 1)


def test_without_host_time_four_streams_give_the_same_files_however_the_host_runs(rocprof, monkeypatch):
    runs = []
    for threads, dawdling in [(1, 0), (2, 0), (1, 1), (2, 2), (2, 3)]:
        monkeypatch.setenv("ROCPROF_PY_THREADS", str(threads))
        rocprof("--host-time", "none", "--sys-trace", PROGRAMS / "four_streams.hip", str(dawdling))
        stats = {path.name: path.read_text() for path in Path().glob("results.*stats.csv")}
        events = [event | {"tid": 0, "args": event["args"] | {"pid": 0, "tid": 0}} for event in slices()]
        runs.append((stats, [row | {"pid": 0, "tid": 0} for row in rows()], events))

    spans = [(int(row["BeginNs"]), int(row["EndNs"])) for row in runs[0][1]]
    assert any(max(one[0], two[0]) < min(one[1], two[1]) for one, two in itertools.combinations(spans, 2))
    assert runs[1:] == runs[:1] * 4


def test_a_fault_that_comes_to_light_later_names_its_launch(rocprof):
    body = """
        slow = '''extern "C" __global__ void slow(float* y, int n) {
          for (int i = 0; i < n; i++) y[0] = y[0] * 0.5f + y[1 + i % 2];
          y[n] = 0; }'''
        hip.RawKernel(slow, "slow")((1,), (1,), (launch(), np.int32(1 << 21)))
        print("returned")
    """
    outcome = rocprof(script(body), status=1)

    assert outcome.out == "returned\n"
    assert "Memory access fault" in outcome.err
    assert 'hip.RawKernel(slow, "slow")' in outcome.err.partition("It was launched at")[2]


@pytest.fixture
def runtime():
    calls.restart()
    yield
    calls.restart()


@pytest.fixture(scope="module")
def device():
    """Kernels, streams and arrays that the examples of a property share, so that their launches repeat."""
    calls.restart()
    with rt.paused():
        module = rt.module_load(compile_hip(SOURCE))
        streams = [rt.stream_create() for _ in range(6)]
        yield module.functions, streams, [rt.malloc(16 * MIB) for _ in range(12)], rt.host_malloc(MIB)
    calls.restart()


@settings(deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("ccffHDw"), st.integers(0, 5)), min_size=2, max_size=8))
def test_no_program_beats_the_memory_the_alus_or_the_link(device, steps):
    functions, streams, arrays, pinned = device
    with rp.profile() as run:
        for kind, number in steps:
            stream, pair = streams[number], arrays[2 * number : 2 * number + 2]
            if kind == "c":
                rt.launch(functions["copy"], (2048, 1, 1), (256, 1, 1), struct.pack("2Q", *pair), 0, stream)
            elif kind == "f":
                arguments = struct.pack("Qi", pair[0], 4096)
                rt.launch(functions["fmas"], (220, 1, 1), (256, 1, 1), arguments, 0, stream)
            elif kind == "w":
                rt.stream_synchronize(stream)
            else:
                rt.memcpy_async(*(pair[0], pinned)[:: 1 if kind == "H" else -1], MIB, stream)
        rt.device_synchronize()

    kernels, copies = run.trace.kernels, run.trace.copies
    for table, amount, peak in [
        (kernels[kernels["name"] == "copy"], 32 * MIB - 8 * MIB, HBM_GB_PER_S),  # less a warm L2
        (kernels[kernels["name"] == "fmas"], 220 * 256 * 4096, FP32_FMAS_PER_NS / 2),
        (copies[copies["direction"] == "HtoD"], MIB, HOST_LINK_GB_PER_S),
        (copies[copies["direction"] == "DtoH"], MIB, HOST_LINK_GB_PER_S),
    ]:
        for begin, end in itertools.product(table["begin_ns"], table["end_ns"]):
            count = ((table["begin_ns"] >= begin) & (table["end_ns"] <= end)).sum()
            assert count * amount <= peak * max(end - begin, 0)


def test_streams_that_are_bound_by_memory_overlap_and_gain_little(device):
    functions, streams, arrays, _ = device

    def timeline(count):
        with rp.profile() as run:
            for number in range(4):
                pair = struct.pack("2Q", *arrays[2 * number : 2 * number + 2])
                rt.launch(functions["copy"], (2048, 1, 1), (256, 1, 1), pair, 0, streams[number % count])
            rt.device_synchronize()
        return run.trace.kernels["begin_ns"], run.trace.kernels["end_ns"]

    (begins, ends), (first_begins, first_ends) = timeline(4), timeline(1)

    assert begins.max() < ends.min()
    assert 4 * 32 * MIB / HBM_GB_PER_S < ends.max() - begins.min() <= first_ends.max() - first_begins.min()


def test_a_python_callback_runs_on_another_thread_after_the_streams_work(runtime):
    stream, values, seen = hip.stream(), hip.pinned_array(4, np.float32), []
    hip.to_device(np.ones(4, np.float32)).copy_to_host(values, stream)
    stream.add_callback(lambda *_: seen.extend([values.sum(), threading.current_thread()]))
    stream.add_callback(lambda *_: 1 / 0)
    stream.add_callback(lambda *_: seen.append("later"))

    with pytest.raises(ZeroDivisionError):
        stream.synchronize()
    stream.synchronize()

    assert (seen[0], seen[2]) == (4, "later")
    assert seen[1] is not threading.current_thread()


def test_launches_can_be_made_to_block(runtime, monkeypatch):
    monkeypatch.setenv("HIP_LAUNCH_BLOCKING", "1")
    fmas = rt.module_load(compile_hip(SOURCE)).functions["fmas"]
    with rt.paused():
        rt.launch(fmas, (1, 1, 1), (64, 1, 1), struct.pack("Qi", 0, 10_000))
        assert rt.stream_query()


def test_a_full_ring_holds_the_host(runtime, monkeypatch):
    monkeypatch.setattr("rocprof_py.runtime.hsa.agents.QUEUE_PACKETS", 4)
    pinned, address, events = rt.host_malloc(MIB), rt.malloc(MIB), [rt.event_create() for _ in range(5)]
    with rt.paused():
        rt.memcpy_async(address, pinned, MIB)
        for event in events[:4]:
            rt.event_record(event)
        assert not rt.event_query(events[0])
        rt.event_record(events[4])
        assert rt.event_query(events[0])


def test_a_wide_graph_takes_four_queues(runtime):
    graph, queues, others = Graph(), set(), [rt.stream_create() for _ in range(4)]
    for _ in range(1000):
        graph.add(lambda host, stream, after: queues.add(stream.hardware_queue(host)) or after, [], "Kernel")

    graphs.graph_launch(graphs.ExecutableGraph(graph), others[0])

    assert len(queues) == 4


def test_a_python_program_that_never_waits_gets_its_output_without_the_profiler(tmp_path):
    program = tmp_path / "hello.py"
    program.write_text(
        "from rocprof_py import hip\nhip.stream().add_callback(lambda *_: print('called', end=''))"
    )

    assert subprocess.run([sys.executable, program], capture_output=True, text=True).stdout == "called"


def test_no_other_stream_runs_during_a_launch_that_may_be_undone(rocprof):
    Path("streams.hip").write_text(r"""
    #include <hip/hip_runtime.h>
    #include <cstdio>
    __global__ void work(int* total, int* ticket, float* out) {
      float x = threadIdx.x;
      for (int n = 0; n < 300; n++) x = x * x + 1;
      out[threadIdx.x] = x;
      if (threadIdx.x == 0) atomicAdd(total, 1);
      if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1 && atomicAdd(ticket, 1) == 0) out[0] = 0;
    }
    __global__ void bump(int* total) { atomicAdd(total, 1000000); }
    int main() {
      int* words;
      hipStream_t older, younger;
      hipMalloc(&words, 4096), hipStreamCreate(&older), hipStreamCreate(&younger);
      for (int round = 0; round < 3; round++) {
        hipMemset(words, 0, 8), hipMemset(words + 1, round == 2, 1), hipDeviceSynchronize();
        if (round == 2)
          hipLaunchHostFunc(older, [](void* total) { while (!*(volatile int*)total) {} }, words);
        bump<<<1, 1, 0, older>>>(words);
        work<<<8000, 256, 0, younger>>>(words, words + 1, (float*)words + 2);
        hipDeviceSynchronize();
      }
      printf("total %d\n", *words);
    }""")
    assert "total 1008000" in rocprof("streams.hip").out


def test_launches_that_are_undone_have_their_effects_once_in_graphs_on_two_gpus(rocprof):
    assert rocprof("--gcds", "2", Path(__file__).with_name("programs") / "undone.hip").out == "0 wrong\n"
