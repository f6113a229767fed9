// Lambdas, the standard library and classes with virtual functions, in device code.
#include <hip/hip_runtime.h>
#include <complex>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <random>

template <class F> __global__ void for_each(int n, F f) {
  if (int i = threadIdx.x; i < n) f(i);
}

struct Shape {
  __device__ virtual float area() const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  float side;
  __device__ Square(float side) : side(side) {}
  __device__ float area() const override { return std::pow(side, 2); }
};
struct Circle : Square {
  using Square::Square;
  __device__ float area() const override { return M_PI * Square::area(); }
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int main() {
  using Z = std::complex<double>;
  Z *raw;
  hipMallocManaged(&raw, 8 * sizeof(Z));
  std::unique_ptr<Z, decltype(&hipFree)> owner(raw, hipFree);
  std::array<float, 3> weights{1, 2, 4};
  auto formula = [weights] __host__ __device__(int i) {
    auto [low, high] = std::make_pair(std::min(i, 3), std::clamp(i, 1, 2));
    Z z(low + weights[high], std::numeric_limits<float>::max() > 1 ? std::sqrt(i) : 0);
    return std::exp(z / Z(3, 4)) * std::conj(z) + std::abs(z);
  };
  for_each<<<1, 64>>>(8, [=] __device__(int i) {
    Shape *shape = i % 2 ? new Square(i) : new Circle(i);
    raw[i] = formula(i) + double(shape->area()) + double(fibonacci(i));
    delete shape;
  });
  hipDeviceSynchronize();
  const int numbers[] = {0, 1, 1, 2, 3, 5, 8, 13};
  for (int i = 0; i < 8; ++i)
    if (std::abs(raw[i] - formula(i) - i * i * (i % 2 ? 1 : M_PI) - double(numbers[i])) > 1e-4) return 1;
  std::cout << std::filesystem::path("/a/PASSED").filename().string() << std::endl;
}
