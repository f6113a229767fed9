"""Turns HIP C++, OpenCL and Python kernels into code objects."""

from rocprof_py.compiler.kernels import compile_hip

__all__ = ["compile_hip"]
