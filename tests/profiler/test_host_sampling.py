"""`--host-sampling` names the program's functions, on the simulated clock, and none of the simulator's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import rocprof_py as rp
from rocprof_py.runtime.abi.root import rocm_path
from tests import perfetto_processor
from tests.command import script
from tests.tools import need_package, need_program

HERE = Path(__file__).parent
SPIN = """
    def spin(seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            sum(range(1000))
"""
# The programs time their own functions on the simulated clock, which is what the samples should agree with.
PLANTED_IN_PYTHON = """
    def planted():
        end = time.perf_counter() + 0.06
        while time.perf_counter() < end:
            sum(range(1000))

    def napping():
        time.sleep(0.02)

    launch()
    spent = dict.fromkeys([planted, napping], 0)
    for step in range(6):
        for function in spent:
            begin = time.perf_counter_ns()
            function()
            spent[function] += time.perf_counter_ns() - begin
        launch(blocks=4096).copy_to_host()
    print(*spent.values())
"""
PLANTED_IN_CPP = """
#include <hip/hip_runtime.h>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>
__global__ void add(float* y) { y[blockIdx.x * 64 + threadIdx.x] += 1; }
static long ns() { timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000 + t.tv_nsec; }
static void planted() {
  for (long end = ns() + 60000000; ns() < end;)
    for (volatile int i = 0; i < 10000; i = i + 1) {}
}
void napping() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }
int main() {
  float* y;
  long spent[2] = {};
  (void)hipMalloc(&y, 4096 * 256);
  for (int step = 0; step < 6; step++) {
    long begin = ns();
    planted();
    long middle = ns();
    napping();
    spent[0] += middle - begin, spent[1] += ns() - middle;
    add<<<4096, 64>>>(y);
    (void)hipDeviceSynchronize();
  }
  printf("%ld %ld\\n", spent[0], spent[1]);
}
"""


def written(name, text):
    Path(name).write_text(text)
    return name


def functions(path="results.json"):
    """By the bare name."""
    table = rp.load(path).host_functions()
    return table.set_index(table["name"].str.replace(r" ?\(.*", "", regex=True))


@pytest.mark.parametrize(
    "program",
    [lambda: script(PLANTED_IN_PYTHON), lambda: written("app.hip", PLANTED_IN_CPP)],
    ids=["python", "cpp"],
)
def test_a_planted_slow_function_is_named_with_its_time(rocprof, program):
    outcome = rocprof("--host-sampling", "--pftrace", program())

    planted_ns, napping_ns = map(int, outcome.out.split()[:2])
    found = functions()
    assert found["total_ns"]["planted"] == pytest.approx(planted_ns, rel=0.25)
    assert found["total_ns"]["napping"] == pytest.approx(napping_ns, rel=0.5)
    assert not [name for name in found["name"] if re.search(r"rocprof|llvm|numba|[0-9a-f]{32}", name)]
    first = rp.load("results.json").findings().iloc[0]
    assert first["kind"] == "host-bound" and "The host is in planted" in first["evidence"]
    assert "Host functions" in rocprof("summary", "results.db").out
    assert functions("results.pftrace").equals(found)
    for name in ("results.json", "results.pftrace"):
        errors, ((total_ns,),) = perfetto_processor.query(
            name,
            "SELECT name FROM stats WHERE severity IN ('error', 'data_loss') AND value > 0",
            "SELECT sum(dur) FROM slice WHERE name GLOB 'planted*' AND depth > 0",
        )
        assert (errors, total_ns) == ([], pytest.approx(found["total_ns"]["planted"], abs=100))


def callers(name, path="results.json"):
    """The bare names of the frames around the longest one of a function, the outermost first."""
    frames = rp.load(path).ranges.query("kind == 'sampled'")
    frames["name"] = frames["name"].astype(str).str.replace(r" ?\(.*", "", regex=True)
    own = frames[frames["name"] == name].nlargest(1, "duration_ns").iloc[0]
    around = frames.query(f"tid == {own.tid} and begin_ns <= {own.begin_ns} and end_ns >= {own.end_ns}")
    return around.drop(own.name).sort_values("duration_ns", ascending=False)["name"].tolist()


def test_a_native_program_is_undisturbed(rocprof):
    root, flags = rocm_path(), ["-O2", "-fomit-frame-pointer"]
    build = [need_program("g++"), "-xc++", HERE / "undisturbed.hip", "-D__HIP_PLATFORM_AMD__", *flags]
    subprocess.run([*build, f"-I{root}/include", f"-L{root}/lib", "-lamdhip64", "-pthread"], check=True)

    outcome = rocprof("--host-sampling", "./a.out")

    assert outcome.out.splitlines() == [
        "first descriptor 3",
        *(f"{what} 0" for what in ("calls", "timers", "recursion", "children", "threads")),
    ]
    assert callers("own_timers") == callers("children") == ["main"]
    assert functions()["total_ns"][["worker", "recurse"]].min() > 50e6
    assert "main" not in callers("worker")


def test_a_stripped_program_runs_and_is_said_to_have_no_names(rocprof):
    subprocess.run([rocm_path() / "bin/hipcc", "-O2", "-s", written("app.hip", PLANTED_IN_CPP)], check=True)

    outcome = rocprof("--host-sampling", "./a.out")

    assert "a.out is stripped" in outcome.err
    assert functions()["self_ns"]["[a.out]"] > 200e6


def test_threads_recursion_libraries_and_children_in_python(rocprof):
    program = """
        import multiprocessing, signal, threading
        from concurrent.futures import ThreadPoolExecutor

        def recurse(depth):
            return recurse(depth - 1) if depth else spin(0.1)

        def größe_计算():
            spin(0.1)

        def sorts(values):
            end = time.perf_counter() + 0.1
            while time.perf_counter() < end:
                np.sort(values)

        def in_child():
            roctx.mark("here")
            spin(0.1)

        alarms = []
        signal.signal(signal.SIGPROF, lambda *_: alarms.append(1))
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start(), child.join()
        launch()
        threading.Thread(target=os.read, args=(os.pipe()[0], 1), daemon=True).start()
        signal.setitimer(signal.ITIMER_PROF, 0.01)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            time.sleep(0.6)
            pool.submit(größe_计算).result()
        sys.setrecursionlimit(5000)
        recurse(3000)
        sorts(np.random.default_rng(0).random(1 << 18))
        print(child.exitcode, alarms)
    """.replace("\n    ", "\n")

    outcome = rocprof("--host-sampling", script(SPIN + program))

    found = functions()
    assert outcome.out.startswith("0 [1]\n")
    assert found["total_ns"][["recurse", "in_child", "größe_计算"]].min() > 50e6
    assert found["total_ns"]["größe_计算"] < 550e6, "its thread's wait for work is not its time"
    assert found["own_ns"]["sorts"] > 50e6 > found["self_ns"]["sorts"]
    assert found["total_ns"].filter(regex="read").sum() < 400e6, "a library's thread that waits is left out"
    assert callers("sorts") == ["<module>"]


def test_the_simulator_s_time_is_in_no_function(rocprof):
    program = """
        slow = hip.RawKernel('extern "C" __global__ void slow(float* y) {'
            'for (int i = 0; i < 3000; i++) y[blockIdx.x * 64 + threadIdx.x] += i * y[i % 64]; }', "slow")
        y = launch(blocks=512)

        def waits():
            real, simulated = time.process_time(), time.perf_counter()
            slow((512,), (64,), (y,))
            hip.synchronize()
            print(time.process_time() - real, time.perf_counter() - simulated)

        waits()
    """

    real, simulated = map(float, rocprof("--host-sampling", script(program)).out.split()[:2])

    found = functions()["total_ns"]
    call_ns = rp.load("results.json").api.query("name == 'hipDeviceSynchronize'")["duration_ns"].sum()
    assert found["waits"] / 1e9 < simulated + 0.05 < real
    assert found["hipDeviceSynchronize [runtime]"] == call_ns


def test_the_import_of_the_simulator_is_not_on_the_timeline(rocprof):
    program = """import time, numpy
