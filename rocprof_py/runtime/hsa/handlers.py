"""Host functions that signals set off. As in ROCm, they run one at a time on a thread of their own."""

from __future__ import annotations

import collections
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from rocprof_py.gcd.command_processor import Signal, Work
from rocprof_py.runtime.host import threads

_THREAD = ((-1, "callbacks"), 1.0)


class Handler(NamedTuple):
    trigger: Signal
    function: Callable[[], object]
    completion: Signal


class Handlers:
    """Only the thread that holds the runtime's lock calls these methods."""

    def __init__(self) -> None:
        self.waiting: dict[object, collections.deque[Handler]] = {}
        """By the queue that completes their triggers, which it does in order."""
        self.under_way = 0
        self.thread: threading.Thread | None = None
        self.returned = threading.Event()
        self._takes_time = os.environ.get("ROCPROF_PY_HOST_TIME") != "none"
        self._triggered: queue.SimpleQueue[Handler | None] = queue.SimpleQueue()
        self._results: collections.deque[tuple[Handler, int, BaseException | None]] = collections.deque()

    def add(self, handler: Handler) -> None:
        self.waiting.setdefault(handler.trigger.queue, collections.deque()).append(handler)
        self.thread = self.thread or threads.start("callbacks", self._serve)

    def set_off(self) -> bool:
        """Start those whose triggers are 0. Returns whether there were any."""
        before = self.under_way
        for key, handlers in list(self.waiting.items()):
            while handlers and not handlers[0].trigger.value:
                self.under_way += 1
                self._triggered.put(handlers.popleft())
            if not handlers:
                del self.waiting[key]
        return self.under_way > before

    def collect(self, complete: Callable[[Handler, Work, BaseException | None], None]) -> None:
        """Take those that have returned, each with its time and what it raised."""
        self.returned.clear()
        while self._results:
            handler, duration_ns, error = self._results.popleft()
            self.under_way -= 1
            complete(handler, Work(duration_ns * self._takes_time, (-1,), held=_THREAD), error)

    def close(self) -> None:
        if self.thread:
            self._triggered.put(None)
        self.thread = None

    def _serve(self) -> None:
        while handler := self._triggered.get():
            began, failure = time.monotonic_ns(), None
            try:
                handler.function()
            except BaseException as error:
                failure = error
            self._results.append((handler, time.monotonic_ns() - began, failure))
            self.returned.set()
