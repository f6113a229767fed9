// What both our engine and Oclgrind run. Each kernel takes two inputs, an output and a size.
kernel void saxpy(global const float* x, global const float* unused, global float* y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] += 2.5f * x[i];
}

kernel void stencil(global const double* u, global const double* unused, global double* out, int n) {
  int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = 4 * u[i] - u[i - 1] - u[i + 1] - u[i - n] - u[i + n];
}

kernel void matmul(global const float* a, global const float* b, global float* c, int n) {
  local float tile_a[16][16], tile_b[16][16];
  int x = get_global_id(0), y = get_global_id(1), tx = get_local_id(0), ty = get_local_id(1);
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    tile_a[ty][tx] = a[y * n + t + tx];
    tile_b[ty][tx] = b[(t + ty) * n + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) sum += tile_a[ty][k] * tile_b[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[y * n + x] = sum;
}

kernel void reduction(global const float* x, global const float* unused, global float* sums, int n) {
  local float partial[256];
  int t = get_local_id(0);
  partial[t] = x[get_global_id(0)];
  for (int rest = 128; rest > 0; rest /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < rest) partial[t] += partial[t + rest];
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

kernel void gather(global const float* x, global const int* indices, global float* y, int n) {
  int i = get_global_id(0);
  y[i] = x[indices[i]];
}

kernel void division(global const double* a, global const double* b, global double* out, int n) {
  int i = get_global_id(0);
  double x = a[i];
  for (int step = 0; step < 8; step++) x = b[i] / (1 + x);
  out[i] = x;
}
