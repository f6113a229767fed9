// Kernels as people write them, in what HIP and OpenCL C have in common.

enum { SIDE = 2048, N = SIDE * SIDE, THREADS = 256, TILE = 16, ORDER = 512 };

typedef struct {
  GLOBAL const float* x;    // In [0, 1).
  GLOBAL const int* index;  // In [0, N).
  GLOBAL float* y;
  int n, side;
} Data;

// A body runs once for each point of a grid, here or there.
#define AT(column, row) d.x[(row) * d.side + (column)]

BODY(saxpy) {
  if (column < d.n) d.y[column] += 2 * d.x[column];
}

BODY(early_return) {
  if (column < 1 || row < 1 || column >= d.side - 1 || row >= d.side - 1) return;
  float sum = 0;
  for (int down = -1; down <= 1; down++)
    for (int across = -1; across <= 1; across++) sum += AT(column + across, row + down);
  d.y[row * d.side + column] = sum / 9;
}

BODY(clamped) {
  const int left = max(column - 1, 0), right = min(column + 1, d.side - 1);
  const int up = max(row - 1, 0), down = min(row + 1, d.side - 1);
  d.y[row * d.side + column] = AT(left, row) + AT(right, row) + AT(column, up) + AT(column, down) - 4 * AT(column, row);
}

BODY(wrapped) {
  const int left = (column + d.side - 1) % d.side, right = (column + 1) % d.side, down = (row + 1) % d.side;
  d.y[row * d.side + column] = AT(left, row) + AT(right, row) + AT(column, down);
}

BODY(transpose) { d.y[column * d.side + row] = AT(column, row); }

BODY(wide_index) {
  const size_t at = (size_t)row * d.side + column;
  if (at < (size_t)d.n) d.y[at] = d.x[at] * d.x[(size_t)d.n - 1 - at];
}

BODY(grid_stride) {
  for (int at = column; at < d.n; at += N / 32) d.y[at] = d.x[at] * d.x[at] + 1;
}

BODY(gather) { d.y[column] = d.x[d.index[column]]; }

BODY(sparse_rows) {
  float sum = 0;
  for (int k = 0, count = 4 + d.index[column] % 9; k < count; k++) sum += d.x[16 * column + k] * d.x[d.index[16 * column + k]];
  d.y[column] = sum;
}

BODY(escape_time) {
  float re = 0, im = 0;
  int count = 0;
  for (; count < 64 && re * re + im * im < 4; count++) {
    const float next = re * re - im * im + (column * 3.f / 512 - 2);
    im = 2 * re * im + (row * 2.f / 512 - 1), re = next;
  }
  d.y[row * 512 + column] = count;
}

BODY(search) {
  int low = 0;
  for (int high = d.n; high - low > 1;) {
    const int middle = (low + high) / 2, is_below = d.index[column] < middle;
    high = is_below ? middle : high, low = is_below ? low : middle;
  }
  d.y[column] = low;
}

BODY(maths) { d.y[column] = expf(-d.x[column]) * sinf(3 * d.x[column]) + logf(1 + d.x[column]); }

BODY(doubles) { d.y[column] = sqrt((double)d.x[column] + 1) / (2.5 + d.x[column]); }

BODY(hashing) {
  unsigned long state = column;
  for (int round = 0; round < 4; round++) state = (state ^ state >> 31) * 0x9E3779B97F4A7C15ul + round;
  d.y[column] = state >> 44;
}

BODY(product) {
  float sum = 0;
  for (int k = 0; k < d.side / 4; k++) sum += d.x[row * ORDER + k] * d.x[(ORDER + k) * ORDER + column];
  d.y[row * ORDER + column] = sum;
}

BODY(pairs) {
  float force = 0;
  for (int other = 0; other < d.side; other++) {
    const float gap = d.x[other] - d.x[column], squared = gap * gap + 0.01f;
    force += gap / (squared * sqrtf(squared));
  }
  d.y[column] = force;
}

BODY(private_array) {
  float bins[96] = {0};
  for (int k = 0; k < 16; k++) bins[d.index[16 * column + k] % 96] += 1;
  d.y[column] = bins[column % 96];
}

KERNEL(histogram) { unsafeAtomicAdd(d.y + d.index[blockIdx.x * THREADS + threadIdx.x] % 1024, 1.f); }

KERNEL(tiled_product) {
  SHARED float left[TILE][TILE], right[TILE][TILE];
  const int column = blockIdx.x * TILE + threadIdx.x, row = blockIdx.y * TILE + threadIdx.y;
  float sum = 0;
  for (int first = 0; first < d.side / 4; first += TILE) {
    left[threadIdx.y][threadIdx.x] = d.x[row * ORDER + first + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = d.x[(ORDER + first + threadIdx.y) * ORDER + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  d.y[row * ORDER + column] = sum;
}

KERNEL(tree_sum) {
  SHARED float partial[THREADS];
  partial[threadIdx.x] = d.x[blockIdx.x * THREADS + threadIdx.x];
  for (int gap = THREADS / 2; gap; gap /= 2) {
    __syncthreads();
    if (threadIdx.x < gap) partial[threadIdx.x] += partial[threadIdx.x + gap];
  }
  if (threadIdx.x == 0) d.y[blockIdx.x] = partial[0];
}
