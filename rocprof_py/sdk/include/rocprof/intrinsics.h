// Bit counting, wide multiplication, reinterpretation and conversions with a chosen rounding.
#pragma once

#include <rocprof/traits.h>

#define __ROCPROF_INTRINSIC(Result, name, parameters, ...) \
  __ROCPROF_DEVICE Result name parameters { return __VA_ARGS__; }

__ROCPROF_INTRINSIC(unsigned, __popc, (unsigned x), __builtin_popcount(x))
__ROCPROF_INTRINSIC(unsigned, __popcll, (unsigned long long x), __builtin_popcountll(x))
__ROCPROF_INTRINSIC(int, __clz, (int x), __builtin_clzg((unsigned)x, 32))
__ROCPROF_INTRINSIC(int, __clzll, (long long x), __builtin_clzg((unsigned long long)x, 64))
__ROCPROF_INTRINSIC(unsigned, __ffs, (int x), __builtin_ffs(x))
__ROCPROF_INTRINSIC(unsigned, __ffsll, (long long x), __builtin_ffsll(x))
__ROCPROF_INTRINSIC(unsigned, __brev, (unsigned x), __builtin_bitreverse32(x))
__ROCPROF_INTRINSIC(unsigned long long, __brevll, (unsigned long long x), __builtin_bitreverse64(x))
__ROCPROF_INTRINSIC(int, __mulhi, (int x, int y), (long long)x * y >> 32)
__ROCPROF_INTRINSIC(unsigned, __umulhi, (unsigned x, unsigned y), (unsigned long long)x * y >> 32)
__ROCPROF_INTRINSIC(long long, __mul64hi, (long long x, long long y), (__int128)x * y >> 64)
__ROCPROF_INTRINSIC(unsigned long long, __umul64hi, (unsigned long long x, unsigned long long y),
                    (unsigned __int128)x * y >> 64)
__ROCPROF_INTRINSIC(int, __mul24, (int x, int y), (unsigned)(x << 8 >> 8) * (unsigned)(y << 8 >> 8))
__ROCPROF_INTRINSIC(unsigned, __umul24, (unsigned x, unsigned y), (x & 0xffffff) * (y & 0xffffff))
__ROCPROF_INTRINSIC(int, __hadd, (int x, int y), ((long long)x + y) >> 1)
__ROCPROF_INTRINSIC(int, __rhadd, (int x, int y), ((long long)x + y + 1) >> 1)
__ROCPROF_INTRINSIC(unsigned, __uhadd, (unsigned x, unsigned y), ((unsigned long long)x + y) >> 1)
__ROCPROF_INTRINSIC(unsigned, __urhadd, (unsigned x, unsigned y), ((unsigned long long)x + y + 1) >> 1)
__ROCPROF_INTRINSIC(unsigned, __sad, (int x, int y, unsigned z),
    (x > y ? (unsigned)x - y : (unsigned)y - x) + z)
__ROCPROF_INTRINSIC(unsigned, __usad, (unsigned x, unsigned y, unsigned z), (x > y ? x - y : y - x) + z)
__ROCPROF_INTRINSIC(unsigned, __funnelshift_l, (unsigned low, unsigned high, unsigned shift),
                    ((unsigned long long)high << 32 | low) << (shift & 31) >> 32)
__ROCPROF_INTRINSIC(unsigned, __funnelshift_r, (unsigned low, unsigned high, unsigned shift),
                    __builtin_amdgcn_alignbit(high, low, shift))
__ROCPROF_INTRINSIC(unsigned, __funnelshift_lc, (unsigned low, unsigned high, unsigned shift),
                    shift >= 32 ? low : __funnelshift_l(low, high, shift))
__ROCPROF_INTRINSIC(unsigned, __funnelshift_rc, (unsigned low, unsigned high, unsigned shift),
                    shift >= 32 ? high : __funnelshift_r(low, high, shift))
__ROCPROF_INTRINSIC(unsigned, __bitextract_u32, (unsigned x, unsigned offset, unsigned width),
                    __builtin_amdgcn_ubfe(x, offset, width))
__ROCPROF_INTRINSIC(unsigned long, __bitextract_u64, (unsigned long x, unsigned offset, unsigned width),
                    x >> (offset & 63) & ((1ul << (width & 63)) - 1))

#define __ROCPROF_BIT_INSERT(name, T)                                      \
  __ROCPROF_DEVICE T name(T x, T field, unsigned offset, unsigned width) { \
    const unsigned last = 8 * sizeof(T) - 1;                               \
    const T mask = (((T)1 << (width & last)) - 1) << (offset & last);      \
    return (x & ~mask) | (field << (offset & last) & mask);                \
  }
