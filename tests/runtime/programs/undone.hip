// Graphs on two GPUs add to one array, by loops of compare-and-swaps.
// In the middle, some of what they add becomes zero.
#include <hip/hip_runtime.h>

constexpr int ITEMS = 1 << 15, BINS = 1 << 13;

__global__ void add(const int* values, float* bins) {
  const int at = blockIdx.x * 256 + threadIdx.x;
  atomicAdd(bins + at * 7 % BINS, float(values[at]));
}

int main() {
  static int expected[BINS], values[ITEMS], *on_device[2];
  static float found[BINS], *bins;
  hipStream_t streams[2];
  hipGraphExec_t graphs[2];
  hipMalloc(&bins, sizeof found), hipMemset(bins, 0, sizeof found);
  for (int gpu : {0, 1}) {
    hipGraph_t graph;
    hipSetDevice(gpu), hipDeviceEnablePeerAccess(1 - gpu, 0), hipStreamCreate(streams + gpu);
    hipMalloc(on_device + gpu, sizeof values), hipStreamBeginCapture(streams[gpu], hipStreamCaptureModeGlobal);
    add<<<ITEMS / 256, 256, 0, streams[gpu]>>>(on_device[gpu], bins);
    hipStreamEndCapture(streams[gpu], &graph), hipGraphInstantiate(graphs + gpu, graph, nullptr, nullptr, 0);
  }
  for (int round = 0; round < 12; round++) {
    for (int at = 0; at < ITEMS; at++) values[at] = round < 6 || at < ITEMS / 2 || at % 3;
    for (int at = 0; at < ITEMS; at++) expected[at * 7 % BINS] += 2 * values[at];
    for (int gpu : {0, 1}) hipMemcpy(on_device[gpu], values, sizeof values, hipMemcpyDefault);
    for (int gpu : {0, 1}) hipGraphLaunch(graphs[gpu], streams[gpu]);
    for (int gpu : {0, 1}) hipStreamSynchronize(streams[gpu]);
  }
  hipMemcpy(found, bins, sizeof found, hipMemcpyDefault);
  int wrong = 0;
  for (int at = 0; at < BINS; at++) wrong += found[at] != expected[at];
  printf("%d wrong\n", wrong);
}
