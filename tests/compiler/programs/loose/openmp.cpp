// A stream for each host thread.
#include <hip/hip_runtime.h>
#include <omp.h>

__global__ void square(int *x) { x[threadIdx.x] *= x[threadIdx.x]; }

int main() {
  const int threads = 3, n = 64 * threads;
  int *x, tasks = 0, last = 0;
  long sum = 0, chunked = 0;
  hipMallocManaged(&x, n * sizeof(int));
  double start = omp_get_wtime();
#pragma omp parallel for schedule(dynamic, 5) lastprivate(last)
  for (int i = 0; i < n; i++) x[i] = last = i;
#pragma omp parallel num_threads(threads)
  {
    hipStream_t stream;
    hipStreamCreate(&stream);
    square<<<1, 64, 0, stream>>>(x + 64 * omp_get_thread_num());
    hipStreamSynchronize(stream);
#pragma omp barrier
#pragma omp for reduction(+ : sum)
    for (size_t i = 0; i < n; i++) sum += x[i];
#pragma omp for schedule(static, 7) nowait
    for (int i = n - 1; i >= 0; i -= 2) {
#pragma omp critical
      chunked += i;
    }
#pragma omp single
#pragma omp task shared(tasks)
    tasks += omp_get_num_threads();
  }
  if (sum == (n - 1L) * n * (2 * n - 1) / 6 && chunked == n * n / 4 && tasks == threads && last == n - 1 && omp_get_wtime() > start) puts("PASSED");
}
