// ROCm's older bfloat16, which is made from a float only explicitly.
#pragma once

#include <hip/hip_bf16.h>

struct hip_bfloat16 {
  unsigned short data;

  hip_bfloat16() = default;
  __ROCPROF_BOTH explicit hip_bfloat16(float value) : data(__rocprof::to_bfloat16(value)) {}
  __ROCPROF_BOTH hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  __ROCPROF_BOTH operator float() const { return __rocprof::bit_cast<float>(unsigned(data) << 16); }
  static __ROCPROF_BOTH hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
};

__ROCPROF_NARROW_SCALAR(hip_bfloat16, float)
