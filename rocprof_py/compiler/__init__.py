"""Turns HIP C++, OpenCL and Python kernels into code objects."""

from rocprof_py.compiler.device_code import compile_hip

__all__ = ["compile_hip"]
