"""The runtime as Python code calls it: a function for each HIP call, traced under HIP's name.

Addresses are integers, a stream of None is the null stream, and a failure raises `HipError`.
"""

from rocprof_py.runtime.hip.devices import (
    device_count,
    device_model,
    get_device,
    kernel_time_ns,
    set_device,
)
from rocprof_py.runtime.hip.launches import (
    Function,
    Module,
    launch,
    max_active_blocks,
    module_get_function,
    module_get_global,
    module_load,
    module_unload,
)
from rocprof_py.runtime.hip.memory import (
    find_allocation,
    free,
    host_free,
    host_malloc,
    host_register,
    host_unregister,
    malloc,
    malloc_managed,
    mem_get_info,
    ordinal_of,
)
from rocprof_py.runtime.hip.objects import Event, Stream
from rocprof_py.runtime.hip.settings import device_reset
from rocprof_py.runtime.hip.streams import (
    device_synchronize,
    event_create,
    event_elapsed_time,
    event_query,
    event_record,
    event_synchronize,
    launch_host_func,
    stream_create,
    stream_destroy,
    stream_query,
    stream_synchronize,
    stream_wait_event,
)
from rocprof_py.runtime.hip.transfers import (
    mem_prefetch_async,
    memcpy,
    memcpy_2d,
    memcpy_async,
    memset,
    memset_async,
)
from rocprof_py.runtime.host.calls import paused
from rocprof_py.runtime.status import HipError

__all__ = [
    "Event",
    "Function",
    "HipError",
    "Module",
    "Stream",
    "device_count",
    "device_model",
    "device_reset",
    "device_synchronize",
    "event_create",
    "event_elapsed_time",
    "event_query",
    "event_record",
    "event_synchronize",
    "find_allocation",
    "free",
    "get_device",
    "host_free",
    "host_malloc",
    "host_register",
    "host_unregister",
    "kernel_time_ns",
    "launch",
    "launch_host_func",
    "malloc",
    "malloc_managed",
    "max_active_blocks",
    "mem_get_info",
    "mem_prefetch_async",
    "memcpy",
    "memcpy_2d",
    "memcpy_async",
    "memset",
    "memset_async",
    "module_get_function",
    "module_get_global",
    "module_load",
    "module_unload",
    "ordinal_of",
    "paused",
    "set_device",
    "stream_create",
    "stream_destroy",
    "stream_query",
    "stream_synchronize",
    "stream_wait_event",
]
