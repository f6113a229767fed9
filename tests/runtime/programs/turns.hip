// The host and a kernel take turns on managed memory, in ways that page protection or plain sharing would break.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#define CHECK(condition) \
  if (!(condition)) printf("line %d\n", __LINE__), exit(1)

constexpr int PAGE = (2 << 20) / sizeof(int), N = 3 * PAGE;
__global__ void add(int* y) { y[(blockIdx.x * 64 + threadIdx.x) * 1024] += 1; }

int main() {
  int *y, ends[2], status, seen;
  signal(SIGSEGV, [](int) { _exit(2); });
  CHECK(!hipMallocManaged(&y, N * sizeof(int)) && !pipe(ends));
  auto launch = [&] { add<<<N / 1024 / 64, 64>>>(y); };
  auto round = [&] {
    launch();
    CHECK(!hipDeviceSynchronize());
  };

  round();  // System calls, on two pages.
  CHECK(write(ends[1], y, 4) == 4 && read(ends[0], y + PAGE, 4) == 4);

  round();  // A thread, on all three.
  std::thread([&] { y[0] += y[PAGE] + y[2 * PAGE]; }).join();

  round();  // A child has the contents as they were, and its touches are not the parent's.
  const pid_t child = fork();
  if (!child) {
    y[2 * PAGE] = -1;
    _exit(read(ends[0], &seen, 4) != 4 || y[0] != 7 || y[1] != 0);
  }
  round();
  CHECK(write(ends[1], &child, 4) == 4 && waitpid(child, &status, 0) == child && status == 0);

  launch();  // A callback between two queued kernels, on one page.
  CHECK(!hipLaunchHostFunc(0, [](void* y) { static_cast<int*>(y)[0] *= 10; }, y));
  round();

  printf("%d %d %d\n", y[0], y[PAGE], y[2 * PAGE]);
}
