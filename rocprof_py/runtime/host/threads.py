"""The runtime's own threads, and what the program's are doing."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import signal
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from rocprof_py.recording import clock, sampling

_NAME = "rocprof-py "
_SET_NAME = 15
_FUTEX = {"x86_64": "202", "aarch64": "98"}.get(platform.machine())


def start(name: str, serve: Callable[[], None]) -> threading.Thread:
    """A thread that never keeps the process alive, takes none of its signals, and reads real time."""

    def run() -> None:
        clock.load().stand_apart()
        ctypes.CDLL(None).prctl(_SET_NAME, _NAME.strip().encode())  # as last_thread.h expects
        serve()

    thread = threading.Thread(target=run, name=_NAME + name, daemon=True)
    faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
    try:
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return thread


def is_ours() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def all_asleep(but: Collection[int | None]) -> bool:
    """Whether the other threads can only be woken by these: each waits on a lock, and no timer is set."""
    but = {*but, sampling.thread_id()}
    with contextlib.suppress(OSError):
        others = (tid for tid in os.listdir("/proc/self/task") if int(tid) not in but)
        calls = (Path("/proc/self/task", tid, "syscall").read_text().split() for tid in others)
        untimed = all(
            words[0] == _FUTEX and words[4] == "0x0" and _is_private(int(words[1], 16)) for words in calls
        )
        return untimed and not signal.getitimer(signal.ITIMER_REAL)[0]
    return False


def _is_private(address: int) -> bool:
    """Whether no other process shares this memory."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions = line.split()[:2]
        begin, end = (int(bound, 16) for bound in span.split(b"-"))
        if begin <= address < end:
            return permissions.endswith(b"p")
    return False
