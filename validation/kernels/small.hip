// Small application kernels on floats, with their sizes as arguments.
#define KERNEL extern "C" __global__ void

__device__ inline int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL relu(const float* in, float* out, int n) {
  int i = item();
  if (i < n) out[i] = in[i] > 0 ? in[i] : 0;
}

KERNEL fir(float* out, const float* c, const float* in, const float* history, unsigned taps) {
  unsigned i = item();
  float sum = 0;
  for (unsigned j = 0; j < taps; j++) sum += i >= j ? c[j] * in[i - j] : c[j] * history[taps - (j - i)];
  out[i] = sum;
}

KERNEL conv(const unsigned* in, const float* mask, unsigned* out, unsigned n, unsigned rows, unsigned columns) {
  unsigned i = item(), x = i % n, y = i / n, pitch = n + columns - 1;
  if (y >= n) return;
  float sum = 0;
  for (unsigned r = 0; r < rows; r++)
    for (unsigned c = 0; c < columns; c++) sum += float(in[(y + r) * pitch + x + c]) * mask[r * columns + c];
  out[i] = int(sum + 0.5f);
}

KERNEL im2col(const float* in, float* out, int n, int m, int stride, int padding, int dilation, int channels, int batch) {
  int fields = (n + 2 * padding - dilation * (m - 1) - 1) / stride + 1, area = fields * fields, i = item();
  if (i >= area * batch) return;
  int image = i / area, x = i % area % fields, y = i % area / fields;
  for (int j = 0; j < m * m * channels; j++) {
    int channel = j / (m * m), row = y * stride - padding + j % (m * m) / m * dilation;
    int column = x * stride - padding + j % m * dilation;
    bool inside = row >= 0 && row < n && column >= 0 && column < n;
    out[j * area * batch + i] = inside ? in[((image * channels + channel) * n + row) * n + column] : 0;
  }
}

KERNEL tile9(const float* in, float* out, int n, float centre, float side, float corner) {
  __shared__ float tile[18][66];
  const int pitch = (n + 2 + 15) / 16 * 16, lane = threadIdx.y;
  const int first = blockIdx.x * 16 * pitch + blockIdx.y * 64 + lane + 1;
  for (int row = 0; row < 18; row++) tile[row][lane + 1] = in[first + row * pitch];
  if (lane == 0)
    for (int row = 0; row < 18; row++) tile[row][0] = in[first + row * pitch - 1];
  else if (lane == 63)
    for (int row = 0; row < 18; row++) tile[row][65] = in[first + row * pitch + 1];
  __syncthreads();
  for (int row = 1; row <= 16; row++) {
    const float *above = tile[row - 1] + lane, *here = tile[row] + lane, *below = tile[row + 1] + lane;
    out[first + row * pitch] = centre * here[1] + side * (above[1] + below[1] + here[0] + here[2]) +
                               corner * (above[0] + above[2] + below[0] + below[2]);
  }
}

KERNEL spmv_row(const float* __restrict__ values, const int* __restrict__ columns, const int* __restrict__ bounds,
                const float* __restrict__ x, float* __restrict__ y, int n) {
  int row = item();
  if (row >= n) return;
  float sum = 0;
  for (int j = bounds[row], end = bounds[row + 1]; j < end; j++) sum += values[j] * x[columns[j]];
  y[row] = sum;
}

KERNEL diverge(float* data, int n, int split, int trips) {
  int i = item();
  if (i >= n) return;
  float x = data[i];
  if (threadIdx.x % 64 < split) {
    for (int trip = 0; trip < trips; trip++)
      x = (((x * 1.0001f + 0.0001f) * 0.9999f + 0.0002f) * 1.0002f + 0.0003f) * 0.9998f + 0.0004f;
  } else {
    for (int trip = 0; trip < trips; trip++) x = ((x + 0.0001f) * 1.0001f + 0.0002f) * 0.9999f;
  }
  data[i] = x;
}

KERNEL atomic_wave(unsigned* word, int count) {
  for (int n = 0; n < count; n++) atomicAdd(word, 1u);
}

KERNEL atomic_lane(int* words, int m, int count) {
  for (int n = 0; n < count; n++) atomicAdd(words + item() % m, 1);
}

KERNEL atomic_random(unsigned long long* table, unsigned long long n, int count) {
  unsigned long long s = 43 + 6364136223846793005ull * item();
  for (int trip = 0; trip < count; trip++) {
    s ^= s << 13, s ^= s >> 7, s ^= s << 17;
    atomicXor(table + s % n, s);
  }
}
