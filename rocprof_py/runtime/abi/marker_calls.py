"""The C API of roctx and roctracer."""

import ctypes
import threading

from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.host import markers

export("void roctxMarkA(const char* message)", "void roctracer_mark(const char* message)")(markers.mark)
export("int roctxRangePushA(const char* message)")(markers.push)
export("int roctxRangePop()")(markers.pop)
export("uint64_t roctxRangeStartA(const char* message)")(markers.start)
export("void roctxRangeStop(uint64_t id)")(markers.stop)
export("void roctracer_start()", "int roctxProfilerResume(uint64_t thread)")(
    lambda *thread: markers.set_tracing(True)
)
export("void roctracer_stop()", "int roctxProfilerPause(uint64_t thread)")(
    lambda *thread: markers.set_tracing(False)
)
export("int roctxNameOsThread(const char* name)", no_effect=True)(lambda name: 0)
export("unsigned roctx_version_major()", "unsigned roctracer_version_major()")(lambda: 4)
export("unsigned roctx_version_minor()", "unsigned roctracer_version_minor()")(lambda: 1)


@export("int roctxGetThreadId(uint64_t* thread)")
def _thread_id(address: int) -> int:
    if address:
        ctypes.c_uint64.from_address(address).value = threading.get_native_id()
    return 0 if address else -1
