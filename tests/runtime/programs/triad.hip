// STREAM's triad, timed by the program itself in several ways.
#include <sys/time.h>

#include <chrono>
#include <condition_variable>
#include <future>

#include "check.h"

__global__ void triad(double* a, const double* b, const double* c) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = b[i] + 3 * c[i];
}

int main() {
  using namespace std::chrono;
  const size_t n = 1 << 21, repeats = 45;
  double *a, *b, *c;
  for (double** array : {&a, &b, &c}) OK(hipMalloc(array, n * sizeof(double)));
  triad<<<n / 256, 256>>>(a, b, c);
  OK(hipDeviceSynchronize());

  timeval before, after;
  gettimeofday(&before, nullptr);
  auto start = steady_clock::now();
  for (size_t i = 0; i < repeats; i++) triad<<<n / 256, 256>>>(a, b, c);
  OK(hipDeviceSynchronize());
  double seconds = duration<double>(steady_clock::now() - start).count();
  gettimeofday(&after, nullptr);
  double bytes = 3.0 * n * sizeof(double) * repeats;
  printf("%f %f\n", bytes / seconds / 1e9,
         bytes / ((after.tv_sec - before.tv_sec) * 1e6 + after.tv_usec - before.tv_usec) / 1e3);

  // The simulated clock is far behind the real one by now, and timeouts must not notice.
  auto slow = std::async(std::launch::async, [] { std::this_thread::sleep_for(milliseconds(30)); });
  EXPECT(slow.wait_for(milliseconds(2000)) == std::future_status::ready);
  std::mutex mutex;
  std::unique_lock<std::mutex> lock(mutex);
  std::condition_variable never;
  int wakeups = 0;
  EXPECT(!never.wait_for(lock, milliseconds(20), [&] { return ++wakeups > 20; }));
}
