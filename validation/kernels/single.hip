// One thread that does one thing.
#define KERNEL extern "C" __global__ void

KERNEL one_store(int* word, int zero) { *word = zero; }

KERNEL one_load(int* word, int zero) {
  if (word[threadIdx.x] != zero) *word = 1;
}

KERNEL one_atomic(int* word, int zero) { atomicAdd(word + threadIdx.x, zero); }

__device__ __noinline__ void store_through(int* pointer, int value) { *pointer = value; }

KERNEL one_flat_lds_store(int* word, int zero) {
  __shared__ int words[1024];
  store_through(zero ? word : words + threadIdx.x, zero);
}

KERNEL one_stack_store(int* word, int zero) {
  int words[1024];
  words[zero + threadIdx.x] = zero;
  if (zero) *word = words[zero + 1];
}
