#include <hip/hip_runtime_api.h>
#include <stdio.h>

void report(const float *device_value) {
  float value;
  if (hipMemcpy(&value, device_value, sizeof value, hipMemcpyDeviceToHost) == hipSuccess) printf("energy %g\n", value);
}
