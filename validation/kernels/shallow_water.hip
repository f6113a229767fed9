// The shallow-water equations on N x N points with a ring of ghost cells, stepped by Runge-Kutta.
#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#endif

#define KERNEL extern "C" __global__ void
#define FIELDS(qualifier, name) \
  qualifier float *__restrict__ name##h, qualifier float *__restrict__ name##p, qualifier float *__restrict__ name##q

constexpr int PITCH = N + 2;

// Negative beyond the interior.
__device__ inline int point() {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y * blockDim.y + threadIdx.y + 1;
  return i > N || j > N ? -1 : j * PITCH + i;
}

struct State {
  float h, p, q, u, v;
  __device__ State(float h, float p, float q) : h(h), p(p), q(q), u(p / fmaxf(h, 1e-6f)), v(q / fmaxf(h, 1e-6f)) {}
  __device__ float pressure() const { return 4.905f * h * h; }
};

KERNEL swe_rhs(FIELDS(const, in_), FIELDS(, out_)) {
  int at = point();
  if (at < 0) return;
  auto state = [&](int offset) { return State(in_h[at + offset], in_p[at + offset], in_q[at + offset]); };
  State c = state(0), e = state(1), w = state(-1), n = state(PITCH), s = state(-PITCH);
  float nu = 0.02f * (sqrtf(9.81f * fmaxf(c.h, 1e-6f)) + fabsf(c.u) + fabsf(c.v));
  out_h[at] = -0.5f * (e.p - w.p) - 0.5f * (n.q - s.q) + nu * (e.h + w.h + n.h + s.h - 4 * c.h);
  out_p[at] = -0.5f * (e.p * e.u + e.pressure() - (w.p * w.u + w.pressure())) - 0.5f * (n.p * n.v - s.p * s.v) +
              nu * (e.p + w.p + n.p + s.p - 4 * c.p);
  out_q[at] = -0.5f * (e.p * e.v - w.p * w.v) - 0.5f * (n.q * n.v + n.pressure() - (s.q * s.v + s.pressure())) +
              nu * (e.q + w.q + n.q + s.q - 4 * c.q);
}

KERNEL swe_stage(FIELDS(const, in_), FIELDS(const, k_), FIELDS(, out_), float c) {
  int at = point();
  if (at < 0) return;
  out_h[at] = in_h[at] + c * k_h[at];
  out_p[at] = in_p[at] + c * k_p[at];
  out_q[at] = in_q[at] + c * k_q[at];
}

KERNEL swe_final(FIELDS(, out_), FIELDS(const, a_), FIELDS(const, b_), FIELDS(const, c_), FIELDS(const, d_), float dt) {
  int at = point();
  if (at < 0) return;
  out_h[at] += (a_h[at] + 2 * b_h[at] + 2 * c_h[at] + d_h[at]) * (dt / 6);
  out_p[at] += (a_p[at] + 2 * b_p[at] + 2 * c_p[at] + d_p[at]) * (dt / 6);
  out_q[at] += (a_q[at] + 2 * b_q[at] + 2 * c_q[at] + d_q[at]) * (dt / 6);
}

KERNEL swe_edge(FIELDS(, out_)) {
  auto mirror = [&](int ghost, int inner, float along_x, float along_y) {
    out_h[ghost] = out_h[inner];
    out_p[ghost] = along_x * out_p[inner];
    out_q[ghost] = along_y * out_q[inner];
  };
  const int i = blockIdx.x * blockDim.x + threadIdx.x + 1, top = (N + 1) * PITCH;
  if (i > N) return;
  mirror(i * PITCH, i * PITCH + 1, -1, 1);
  mirror(i * PITCH + N + 1, i * PITCH + N, -1, 1);
  mirror(i, PITCH + i, 1, -1);
  mirror(top + i, top - PITCH + i, 1, -1);
  if (i > 1) return;
  mirror(0, PITCH + 1, -1, -1);
  mirror(N + 1, PITCH + N, -1, -1);
  mirror(top, top - PITCH + 1, -1, -1);
  mirror(top + N + 1, top - PITCH + N, -1, -1);
}

#ifndef __HIPCC_RTC__
// Takes the workgroup's width and height, and whether to synchronise. Prints the milliseconds of the second step.
int main(int, char** words) {
  const dim3 block(atoi(words[1]), atoi(words[2])), grid(N / block.x, N / block.y);
  float* arrays[6][3];
  for (auto& fields : arrays)
    for (float*& field : fields) hipMalloc(&field, sizeof(float) * PITCH * PITCH);
  hipEvent_t ends[2];
#define OF(index) arrays[index][0], arrays[index][1], arrays[index][2]
  for (hipEvent_t& end : ends) {
    int launches = 0;
    auto wait = [&] { return atoi(words[3]) && launches++ < 8 ? hipDeviceSynchronize() : hipSuccess; };
    for (int stage = 0; stage < 4; stage++) {
      swe_edge<<<N / 256, 256>>>(OF(stage > 0)), wait();
      swe_rhs<<<grid, block>>>(OF(stage > 0), OF(2 + stage)), wait();
      if (stage < 3) swe_stage<<<grid, block>>>(OF(0), OF(2 + stage), OF(1), 0.005f), wait();
    }
    swe_final<<<grid, block>>>(OF(0), OF(2), OF(3), OF(4), OF(5), 0.01f);
    hipEventCreate(&end);
    hipEventRecord(end);
  }
  float milliseconds;
  hipEventSynchronize(ends[1]);
  hipEventElapsedTime(&milliseconds, ends[0], ends[1]);
  printf("milliseconds %f\n", milliseconds);
}
#endif
