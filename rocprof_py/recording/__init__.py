"""What a profiled process leaves for the profiler: the spool, the simulated clock, and the layer over MPI."""
