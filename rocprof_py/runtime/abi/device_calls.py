"""The C API for devices, contexts, versions and errors."""

from __future__ import annotations

import ctypes
from typing import Any

from rocprof_py.runtime.abi import layouts, state, table
from rocprof_py.runtime.abi.table import accept, export
from rocprof_py.runtime.hip import devices, memory, streams
from rocprof_py.runtime.hip.objects import Gpu
from rocprof_py.runtime.host import markers
from rocprof_py.runtime.host.calls import current
from rocprof_py.runtime.host.visibility import target_id
from rocprof_py.runtime.status import STATUSES, HipError
from rocprof_py.targets import MAX_WORKGROUP_SIZE, SIMDS_PER_CU, WAVE_SIZE

VERSIONS = {5: 50731921, 6: 60443482, 7: 70051831}
"""What each library reports, as major * 10,000,000 + minor * 100,000 + patch."""
_LARGEST_INT = (1 << 31) - 1
_FIRST_PCI_BUS = 0xC1
_CONTEXT_BASE = 0x1000
_XGMI_LINK = 4
_STATUS_NAMES = {code: name for name, (code, _) in STATUSES.items()}
_limits = {0: 1024, 1: 4 << 20, 2: 8 << 20}

# Attributes whose names are not those of a property.
_PROPERTY_OF = {
    "ComputeCapabilityMajor": "major",
    "ComputeCapabilityMinor": "minor",
    "MaxPitch": "memPitch",
    "MaxRegistersPerBlock": "regsPerBlock",
    "MaxRegistersPerMultiprocessor": "regsPerMultiprocessor",
    "MaxSharedMemoryPerBlock": "sharedMemPerBlock",
    "PhysicalMultiProcessorCount": "multiProcessorCount",
    "TotalConstantMemory": "totalConstMem",
}
_CAPABILITIES = (
    *("deviceOverlap", "canMapHostMemory", "concurrentKernels", "unifiedAddressing", "managedMemory"),
    *("concurrentManagedAccess", "cooperativeLaunch", "streamPrioritiesSupported", "globalL1CacheSupported"),
    *(
        "localL1CacheSupported",
        "hostNativeAtomicSupported",
        "canUseHostPointerForRegisteredMem",
        "isLargeBar",
    ),
    *("hostRegisterSupported", "memoryPoolsSupported", "fineGrainSupport", "ECCEnabled", "numberOfXccs"),
    "singleToDoublePrecisionPerfRatio",
)


def _gpu(ordinal: int | None = None) -> Gpu:
    return devices.find_gpu(current(), ordinal)


@export(
    "hipGetDevicePropertiesR0600(out hipDeviceProp_tR0600* props, int deviceId)",
    "hipGetDevicePropertiesR0000(out hipDeviceProp_tR0000* props, int deviceId)",
    "hipGetDeviceProperties(out hipDeviceProp_tR0000* props, int deviceId)",
)
def properties(ordinal: int) -> dict[str, Any]:
    """By the field names of either layout, with a few more that only attributes ask for."""
    gpu = _gpu(ordinal)
    chip = gpu.hsa.model.chip
    waves = chip.waves_per_simd * SIMDS_PER_CU
    features = [name for name, *_ in layouts.ctype("hipDeviceArch_t")._fields_]
    lacking = ("hasFunnelShift", "hasSurfaceFuncs", "hasDynamicParallelism", "hasSyncThreadsExt")
    shared = ("sharedMemPerBlock", "sharedMemPerBlockOptin", "sharedMemPerMultiprocessor")
    return {
        "name": chip.name.encode()[:255],
        "gcnArchName": target_id(gpu.hsa.model.architecture).encode(),
        "gcnArch": 910,
        "major": 9,
        "minor": 0,
        "uuid": (f"{gpu.agent + 1:016x}".encode(),),
        "pciBusID": _FIRST_PCI_BUS + gpu.agent,
        "totalGlobalMem": chip.memory_bytes,
        "totalConstMem": _LARGEST_INT,
        "memPitch": _LARGEST_INT,
        "l2CacheSize": chip.l2_bytes,
        "multiProcessorCount": chip.compute_units,
        "warpSize": WAVE_SIZE,
        "regsPerBlock": 1 << 16,
        "regsPerMultiprocessor": chip.vgprs_per_simd * SIMDS_PER_CU * WAVE_SIZE,
        "maxThreadsPerBlock": MAX_WORKGROUP_SIZE,
        "maxThreadsDim": (MAX_WORKGROUP_SIZE,) * 3,
        "maxGridSize": (_LARGEST_INT,) * 3,
        "maxThreadsPerMultiProcessor": waves * WAVE_SIZE,
        "maxBlocksPerMultiProcessor": waves,
        "clockRate": chip.clock_mhz * 1000,
        "clockInstructionRate": chip.clock_mhz * 1000,
        "wallClockRate": 25_000,
        "memoryClockRate": chip.memory_clock_mhz * 1000,
        "memoryBusWidth": chip.memory_bus_bits,
        "asyncEngineCount": 2,
        "textureAlignment": 256,
        "texturePitchAlignment": 256,
        "pageableMemoryAccess": gpu.hsa.memory.xnack,
        "arch": tuple(name not in lacking for name in features),
        **dict.fromkeys((*shared, "maxSharedMemoryPerMultiProcessor"), chip.lds_bytes),
        **dict.fromkeys(_CAPABILITIES, 1),
    }


