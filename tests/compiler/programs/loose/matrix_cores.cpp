// One MFMA, and inline assembly.
#include <hip/hip_runtime.h>

__global__ void gemm_16x16x4(const float *A, const float *B, float *D) {
  using float4 = __attribute__((__vector_size__(4 * sizeof(float)))) float;
  float4 d = {0};
  d = __builtin_amdgcn_mfma_f32_16x16x4f32(A[threadIdx.y + 4 * threadIdx.x], B[threadIdx.x + 16 * threadIdx.y], d, 0, 0, 0);
  for (int i = 0; i < 4; ++i) {
    float doubled;
    asm volatile("s_nop 7\n s_nop 7\n v_add_f32 %0, %1, %1" : "=v"(doubled) : "v"(d[i]));
    __builtin_nontemporal_store(doubled, D + threadIdx.x + 16 * (i + 4 * threadIdx.y));
  }
}

int main() {
  float *A, *B, *D;
  hipMalloc(&A, 256), hipMalloc(&B, 256), hipMalloc(&D, 1024);
  for (int i = 0; i < 64; ++i) A[i] = i % 7, B[i] = i % 5 - 2;
  gemm_16x16x4<<<1, dim3(16, 4)>>>(A, B, D);
  hipDeviceSynchronize();
  for (int i = 0; i < 256; ++i) {
    float sum = 0;
    for (int k = 0; k < 4; ++k) sum += A[i / 16 * 4 + k] * B[k * 16 + i % 16];
    if (D[i] != 2 * sum) return 1;
  }
  printf("PASSED\n");
}
