"""Translates Python kernels to HIP C++, with Numba's typing."""