@export("hipDeviceGetAttribute(out int* pi, hipDeviceAttribute_t attr, int deviceId)")
def _attribute(attribute: int, ordinal: int) -> int:
    name = layouts.enumerators("hipDeviceAttribute_t").get(attribute, "").removeprefix("hipDeviceAttribute")
    if not name:
        raise HipError("hipErrorInvalidValue", f"there is no device attribute {attribute}")
    values = {key.lower(): value for key, value in properties(ordinal).items()}
    if name[:-1] in ("MaxBlockDim", "MaxGridDim"):
        name = "maxThreadsDim" if "Block" in name else "maxGridSize"
    value = values.get(_PROPERTY_OF.get(name, name).lower(), 0)
    return min(int(value[0] if isinstance(value, tuple) else value), _LARGEST_INT)


def _bus_id(ordinal: int) -> str:
    return f"0000:{properties(ordinal)['pciBusID']:02x}:00.0"


@export("hipDeviceGetByPCIBusId(out int* device, const char* pciBusId)")
def _by_bus_id(text: str) -> int:
    names = [_bus_id(ordinal) for ordinal in range(devices.device_count())]
    if text.lower() not in names:
        raise HipError("hipErrorInvalidValue", f"no device is at {text}")
    return names.index(text.lower())


@export("hipGetDeviceCount(out int* count)")
def _count() -> int:
    _gpu(0)
    return devices.device_count()


export("hipInit(unsigned flags)")(lambda flags: _gpu(0))
export("hipGetDevice(out int* deviceId)", "hipCtxGetDevice(out hipDevice_t* device)")(devices.get_device)
export("hipSetDevice(int deviceId)")(devices.set_device)
export("hipDeviceGet(out hipDevice_t* device, int ordinal)")(lambda ordinal: _gpu(ordinal).ordinal)
export("hipDeviceSynchronize()", "hipCtxSynchronize()")(streams.device_synchronize)
export("hipDeviceReset()")(memory.device_reset)
export("hipDeviceTotalMem(out size_t* bytes, hipDevice_t device)")(
    lambda device: properties(device)["totalGlobalMem"]
)
export("hipDeviceGetUuid(out hipUUID* uuid, hipDevice_t device)")(
    lambda device: {"bytes": properties(device)["uuid"][0]}
)
export("hipDeviceComputeCapability(out int* major, out int* minor, hipDevice_t device)")(
    lambda device: (9, 0)
)
export("hipDeviceGetName(char* name, int len, hipDevice_t device)")(
    lambda address, room, device: state.write_string(address, room, _gpu(device).hsa.model.chip.name)
)
export("hipDeviceGetPCIBusId(char* pciBusId, int len, int device)")(
    lambda address, room, device: state.write_string(address, room, _bus_id(device))
)
export("hipDriverGetVersion(out int* driverVersion)", "hipRuntimeGetVersion(out int* runtimeVersion)")(
    lambda: VERSIONS[state.thread.release]
)
export("hipDeviceGetStreamPriorityRange(optional int* leastPriority, optional int* greatestPriority)")(
    lambda: (1, -1)
)
export("hipDeviceGetLimit(out size_t* pValue, hipLimit_t limit)")(lambda limit: _limits.get(limit, 0))
export("hipDeviceSetLimit(hipLimit_t limit, size_t value)", no_effect=True)(_limits.__setitem__)
export("hipDeviceGetCacheConfig(out hipFuncCache_t* cacheConfig)", "hipGetDeviceFlags(out unsigned* flags)")(
    lambda: 0
)
export("hipDeviceGetSharedMemConfig(out hipSharedMemConfig* pConfig)")(lambda: 1)
export("hipProfilerStart()")(lambda: markers.set_tracing(True))
export("hipProfilerStop()")(lambda: markers.set_tracing(False))
accept(
    "hipSetDeviceFlags(unsigned flags)",
    "hipDeviceSetCacheConfig(hipFuncCache_t cacheConfig)",
    "hipDeviceSetSharedMemConfig(hipSharedMemConfig config)",
)

