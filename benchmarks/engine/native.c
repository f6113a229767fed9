// The same work as plain loops: the limit for any simulator.
#define KERNEL(name, First, Second, Result) \
  void name(const First* restrict a, const Second* restrict b, Result* restrict out, int n)

KERNEL(saxpy, float, float, float) {
  for (int i = 0; i < n; i++) out[i] += 2.5f * a[i];
}

KERNEL(stencil, double, double, double) {
  for (int y = 1; y < n - 1; y++)
    for (int i = y * n + 1; i < y * n + n - 1; i++) out[i] = 4 * a[i] - a[i - 1] - a[i + 1] - a[i - n] - a[i + n];
}

KERNEL(matmul, float, float, float) {
  for (int y = 0; y < n; y++) {
    for (int x = 0; x < n; x++) out[y * n + x] = 0;
    for (int k = 0; k < n; k++)
      for (int x = 0; x < n; x++) out[y * n + x] += a[y * n + k] * b[k * n + x];
  }
}

KERNEL(reduction, float, float, float) {
#pragma clang fp reassociate(on)
  for (int group = 0; group < n / 256; group++) {
    float sum = 0;
    for (int i = 0; i < 256; i++) sum += a[group * 256 + i];
    out[group] = sum;
  }
}

KERNEL(gather, float, int, float) {
  for (int i = 0; i < n; i++) out[i] = a[b[i]];
}

KERNEL(division, double, double, double) {
  for (int i = 0; i < n; i++) {
    double x = a[i];
    for (int step = 0; step < 8; step++) x = b[i] / (1 + x);
    out[i] = x;
  }
}
