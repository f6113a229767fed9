/* What the first release's `rocprof-py cc` made of a program's host code, written out with no header of today's.
   kernel.s is what it made of this:

     extern "C" __global__ void fill(int* y) {
       int* held = (int*)malloc(sizeof(int));
       *held = threadIdx.x * 3;
       y[threadIdx.x] = *(volatile int*)held + gridDim.x;
       free(held);
       if (threadIdx.x == 5) printf("%s %d\n", "lane", y[5]);
     }
*/
#include <stdio.h>

typedef struct { unsigned x, y, z; } dim3;
void* __hipRegisterFatBinary(void*);
void __hipRegisterFunction(void*, void*, const char*, const char*, int, void*, void*, void*, void*, void*);
int __hipPushCallConfiguration(dim3, dim3, size_t, void*);
int __hipPopCallConfiguration(dim3*, dim3*, size_t*, void**);
int hipLaunchKernel(void*, dim3, dim3, void**, size_t, void*);
int hipMalloc(void*, size_t);
int hipMemcpy(void*, void*, size_t, int);
int hipGetDevicePropertiesR0600(void*, int);
int roctxRangePushA(const char*);
int roctxRangePop(void);

extern char bundle[];
__asm__(".section .hip_fatbin,\"a\"\n.p2align 12\nbundle: .incbin \"bundle.bin\"\n.text");
static struct { unsigned magic, version; void *bundle, *unused; } wrapper = {0x48495046, 1, bundle};
static char fill;

int main(void) {
  __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), &fill, "fill", "fill", -1, 0, 0, 0, 0, 0);
  int *y, values[64];
  dim3 grid, block;
  size_t lds_bytes;
  void* stream;
  hipMalloc(&y, sizeof values);
  roctxRangePushA("step");
  __hipPushCallConfiguration((dim3){1, 1, 1}, (dim3){64, 1, 1}, 0, 0);
  __hipPopCallConfiguration(&grid, &block, &lds_bytes, &stream);
  hipLaunchKernel(&fill, grid, block, (void*[]){&y}, lds_bytes, stream);
  hipMemcpy(values, y, sizeof values, 2);
  roctxRangePop();

  struct { char before[308]; int warp_size; char between[848], arch[312]; } properties;
  hipGetDevicePropertiesR0600(&properties, 0);
  printf("%d %d %.6s\n", values[63], properties.warp_size, properties.arch);
}
