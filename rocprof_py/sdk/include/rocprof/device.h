// The built-in variables and functions of device code. It needs no standard library.
#pragma once

#include <rocprof/qualifiers.h>

#include <rocprof/atomics.h>
#include <rocprof/intrinsics.h>
#include <rocprof/libc.h>
#include <rocprof/math.h>
#include <rocprof/warp.h>
#include <rocprof/workitem.h>
