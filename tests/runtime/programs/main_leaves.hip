// The main thread leaves by pthread_exit, and another joins it and goes on.
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

__global__ void count(int* totals) {
  for (int round = 0; round < 100; round++) totals[blockIdx.x * blockDim.x + threadIdx.x] += round % (totals[0] + 2);
}

static int* totals;
static pthread_t main_thread;

static void* go_on(void*) {
  pthread_join(main_thread, nullptr);
  usleep(200000);
  count<<<256, 256>>>(totals);
  puts("worker");
  return nullptr;
}

int main() {
  atexit([] { puts("exit handler"); });
  hipMalloc(&totals, 256 * 256 * sizeof *totals);
  hipMemset(totals, 0, 256 * 256 * sizeof *totals);
  count<<<256, 256>>>(totals);
  hipLaunchHostFunc(nullptr, [](void*) { puts("callback"); }, nullptr);
  hipDeviceSynchronize();
  pthread_t worker;
  main_thread = pthread_self();
  pthread_create(&worker, nullptr, go_on, nullptr);
  pthread_exit(nullptr);
}