__ROCPROF_BIT_INSERT(__bitinsert_u32, unsigned)
__ROCPROF_BIT_INSERT(__bitinsert_u64, unsigned long)

__ROCPROF_DEVICE unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  unsigned bytes = 0;
  for (int i = 0; i < 4; ++i) bytes |= (selector >> 4 * i & 7) << 8 * i;
  return __builtin_amdgcn_perm(y, x, bytes);
}

template <class T> __ROCPROF_DEVICE T __ldg(const T* address) { return *address; }

#define __ROCPROF_REINTERPRET(name, To, From) \
  __ROCPROF_INTRINSIC(To, name, (From x), __builtin_bit_cast(To, x))
__ROCPROF_REINTERPRET(__float_as_int, int, float)
__ROCPROF_REINTERPRET(__float_as_uint, unsigned, float)
__ROCPROF_REINTERPRET(__int_as_float, float, int)
__ROCPROF_REINTERPRET(__uint_as_float, float, unsigned)
__ROCPROF_REINTERPRET(__double_as_longlong, long long, double)
__ROCPROF_REINTERPRET(__longlong_as_double, double, long long)
__ROCPROF_INTRINSIC(int, __double2hiint, (double x), __double_as_longlong(x) >> 32)
__ROCPROF_INTRINSIC(int, __double2loint, (double x), __double_as_longlong(x))
__ROCPROF_INTRINSIC(double, __hiloint2double, (int high, int low),
                    __longlong_as_double((unsigned long long)high << 32 | (unsigned)low))

#define __ROCPROF_TO_INTEGER(name, To, From)                                   \
  __ROCPROF_INTRINSIC(To, name##_rn, (From x), __builtin_elementwise_rint(x))  \
  __ROCPROF_INTRINSIC(To, name##_rd, (From x), __builtin_elementwise_floor(x)) \
  __ROCPROF_INTRINSIC(To, name##_ru, (From x), __builtin_elementwise_ceil(x))  \
  __ROCPROF_INTRINSIC(To, name##_rz, (From x), x)
__ROCPROF_TO_INTEGER(__float2int, int, float)
__ROCPROF_TO_INTEGER(__float2uint, unsigned, float)
__ROCPROF_TO_INTEGER(__float2ll, long long, float)
__ROCPROF_TO_INTEGER(__float2ull, unsigned long long, float)
__ROCPROF_TO_INTEGER(__double2int, int, double)
__ROCPROF_TO_INTEGER(__double2uint, unsigned, double)
__ROCPROF_TO_INTEGER(__double2ll, long long, double)
__ROCPROF_TO_INTEGER(__double2ull, unsigned long long, double)

namespace __rocprof {

// A number that was rounded to nearest, moved to its neighbour if it lies on the wrong side of the exact one.
// `direction` is 1 for up, -1 for down and 0 for toward zero. `Exact` can hold both numbers.
template <class Bits, class Exact, class T> __ROCPROF_BOTH T redirect(T nearest, Exact exact, int direction) {
  if (direction == 0) direction = exact < 0 ? 1 : -1;
  if (!(direction > 0 ? Exact(nearest) < exact : Exact(nearest) > exact)) return nearest;
  return bit_cast<T>(Bits(bit_cast<Bits>(nearest) + ((direction > 0) == (exact > 0) ? 1 : -1)));
}

}  // namespace __rocprof

#define __ROCPROF_TO_FLOAT(name, To, From, Bits, Exact)                                        \
  __ROCPROF_INTRINSIC(To, name##_rn, (From x), x)                                              \
  __ROCPROF_INTRINSIC(To, name##_rd, (From x), __rocprof::redirect<Bits, Exact>((To)x, x, -1)) \
  __ROCPROF_INTRINSIC(To, name##_ru, (From x), __rocprof::redirect<Bits, Exact>((To)x, x, 1))  \
  __ROCPROF_INTRINSIC(To, name##_rz, (From x), __rocprof::redirect<Bits, Exact>((To)x, x, 0))
__ROCPROF_TO_FLOAT(__int2float, float, int, int, long)
__ROCPROF_TO_FLOAT(__uint2float, float, unsigned, int, long)
__ROCPROF_TO_FLOAT(__ll2float, float, long long, int, __int128)
__ROCPROF_TO_FLOAT(__ull2float, float, unsigned long long, int, __int128)
__ROCPROF_TO_FLOAT(__double2float, float, double, int, double)
__ROCPROF_TO_FLOAT(__ll2double, double, long long, long, __int128)
__ROCPROF_TO_FLOAT(__ull2double, double, unsigned long long, long, __int128)
__ROCPROF_INTRINSIC(double, __int2double_rn, (int x), x)
__ROCPROF_INTRINSIC(double, __uint2double_rn, (unsigned x), x)
