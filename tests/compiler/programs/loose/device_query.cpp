#include <hip/hip_runtime.h>
#include <iomanip>
#include <iostream>

#define HIP_CHECK(call) { hipError_t e = call; if (e != hipSuccess) { std::cerr << hipGetErrorString(e) << " at " << __LINE__ << std::endl; std::exit(e); } }

__global__ __launch_bounds__(256, 2) void which(int *out) {
#if defined(__gfx90a__) && __HIP_DEVICE_COMPILE__ && __AMDGCN_WAVEFRONT_SIZE == 64
  *out = warpSize;
#endif
}

int main() {
  int count, managed, blocks, grid, threads, *out;
  size_t free, total;
  hipDeviceProp_t prop;
  HIP_CHECK(hipGetDeviceCount(&count));
  HIP_CHECK(hipSetDevice(count - 1));
  HIP_CHECK(hipGetDeviceProperties(&prop, 0));
  HIP_CHECK(hipDeviceGetAttribute(&managed, hipDeviceAttributeManagedMemory, 0));
  HIP_CHECK(hipMemGetInfo(&free, &total));
  HIP_CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, which, 256, 0));
  HIP_CHECK(hipOccupancyMaxPotentialBlockSize(&grid, &threads, which, 0, 0));
  HIP_CHECK(hipMallocManaged(&out, 4));
  void *arguments[] = {&out};
  HIP_CHECK(hipLaunchKernel((const void *)which, dim3(1), dim3(1), arguments, 0, nullptr));
  HIP_CHECK(hipDeviceSynchronize());
  std::cout << std::setw(30) << prop.name << " " << prop.gcnArchName << " HIP " << HIP_VERSION_MAJOR << "\n";
  which<<<1, 2048>>>(out);
  bool refused = hipGetLastError() == hipErrorInvalidConfiguration;
  if (refused && *out == prop.warpSize && managed && blocks == 8 && threads == 256 && total == prop.totalGlobalMem) std::cout << "PASSED\n";
}
