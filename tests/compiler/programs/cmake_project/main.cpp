// Host code, which the system's compiler builds.
#include <hip/hip_runtime.h>

void launch_fill(float* out);

int main() {
  float* out;
  if (hipMallocManaged(&out, 16) != hipSuccess) return 1;
  launch_fill(out);
  if (hipDeviceSynchronize() == hipSuccess) printf("e is %.3f\n", out[1]);
}
