// Prints, for each tenth of the launches, the CPU microseconds of one and the peak megabytes so far.
#include <hip/hip_runtime.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

__global__ void bump(float* y, float step) { y[threadIdx.x] += step; }

int main(int, char** words) {
  const int batch = atoi(words[1]) / 10;
  float* y;
  hipMalloc(&y, 64 * sizeof *y);
  for (int tenth = 0; tenth < 10; tenth++) {
    const clock_t start = clock();
    for (int launch = 0; launch < batch; launch++) bump<<<1, 64>>>(y, launch);
    hipDeviceSynchronize();
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %ld\n", 1e6 * (clock() - start) / CLOCKS_PER_SEC / batch, usage.ru_maxrss >> 10);
  }
}
