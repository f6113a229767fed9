// Jacobi iteration for u'' = 0 between u(0) = 0 and u(1) = 1, with halos sent from device memory.
#include <hip/hip_runtime.h>
#include <mpi.h>

#include <cstdio>
#include <vector>

__global__ void relax(const double* u, double* next) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  next[i] = (u[i - 1] + u[i + 1]) / 2;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size, dimensions = 0, periodic = 0, left, right;
  MPI_Comm line;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 1, &dimensions);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &dimensions, &periodic, 0, &line);
  MPI_Comm_rank(line, &rank);
  MPI_Cart_shift(line, 0, 1, &left, &right);

  const int n = 8 / size;
  std::vector<double> host(n + 2);
  host[n + 1] = right == MPI_PROC_NULL;
  double *u, *next;
  for (double** array : {&u, &next}) {
    hipMalloc(array, (n + 2) * sizeof(double));
    hipMemcpy(*array, host.data(), (n + 2) * sizeof(double), hipMemcpyHostToDevice);
  }
  double start = MPI_Wtime();
  for (int step = 0; step < 20; step++) {
    MPI_Sendrecv(u + n, 1, MPI_DOUBLE, right, 0, u, 1, MPI_DOUBLE, left, 0, line, MPI_STATUS_IGNORE);
    MPI_Sendrecv(u + 1, 1, MPI_DOUBLE, left, 1, u + n + 1, 1, MPI_DOUBLE, right, 1, line, MPI_STATUS_IGNORE);
    relax<<<1, n>>>(u, next);
    hipDeviceSynchronize();
    std::swap(u, next);
  }
  double sum = 0, total;
  for (int i = 1; i <= n; i++) sum += u[i];
  MPI_Reduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, 0, line);
  if (rank == 0) printf("%.12f %f\n", total, MPI_Wtime() - start);
  MPI_Comm_free(&line);
  MPI_Finalize();
}
