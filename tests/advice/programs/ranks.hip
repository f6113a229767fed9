// Ranks in a ring, each with a slab of the domain.
#include <mpi.h>

#include "common.h"

__global__ void sweep(float* y) { y[ID] = churn(y[ID], 1000); }

int main(int count, char** words) {
  MPI_Init(&count, &words);
  Arguments has{count, words};
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bool is_uneven = has("uneven") && !has("fix"), overlaps = has("uneven") || has("fix");
  const int blocks = 440 * (!is_uneven ? 2 : rank == 1 ? size + 1 : 1), halo = has("uneven") ? 256 : 1 << 18;
  float *y = zeros<float>(blocks * 256), *out = zeros<float>(halo), *in = zeros<float>(halo);
  for (int i = 0; i < 12; ++i) {
    if (overlaps) sweep<<<blocks, 256>>>(y);
    MPI_Sendrecv(out, halo, MPI_FLOAT, (rank + 1) % size, 0, in, halo, MPI_FLOAT, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!overlaps) sweep<<<blocks, 256>>>(y);
    hipDeviceSynchronize();
  }
  MPI_Finalize();
}
