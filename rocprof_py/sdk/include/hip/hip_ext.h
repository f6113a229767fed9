// A launch that records events around the kernel.
#pragma once

#include <hip/hip_runtime.h>

#define hipExtAnyOrderLaunch 1

#ifdef __cplusplus
template <class... Parameters>
inline void hipExtLaunchKernelGGL(
    void (*kernel)(Parameters...), const dim3& blocks, const dim3& threads, std::uint32_t shared_bytes,
    hipStream_t stream, hipEvent_t start, hipEvent_t stop, std::uint32_t flags,
    __rocprof::same<Parameters>... arguments) {
  void* addresses[] = {(void*)&arguments..., nullptr};
  (void)hipExtLaunchKernel((const void*)kernel, blocks, threads, addresses, shared_bytes, stream, start,
      stop, flags);
}
#endif
