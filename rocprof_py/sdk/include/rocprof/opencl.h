// OpenCL's built-in functions. Clang declares none without its own header, and that is not in the wheel.
#pragma once

#include <rocprof/opencl/types.h>

#include <rocprof/opencl/math.h>
#include <rocprof/opencl/memory.h>
#include <rocprof/opencl/workitem.h>
