#include <hip/hip_runtime.h>

__device__ float mass = 2;

__device__ float energy(float speed) { return 0.5f * mass * powf(speed, 2.0f); }