begin, cpu = time.perf_counter(), time.thread_time()
from rocprof_py import hip
print(time.perf_counter() - begin, time.thread_time() - cpu)
hip.synchronize()
"""

    simulated, real = map(float, rocprof("--host-sampling", written("app.py", program)).out.split()[:2])

    assert simulated < real / 2


def test_samples_end_with_the_program_s_exit_handlers(rocprof):
    program = """
    import atexit, llvmlite

    class Leftover:
        def __del__(self, now=time.perf_counter):
            end = now() + 0.1
            while now() < end:
                pass

    def at_exit():
        spin(0.1)

    launch()
    atexit.register(at_exit)
    atexit.register(eval(compile("lambda: sum(range(10**7))", llvmlite.__file__, "eval")))
    hip.leftover = Leftover()
    """

    rocprof("--host-sampling", script(SPIN + program))

    found = functions()
    assert found["total_ns"]["at_exit"] > 50e6
    assert not [name for name in found["name"] if re.search("Leftover|llvmlite", name)]


def test_a_killed_program_keeps_its_samples(rocprof):
    rocprof("--host-sampling", script(SPIN + "    launch(); spin(0.3); os.kill(os.getpid(), 9)"), status=137)

    assert functions()["total_ns"]["spin"] > 200e6


def test_samples_are_taken_only_while_tracing_is_on(rocprof):
    program = """
    def before(): spin(0.1)
    def during(): spin(0.1)
    def after(): spin(0.1)
    launch(), before(), roctx.resume(), during(), roctx.pause(), after()
    """

    rocprof("--host-sampling", "--trace-start", "off", script(SPIN + program))

    assert {"before", "during", "after"} & set(functions().index) == {"during"}


def test_a_python_whose_stacks_cannot_be_read_says_so(rocprof):
    program = script(SPIN + "    sys.implementation.name = 'other'; launch(); spin(0.1)")

    outcome = rocprof("--host-sampling", "--trace-period", "0s:1m:1m", program)

    assert "the stacks of this Python cannot be read" in outcome.err
    assert "spin" not in functions().index and functions()["total_ns"].max() > 50e6


def test_without_host_time_it_says_that_there_is_nothing_to_find(rocprof):
    outcome = rocprof("--host-sampling", "--host-time", "none", script("launch()"))

    assert "the host's code takes no time" in outcome.err


def test_the_raw_directory_holds_the_samples_and_damage_is_told(rocprof):
    rocprof("--host-sampling", "-d", "raw", script(SPIN + "    launch(); spin(0.1)"))
    (raw,) = Path("raw").iterdir()
    (rows,) = raw.rglob("samples.rows")

    assert functions(raw).equals(functions())
    whole = rows.read_bytes()
    rows.write_bytes(whole[:-1] + b"\7")
    assert "is damaged after its row" in str(rp.load(raw).warnings) and "spin" in functions(raw).index
    rows.write_bytes(b"\xff" * 8 + whole[8:])
    with pytest.raises(rp.RocprofError, match=r"samples\.rows"):
        rp.load(raw)


def test_a_notebook_samples_cell_after_cell_and_leaves_no_thread(tmp_path):
    need_package("IPython")
    session = f"""if True:
    import os, time
    from IPython.core.interactiveshell import InteractiveShell
    {SPIN}
    shell = InteractiveShell(user_ns=globals())
    shell.run_line_magic("load_ext", "rocprof_py")
    for name in ("first", "second"):
        shell.run_cell_magic("rocprof", "--host-sampling -o trace", f"def {{name}}(): spin(0.1)\\n{{name}}()")
        table = trace.host_functions().query("total_ns > 50e6")
        print("found", *sorted({{"first", "second"}} & {{text.split()[0] for text in table["name"]}}))
    print("threads", *(open(f"/proc/self/task/{{tid}}/comm").read() for tid in os.listdir("/proc/self/task")))
    """

    done = subprocess.run([sys.executable, "-c", session], cwd=tmp_path, capture_output=True, text=True)

    assert re.findall("^found (.*)", done.stdout, re.MULTILINE) == ["first", "second"], done.stderr
    assert "rocprof-py\n" not in done.stdout.partition("threads")[2]
