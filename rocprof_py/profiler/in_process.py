"""Recording a stretch of the calling process, without a second process or any output file."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import counter_file
from rocprof_py.pmc.definitions import built_in
from rocprof_py.pmc.passes import Pass
from rocprof_py.profiler.collection import Collection
from rocprof_py.profiler.options import Options

if TYPE_CHECKING:
    from rocprof_py.trace.model import TraceData


class Recording:
    def __init__(self, words: Sequence[str]) -> None:
        self._passes = counter_file.gather(words, built_in()).passes or [Pass()]
        self._directory = Path()

    def start(self) -> None:
        from rocprof_py.runtime import host
        from rocprof_py.runtime.recorder import Recorder

        with host.call() as caller:
            if caller.process.recorder:
                remedy = "Use one rp.profile block at a time, and run the script without rocprof-py."
                raise RocprofError("this process is being profiled already", remedy=remedy)
            self._directory = Path(tempfile.mkdtemp(prefix="rocprof-py-"))
            session = Collection([self._passes]).session(0, Options({"--hip-trace", "--roctx-trace"}))
            session.save(self._directory)
            caller.process.recorder = Recorder(self._directory, caller.now)

    def stop(self, partial: bool) -> TraceData:
        from rocprof_py.runtime import devices, host

        with host.call() as caller:
            caller.process.recorder = None
            from rocprof_py.profiler import results
            from rocprof_py.profiler.assemble import Assembler

            chip = caller.process.model.chip
            try:
                trace = Assembler([(self._directory, self._passes)], chip, blank_undefined=True).trace(
                    with_copies=True
                )
            finally:
                shutil.rmtree(self._directory, ignore_errors=True)
            gcds = len(devices.platform(caller).hsa.agents)
        return results.describe_run(results.with_findings(trace), chip, gcds).with_info(partial=partial)
