"""What a long run shows on a terminal, and that nothing else gets it."""

import contextlib
import itertools
import os
import pty
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import rocprof_py as rp
from rocprof_py import meter
from rocprof_py.cli import main
from rocprof_py.formats.io import input_file
from rocprof_py.profiler.backends.simulator import pace
from rocprof_py.runtime.host import progress
from tests.command import REPOSITORY, script

DRAWN = re.compile(r"\x1b7\x1b\[\?7lrocprof-py: (.*?)\x1b\[K\x1b\[\?7h\x1b8")
AT_ONCE = """
from rocprof_py import meter
from rocprof_py.runtime.host import progress
meter.QUIET_SECONDS = meter.REDRAW_SECONDS = progress._QUIET_SECONDS = -1
"""


@pytest.fixture
def on_terminal(monkeypatch, tmp_path):
    """Runs a function with a terminal for both streams, and gives what that has received."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(tmp_path)

    def run(function):
        ours, theirs = pty.openpty()
        kept, received = [os.dup(1), os.dup(2)], []

        def receive():
            with contextlib.suppress(OSError):
                while data := os.read(ours, 1 << 16):
                    received.append(data)

        reader = threading.Thread(target=receive)
        reader.start()
        try:
            os.dup2(theirs, 1)
            os.dup2(theirs, 2)
            function()
        finally:
            for number, descriptor in enumerate(kept, 1):
                os.dup2(descriptor, number)
                os.close(descriptor)
            os.close(theirs)
            reader.join()
            os.close(ours)
        shown = b"".join(received).decode()
        assert not re.search(r"\x1b8(?!\x1b7|\x1b\[K)", shown), "a line was not erased"
        return shown

    return run


def with_clock(monkeypatch, module, times):
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=iter(times).__next__))


def test_a_long_kernel_shows_the_time_left_which_falls_between_its_rounds(on_terminal, monkeypatch):
    with_clock(monkeypatch, progress, [0, 0, 4, 6, 6])
    line = progress.Progress(submitted=lambda: 8)

    shown = on_terminal(
        lambda: (line.begin(7, "gemm"), line.update(100, 400), line.update(100, 400), line.rest())
    )

    assert DRAWN.findall(shown) == [
        f"simulating dispatch 7, gemm: 25%, about {left} s left" for left in (12, 10)
    ]


def test_queued_kernels_are_taken_to_last_as_long_as_those_before(on_terminal, monkeypatch):
    with_clock(monkeypatch, progress, [0, 0, 1.5, 3, 3])
    line = progress.Progress(submitted=lambda: 100)

    shown = on_terminal(lambda: ([line.begin(index, "step") for index in range(3)], line.rest()))

    assert DRAWN.findall(shown) == ["simulating dispatch 2, step, 97 more queued, about 2 min left"]


def test_the_line_is_gone_before_the_program_or_its_kernel_prints(on_terminal):
    source = 'extern "C" __global__ void hello() { printf("from the kernel\\n"); }'
    body = f"launch(); print('from the host'); hip.RawKernel({source!r}, 'hello')((1,), (1,), ())"

    shown = on_terminal(lambda: main([script(AT_ONCE + body)]))

    assert {line.split(":")[0] for line in DRAWN.findall(shown)} == {
        "simulating dispatch 0, add",
        "simulating dispatch 1, hello",
    }
    assert "\x1b[Kfrom the host\r\n" in shown
    assert "\x1b[Kfrom the kernel\r\n" in shown


@pytest.mark.parametrize(
    "prelude",
    [
        "os.dup2(os.open('log', os.O_WRONLY), 2)",
        "os.environ.update(TERM='dumb')",
        "os.environ.update(OMPI_COMM_WORLD_RANK='1', OMPI_COMM_WORLD_SIZE='2')",
    ],
)
def test_a_file_a_dumb_terminal_and_a_later_rank_get_no_line(on_terminal, prelude):
    Path("log").touch()
    program = Path(script(f"{AT_ONCE}launch(); print('ran')"))
    program.write_text(f"import os; {prelude}\n{program.read_text()}")

    shown = on_terminal(lambda: main([str(program)]))

    assert "ran" in shown
    assert "simulating dispatch" not in shown + Path("log").read_text()


def test_the_profiler_counts_dispatches_and_learns_the_time_left_from_a_pass(monkeypatch, capfd):
    with_clock(monkeypatch, pace, [0, 4, 5, 10, 30, 40])
    monkeypatch.setattr(pace, "_dispatches", lambda directory: 1200)
    told = pace.Pace(passes=3, limit=4800)

    for _ in range(3):  # too early, due, and with nothing new
        told.tell(Path())
    told.end_pass()
    told.tell(Path())

    assert capfd.readouterr().err.splitlines() == [
        "rocprof-py: 1,200 dispatches in 5 s, about 55 s left to the limit",
        "rocprof-py: 1,200 dispatches in 10 s, about 50 s left",
    ]
    assert told.outlook() == " (about 60 s left)"


def test_reading_shows_its_share_of_all_ranks(on_terminal, monkeypatch):
    with_clock(monkeypatch, meter, itertools.count(0, 2))

    shown = on_terminal(lambda: rp.load(REPOSITORY / "sample_traces/pytorch/before"))

    assert DRAWN.findall(shown)[0] == "reading 2 ranks: 50%, about 4 s left"


def test_reading_a_file_counts_its_bytes_on_a_terminal_only(on_terminal, monkeypatch, capfd):
    text = b'{"traceEvents":[{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1}'
    Path("t.json").write_bytes(text.ljust(4 * input_file.BLOCK_BYTES - 2) + b"]}")
    with_clock(monkeypatch, meter, itertools.count(0, 2))

    rp.load("t.json")
    shown = on_terminal(lambda: rp.load("t.json"))

    assert "reading t.json: 50%, about 4 s left" in DRAWN.findall(shown)
    assert not capfd.readouterr().err