# Peers. Every simulated GCD can reach every other's memory, whether or not that was enabled.


@export("hipDeviceCanAccessPeer(out int* canAccessPeer, int deviceId, int peerDeviceId)")
def _can_access(ordinal: int, peer: int) -> bool:
    return _gpu(ordinal) is not _gpu(peer)


@export("hipDeviceEnablePeerAccess(int peerDeviceId, unsigned flags)")
def _enable_peer(peer: int, flags: int) -> None:
    if _gpu(peer) is _gpu():
        raise HipError("hipErrorInvalidDevice", "a device is not its own peer")
    if peer in _gpu().peers:
        raise HipError("hipErrorPeerAccessAlreadyEnabled", f"device {peer} is a peer already")
    _gpu().peers.add(peer)


@export("hipDeviceDisablePeerAccess(int peerDeviceId)")
def _disable_peer(peer: int) -> None:
    if peer not in _gpu().peers:
        raise HipError("hipErrorPeerAccessNotEnabled", f"device {peer} is not a peer")
    _gpu().peers.remove(peer)


export(
    "hipExtGetLinkTypeAndHopCount(int device1, int device2, out unsigned* linktype, out unsigned* hopcount)"
)(lambda first, second: (_XGMI_LINK, int(_can_access(first, second))))

# Contexts. As in HIP, a context is only another name for a device.


@export("hipCtxCreate(out hipCtx_t* ctx, unsigned flags, hipDevice_t device)")
def _create_context(flags: int, ordinal: int) -> int:
    devices.set_device(ordinal)
    return _CONTEXT_BASE + ordinal


export("hipDevicePrimaryCtxRetain(out hipCtx_t* pctx, hipDevice_t dev)")(
    lambda dev: _CONTEXT_BASE + _gpu(dev).ordinal
)
export("hipCtxGetCurrent(out hipCtx_t* ctx)", "hipCtxPopCurrent(optional hipCtx_t* ctx)")(
    lambda: _CONTEXT_BASE + devices.get_device()
)
export("hipCtxSetCurrent(hipCtx_t ctx)", "hipCtxPushCurrent(hipCtx_t ctx)")(
    lambda context: devices.set_device(context - _CONTEXT_BASE) if context else None
)
accept("hipCtxDestroy(hipCtx_t ctx)", "hipDevicePrimaryCtxRelease(hipDevice_t dev)")

# Errors


@export("hipError_t hipGetLastError()", "hipError_t hipExtGetLastError()")
def _take_last_error() -> int:
    code, state.thread.last_error = state.thread.last_error, 0
    return code


@export("const char* hipGetErrorName(hipError_t hip_error)")
def _error_name(code: int) -> str:
    return _STATUS_NAMES.get(code, "hipErrorUnknown")


@export("const char* hipGetErrorString(hipError_t hipError)")
def _error_string(code: int) -> str:
    return STATUSES[_error_name(code)][1]


export("hipError_t hipPeekAtLastError()")(lambda: state.thread.last_error)
export("hipDrvGetErrorName(hipError_t hipError, out const char** errorString)")(
    lambda code: state.constant(_error_name(code))
)
export("hipDrvGetErrorString(hipError_t hipError, out const char** errorString)")(
    lambda code: state.constant(_error_string(code))
)


@export(
    "hipGetProcAddress(const char* symbol, out void** pfn, int hipVersion, uint64_t flags, "
    "optional int* symbolStatus)"
)
def _procedure(name: str, version: int, flags: int) -> tuple[int | None, int]:
    if version >= 600 and f"{name}R0600" in table.exports():
        name += "R0600"
    function = getattr(ctypes.CDLL(f"libamdhip64.so.{state.thread.release}"), name, None)
    if function is None:
        raise HipError("hipErrorInvalidValue", f"there is no function {name}")
    return ctypes.cast(function, ctypes.c_void_p).value, 0
