// A program's arguments choose its variant and name the faults that are fixed.
#pragma once
#include <hip/hip_runtime.h>
#include <roctx.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define ID (blockIdx.x * blockDim.x + threadIdx.x)

struct Arguments {
  int count;
  char** words;
  bool operator()(const char* word) const {
    for (int i = 1; i < count; ++i)
      if (!strcmp(words[i], word)) return true;
    return false;
  }
};

// What the gain is measured over, where a fix adds to the start-up.
struct Timed {
  Timed() { hipDeviceSynchronize(), roctxRangePush("timed"); }
  ~Timed() { hipDeviceSynchronize(), roctxRangePop(); }
};

template <class T> T* zeros(size_t count) {
  T* p;
  hipMalloc(&p, count * sizeof(T));
  hipMemsetAsync(p, 0, count * sizeof(T));
  return p;
}

template <class T> T* host_array(size_t count, bool pinned) {
  T* p;
  if (pinned) hipHostMalloc(&p, count * sizeof(T));
  else p = (T*)malloc(count * sizeof(T));
  memset(p, 0, count * sizeof(T));
  return p;
}

__device__ inline float churn(float x, int steps) {
  for (int i = 0; i < steps; ++i) x = x * x + 0.1f;
  return x;
}
