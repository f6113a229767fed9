// Molecular dynamics of soft spheres, with a fixed list of neighbours and the velocity Verlet scheme.
#include "common.h"

constexpr int ATOMS = 1 << 17, NEIGHBOURS = 16, STEPS = 12;

template <class Literal> __global__ void forces(const float* x, float* f) {
  float sum = 0;
  for (int k = 1; k <= NEIGHBOURS; ++k) {
    const float d = x[(ID + 64 * k) % ATOMS] - x[ID];
    float pull = Literal(0.3) * d * d;
    for (int term = 0; term < 6; ++term) pull = Literal(0.1) + pull * (Literal(0.7) - Literal(0.01) * pull);
    sum += pull * d;
  }
  f[ID] = sum;
}

__global__ void integrate(float* x, float* v, const float* f) {
  for (int i = ID; i < ATOMS; i += gridDim.x * blockDim.x) v[i] += 1e-3f * f[i], x[i] += 1e-3f * v[i];
}

int main(int count, char** words) {
  Arguments fixed{count, words};
  float *x = zeros<float>(ATOMS), *v = zeros<float>(ATOMS), *f = zeros<float>(ATOMS);
  float* positions = host_array<float>(ATOMS, true);
  for (int step = 1; step <= STEPS; ++step) {
    (fixed("floats") ? forces<float> : forces<double>)<<<ATOMS / 256, 256>>>(x, f);
    if (!fixed("no-waits")) hipDeviceSynchronize();
    integrate<<<fixed("grid") ? ATOMS / 256 : 4, 256>>>(x, v, f);
    if (!fixed("no-waits")) hipDeviceSynchronize();
  }
  hipMemcpy(positions, x, ATOMS * 4, hipMemcpyDeviceToHost);
  printf("the first atom is at %g\n", positions[0]);
}
