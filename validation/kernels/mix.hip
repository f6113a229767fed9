// From memory-bound to compute-bound: STEPS multiply-adds on each of eight loaded values of TYPE.
using f32 = float;
using f64 = double;
using i32 = int;
using f32x2 = float __attribute__((ext_vector_type(2)));
using f16x2 = _Float16 __attribute__((ext_vector_type(2)));

constexpr int VALUES = 8, THREADS = 256;

template <class T> __device__ bool is_minus_one(T value) { return value == -1; }
__device__ bool is_minus_one(f32x2 value) { return value.x == -1 && value.y == -1; }
__device__ bool is_minus_one(f16x2 value) { return value.x == -1 && value.y == -1; }

// These keep to the instructions of the measured build, which was made by an older compiler: an integer step is a
// multiplication and an addition, and up to 96 steps half of the float chains are packed in pairs.
template <class T> __device__ T step(T value, T seed) { return value * value + seed; }
__device__ i32 step(i32 value, i32 seed) {
  i32 product;
  asm("v_mul_lo_u32 %0, %1, %1" : "=v"(product) : "v"(value));
  return product + seed;
}

template <class T> __device__ T chain(T value, T seed) {
  for (int n = 0; n < STEPS; n++) value = step(value, seed);
  return value;
}

template <class T> __device__ void iterate(T (&v)[VALUES], const T* data, unsigned first, T seed) {
  constexpr int PAIRED = __is_same(T, f32) && STEPS <= 96 ? 4 : 0;
  if constexpr (PAIRED) {
    for (int j = 0; j < PAIRED; j += 2) {
      f32x2 pair = chain(f32x2{data[first + j * THREADS], data[first + (j + 1) * THREADS]}, f32x2(seed));
      v[j] = pair.x, v[j + 1] = pair.y;
    }
  }
#pragma unroll
  for (int j = PAIRED; j < VALUES; j++) v[j] = chain(data[first + j * THREADS], seed);
}

extern "C" __global__ void mix(TYPE seed, TYPE* data) {
  const unsigned first = blockIdx.x * THREADS * VALUES + threadIdx.x;
  TYPE v[VALUES];
  iterate(v, data, first, seed);
  TYPE sum = 0;
#pragma unroll
  for (int j = 0; j < VALUES; j += 2) sum = v[j] * v[j + 1] + sum;
  if (is_minus_one(sum)) data[first] = sum;
}
