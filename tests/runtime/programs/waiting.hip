// Work that waits for the host, for another stream or for another GPU. The argument names a case, which prints numbers.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

__global__ void await_value(volatile int* flag, int value, int* seen) {
  while (*flag != value) {}
  *seen = value;
}
__global__ void store(volatile int* flag, int value) { *flag = value; }
__global__ void add(int* sum, int value) { *sum += value; }
__global__ void delay(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void await_briefly(volatile int* flag, long long cycles, int* seen) {
  for (long long start = clock64(); !*flag && clock64() - start < cycles;) {}
  *seen = *flag;
}
__global__ void work_until_told(volatile int* flag, volatile int* rounds) {
  while (!*flag) *rounds = *rounds + 1;
}
// Takes every other number.
__global__ void rally(volatile int* ball, int first, int end) {
  for (int value = first; value < end; value += 2) {
    while (*ball != value) {}
    *ball = value + 1;
  }
}

int *device, *pinned;
hipStream_t one, two;
hipEvent_t begin, end;
std::atomic<int> gate;
std::mutex mutex;
std::thread::id caller;

int result(int index = 0) {
  int value;
  hipDeviceSynchronize();
  hipMemcpy(&value, device + index, sizeof value, hipMemcpyDeviceToHost);
  return value;
}

float elapsed_ms(hipStream_t stream) {
  float ms;
  hipEventRecord(end, stream);
  hipEventSynchronize(end);
  hipEventElapsedTime(&ms, begin, end);
  return ms;
}

void print(double number) { printf("%g\n", number); }

const std::map<std::string, std::function<void()>> cases = {
    {"kernel-waits-for-host",
     [] {
       await_value<<<1, 1, 0, one>>>(pinned, 3, device);
       print(hipStreamQuery(one) == hipErrorNotReady);
       *(volatile int*)pinned = 3;
       print(result());
     }},
    {"host-beats-a-timeout",
     [] {
       await_briefly<<<1, 1, 0, one>>>(pinned, 1'000'000, device);
       *(volatile int*)pinned = 4;
       print(result());
     }},
    {"timeout-expires",
     [] {
       hipEventRecord(begin, one);
       await_briefly<<<1, 1, 0, one>>>(device + 1, 8'500'000, device);
       print(elapsed_ms(one));
     }},
    {"kernel-waits-for-stream",
     [] {
       hipEventRecord(begin, one);
       await_value<<<2, 64, 0, one>>>(device + 1, 5, device);
       delay<<<1, 1, 0, two>>>(3'400'000);
       store<<<1, 1, 0, two>>>(device + 1, 5);
       print(elapsed_ms(one));
       print(result());
     }},
    {"producer-comes-first",
     [] {
       hipEventRecord(begin, one);
       delay<<<1, 1, 0, two>>>(3'400'000);
       store<<<1, 1, 0, two>>>(device + 1, 5);
       await_value<<<2, 64, 0, one>>>(device + 1, 5, device);
       print(elapsed_ms(one));
     }},
    {"flag-across-the-link",
     [] {
       hipEventRecord(begin, one);
       await_value<<<1, 1, 0, one>>>(pinned, 5, device);
       delay<<<1, 1, 0, two>>>(8'500'000);
       store<<<1, 1, 0, two>>>(pinned, 5);
       print(elapsed_ms(one));
     }},
    {"host-watches-after-a-burst",
     [] {
       hipEventRecord(end, two);
       hipEventSynchronize(end);
       for (int burst = 0; burst < 40; burst++) add<<<1, 1, 0, one>>>(pinned + 1, 1), usleep(2'000);
       usleep(100'000);
       rally<<<1, 1, 0, one>>>(pinned, 0, 4);
       for (int value = 1; value < 4; value += 2) {
         while (*(volatile int*)pinned != value) hipEventQuery(end);
         *(volatile int*)pinned = value + 1;
       }
       print(*pinned);
     }},
    {"blocking-memset-is-done",
     [] {
       hipMemset(device, 1, 1);
       print(*(volatile int*)device);
     }},
    {"kernel-waits-for-copy",
     [] {
       await_value<<<1, 1, 0, one>>>(device + 1, 6, device);
       *pinned = 6;
       hipMemcpyAsync(device + 1, pinned, sizeof(int), hipMemcpyHostToDevice, two);
       print(result());
     }},
    {"kernel-waits-for-gpu",
     [] {
       await_value<<<1, 1, 0, one>>>(pinned, 7, device);
       hipSetDevice(1);
       store<<<1, 1>>>(pinned, 7);
       hipSetDevice(0);
       print(result());
     }},
    {"kernel-waits-for-thread",
     [] {
       std::thread other([] {
         usleep(100'000);
         store<<<1, 1, 0, two>>>(device + 1, 8);
       });
       await_value<<<1, 1, 0, one>>>(device + 1, 8, device);
       print(result());
       other.join();
     }},
    {"kernels-rally",
     [] {
       rally<<<1, 1, 0, one>>>(device, 0, 20);
       rally<<<1, 1, 0, two>>>(device, 1, 20);
       print(result());
     }},
    {"kernel-works-until-told",
     [] {
       work_until_told<<<1, 1, 0, one>>>(device + 1, device);
       store<<<1, 1, 0, two>>>(device + 1, 1);
       print(result() > 0);
     }},
    {"host-rallies",
     [] {
       rally<<<1, 1, 0, one>>>(pinned, 0, 10);
       for (int value = 1; value < 10; value += 2) {
         while (*(volatile int*)pinned != value) {}
         *(volatile int*)pinned = value + 1;
       }
       print(*pinned);
     }},
    {"callback-holds-its-stream-only",
     [] {
       hipLaunchHostFunc(one, [](void*) { while (!gate) usleep(100); }, nullptr);
       add<<<1, 1, 0, one>>>(pinned, 10);
       add<<<1, 1, 0, two>>>(pinned, 1);
       hipStreamSynchronize(two);
       print(*pinned);
       gate = 1;
       hipStreamSynchronize(one);
       print(*pinned);
     }},
    {"callback-has-its-own-thread",
     [] {
       mutex.lock();
       hipLaunchHostFunc(one, [](void*) { std::lock_guard<std::mutex> lock(mutex); caller = std::this_thread::get_id(), gate = 1; }, nullptr);
       mutex.unlock();
       while (!gate) usleep(100);
       print(caller != std::this_thread::get_id());
     }},
    {"callback-takes-time",
     [] {
       hipEventRecord(begin, one);
       hipLaunchHostFunc(one, [](void*) { usleep(150'000); }, nullptr);
       print(elapsed_ms(one));
     }},
    {"deadlock",
     [] {
       await_value<<<1, 1, 0, one>>>(device + 1, 1, device);
       hipEventRecord(end, one);
       hipStreamWaitEvent(two, end);
       store<<<1, 1, 0, two>>>(device + 1, 1);
       result();
     }},
    {"callback-deadlock",
     [] {
       mutex.lock();
       hipLaunchHostFunc(one, [](void*) { mutex.lock(); }, nullptr);
       result();
     }},
    {"never-waits",
     [] {
       add<<<1, 1, 0, two>>>(device, 1);
       await_value<<<1, 1, 0, one>>>(device + 1, 1, device);
     }},
};

int main(int count, char** names) {
  hipMalloc(&device, 64);
  hipHostMalloc(&pinned, 64);
  hipStreamCreateWithFlags(&one, hipStreamNonBlocking);
  hipStreamCreateWithFlags(&two, hipStreamNonBlocking);
  hipEventCreate(&begin);
  hipEventCreate(&end);
  for (int index = 1; index < count; index++) {
    hipMemset(device, 0, 64);
    hipDeviceSynchronize();
    *pinned = gate = 0;
    printf("%s\n", names[index]);
    cases.at(names[index])();
    if (index + 1 < count) hipDeviceSynchronize();
  }
}
