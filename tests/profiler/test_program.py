"""The program's arguments, streams, status and children, and the ways in which it can end."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import rocprof_py as rp
from rocprof_py import resources
from rocprof_py.formats.v1 import trace_json
from tests.command import REPOSITORY, column, rows, script, slices

PROFILER = [sys.executable, "-m", "rocprof_py"]


def is_partial(base="results"):
    return "Partial: yes" in Path(f"{base}.sysinfo.txt").read_text()


def test_arguments_streams_and_status_pass_through(rocprof):
    words = ["a  b", "$HOME", '"`x`"', "--stats", "-o", "", "*", "--"]
    program = script(
        "launch(); print(sys.argv[1:]); print('oops', file=sys.stderr); sys.exit(2)", "my äpp.py"
    )

    outcome = rocprof("-o", "new dïr/a.csv.b.csv", "--", program, *words, status=2)

    assert outcome.out == f"{words}\n"
    assert "\noops\n" in outcome.err
    assert len(rows("new dïr/a.csv.b.csv")) == 1
    assert not is_partial("new dïr/a.csv.b")


@pytest.mark.parametrize(
    ("ending", "status"),
    [("1 / 0", 1), ("os._exit(0)", 0), ("os.kill(os.getpid(), 15)", 143), ("os.kill(os.getpid(), 9)", 137)],
)
def test_an_abrupt_end_leaves_valid_files_marked_partial(rocprof, ending, status):
    outcome = rocprof("--hip-trace", script(f"launch(); launch('twice')\n{ending}"), status=status)

    assert column("KernelName") == ["add.kd", "twice.kd"]
    assert [event["name"] for event in slices()].count("hipLaunchKernel") == 2
    assert is_partial()
    assert "the results are partial" in outcome.err


def test_a_fault_names_the_users_line_and_keeps_earlier_kernels(rocprof):
    outcome = rocprof(script("y = launch()\nkernels['twice']((4096,), (64,), (y,))"), status=1)

    assert "kernels['twice']" in outcome.err
    assert "rocprof_py/runtime" not in outcome.err
    assert (column("KernelName"), is_partial()) == (["add.kd"], True)


def test_a_fault_in_the_first_kernel_is_not_taken_for_a_program_without_any(rocprof):
    body = "kernels['add']((4096,), (64,), (hip.to_device(np.zeros(9)),)); hip.synchronize()"

    outcome = rocprof(script(body), status=1)

    assert "a kernel faulted" in outcome.err
    assert "no kernels" not in outcome.err


@pytest.mark.parametrize("through_a_shell", [False, True])
def test_the_program_ends_with_its_profiler(rocprof, through_a_shell):
    program = script("launch(); hip.synchronize(); print(flush=True); time.sleep(30); print('ran on')")
    words = ["sh", "-c", f"{sys.executable} {program}; echo ran on"] if through_a_shell else [program]
    Path("scratch").mkdir()
    command = [*PROFILER, "-t", "scratch", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as profiler:
        profiler.stdout.readline()
        profiler.kill()
        profiler.wait()
        trace = rp.load("results")  # which has to wait for the files
        out, err = profiler.communicate()

    assert (out, len(trace.kernels)) == ("", 1)
    assert "the profiler was killed before it saw the program end" in err
    assert sorted(path.name for path in Path().rglob("*")) == [
        "app.py",
        "results.csv",
        "results.sysinfo.txt",
        "scratch",
    ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_profiler_costs_no_records(rocprof, number):
    program = script("launch(); hip.synchronize(); print(flush=True); sys.stdin.read()")
    command = [*PROFILER, "-d", "raw", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as profiler:
        profiler.stdout.readline()
        profiler.send_signal(number)
        status = profiler.wait()
        profiler.communicate()  # until all that it started has ended
    (raw,) = Path("raw").iterdir()

    assert status == (143 if number == signal.SIGTERM else -9)
    assert (len(rows()), is_partial()) == (1, True)
    schema = json.loads((resources.SCHEMAS / "raw-run.schema.json").read_text())
    jsonschema.validate(json.loads((raw / "rocprof-py-run.json").read_text()), schema)


def test_a_failed_conversion_keeps_the_raw_data_and_earlier_results(rocprof, monkeypatch):
    def full_disk(*arguments, **settings):
        raise OSError(errno.ENOSPC, "No space left on device")

    rocprof("true")
    with monkeypatch.context() as patch:
        patch.setattr(trace_json, "write", full_disk)
        outcome = rocprof("--stats", "-t", "scratch", script("launch()"), status=1)
    rocprof("-o", "again.csv", *Path("scratch").iterdir())

    assert "the raw data is kept" in outcome.err
    assert (rows(), len(rows("again.stats.csv"))) == ([], 1)


def test_a_disk_that_fills_ends_the_program_and_keeps_its_records(rocprof):
    body = """
        import resource
        y = launch()
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
        while True:
            kernels["add"]((4,), (64,), (y,))
    """
    outcome = rocprof("--hip-trace", script(body), status=1)

    assert "cannot record the profile" in outcome.err
    assert len(rows()) > 1000
    assert is_partial()


def test_two_runs_at_once_in_one_directory_both_keep_their_results(rocprof):
    slow = [*PROFILER, script("launch('twice'); print(flush=True); sys.stdin.read()", "slow.py")]
    with subprocess.Popen(slow, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        rocprof(script("launch()"))

    assert (column("KernelName"), column("KernelName", f"results-{other.pid}.csv")) == (
        ["add.kd"],
        ["twice.kd"],
    )


def test_the_programs_signal_handlers_work_and_early_markers_are_kept(rocprof):
    body = """
        import signal
        roctx.mark("before the GPU is up")
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit(launch().size - 256))
        os.kill(os.getppid(), signal.SIGUSR1)
        time.sleep(60)
    """
    rocprof("--roctx-trace", script(body))

    assert sorted(event["name"] for event in slices()) == ["add.kd", "before the GPU is up"]


def test_max_dispatches_stops_the_program_cleanly(rocprof):
    body = "print('begun')\nwhile True:\n    try: launch()\n    except BaseException: pass"

    outcome = rocprof("--stats", "-t", "scratch", "--max-dispatches", "3", script(body))

    assert (outcome.out, len(rows()), is_partial()) == ("begun\n", 3, True)
    assert "stopped after 3 dispatches" in outcome.err
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_followed(rocprof, method):
    body = f"""
        import multiprocessing
        def work(blocks):
            launch(blocks=blocks)
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(work, [1, 2, 3])
    """
    script(body)

    rocprof("--stats", "python", "-m", "app") if method == "fork" else rocprof("--stats", "app.py")

    assert (sorted(map(int, column("grd"))), is_partial()) == ([64, 128, 192], False)


def test_a_forked_child_cannot_use_its_parents_gpu(rocprof):
    body = """
        launch()
        if not os.fork():
            try: launch("twice")
            except Exception as error: print(error, flush=True)
            os._exit(0)
        os.wait()
        launch()
    """
    outcome = rocprof(script(body))

    assert "forked after its parent had used the GPU" in outcome.out
    assert column("KernelName") == ["add.kd"] * 2


def test_a_shell_line(rocprof):
    rocprof("--cmd-qts", "off", f"{sys.executable} {script('launch(); print(7)')} > out.txt")

    assert (Path("out.txt").read_text(), len(rows())) == ("7\n", 1)


def test_a_run_without_kernels_says_so_and_leaves_nothing_stale(rocprof):
    shutil.copy(REPOSITORY / "sample_traces/app/results.stats.csv", ".")

    assert "no kernels were seen" in rocprof("true").err
    assert Path("results.csv").read_text() == "Index,KernelName\n"
    assert not Path("results.stats.csv").exists()


@pytest.mark.parametrize(
    ("source", "needed"),
    [
        ("import cupy", "CuPy"),
        ("import torch; torch.use_gpu()", "PyTorch"),
        ("raise ImportError(\"cannot import name 'hipsolver' from 'hip'\")", "hipSOLVER"),
    ],
)
def test_what_we_cannot_run_is_refused_in_a_sentence(rocprof, source, needed):
    Path("torch.py").write_text("def use_gpu(): raise AssertionError('Torch not compiled with CUDA enabled')")
    Path("app.py").write_text(source)

    outcome = rocprof("app.py", status=1)

    assert f"this program needs {needed} on the GPU" in outcome.err
    assert "Traceback" not in outcome.err


def test_a_framework_that_is_missing_names_its_extra_and_loads_no_simulator(rocprof):
    Path("app.py").write_text("import jax")
    probe = "import sys, importlib.util, rocprof_py; importlib.util.find_spec('cupy'); print(*sys.modules)"

    assert "install rocprof-py's extra [jax]" in rocprof("app.py", status=1).err
    assert b"rocprof_py.runtime" not in subprocess.check_output([sys.executable, "-c", probe])


def test_the_users_own_sitecustomize_still_runs(rocprof, monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('customised')")
    Path("app.py").write_text("import sys; print('pandas' in sys.modules, 'numpy' in sys.modules)")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))

    assert rocprof("app.py").out == "customised\nFalse False\n"


def test_the_profiler_writes_its_files_without_pandas_and_can_still_analyse_them(rocprof):
    probe = (
        "import sys, rocprof_py; from rocprof_py.cli import main; main(['--stats', sys.argv[1]]); "
        "print('pandas' in sys.modules, rocprof_py.load('results').kernels['grid_size'].tolist())"
    )

    assert subprocess.check_output([sys.executable, "-c", probe, script("launch()")]) == b"False [256]\n"


def test_help_loads_nothing_heavy():
    probe = "import sys; from rocprof_py.cli import main; main(['--help']); print(sorted(sys.modules))"

    output = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout

    assert "--hip-trace" in output
    assert not [
        name for name in ("numpy", "pandas", "pyarrow", "llvmlite", "plotly") if f"'{name}'" in output
    ]
