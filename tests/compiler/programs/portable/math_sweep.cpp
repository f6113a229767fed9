// Compares device math with the host's C library.
#include <hip/hip_runtime.h>

#include <limits>

constexpr int FUNCTIONS = 16, POINTS = 256;

template <class T> __host__ __device__ void evaluate(T x, T* out) {
  const T values[FUNCTIONS] = {
      std::sin(x * 1000), std::cos(x),       std::tan(x / 8), std::exp(x),        std::log(x + 1),  std::sqrt(x),
      std::pow(x, x),     std::atan2(x, -x * x), std::tanh(x),    std::erf(x),        std::cbrt(x),     std::asin(x / 9),
      std::hypot(x, 1 / x), std::fmod(x * 64, T(0.7)), std::log1p(x), std::floor(x * 16) / x};
  for (int i = 0; i < FUNCTIONS; ++i) out[i] = values[i];
}

template <class T> __global__ void sweep(T* out) { evaluate(T(threadIdx.x + 1) / 32, out + threadIdx.x * FUNCTIONS); }

template <class T> int count_close() {
  T *got, expected[FUNCTIONS];
  hipHostMalloc(&got, POINTS * FUNCTIONS * sizeof(T));
  sweep<<<1, POINTS>>>(got);
  hipDeviceSynchronize();
  int close = 0;
  for (int point = 0; point < POINTS; ++point) {
    evaluate(T(point + 1) / 32, expected);
    for (int i = 0; i < FUNCTIONS; ++i)
      close += std::abs(got[point * FUNCTIONS + i] - expected[i]) <= 4 * std::numeric_limits<T>::epsilon() * std::abs(expected[i]);
  }
  return close;
}

int main() { printf("%d floats and %d doubles close\n", count_close<float>(), count_close<double>()); }
