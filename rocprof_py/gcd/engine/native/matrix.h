// The matrix instructions. They ignore EXEC.
//
// Lane `n + size * (block + blocks * group)` holds a group of consecutive k for row n of A, or column n of B.
// A lane of the result holds one column, in runs of four rows (of one row in f64).
#pragma once

#include "wave.h"

struct MatrixShape {
  u8 size, depth, blocks, element, cbsz, abid, blgp, unused;
};

INLINE float without_denormal(float value, float least_normal = 0x1p-126f) {
  return __builtin_fabsf(value) < least_normal ? __builtin_copysignf(0, value) : value;
}

// The lane whose B the BLGP field gives to a lane.
static u32 permuted_lane(u32 blgp, u32 lane) {
  if (blgp >= 4) return lane % 16 + 16 * (blgp - 4);
  if (blgp == 3) return (lane + 16) % LANES;
  return blgp ? lane % 32 + 32 * (blgp - 1) : lane;
}

// This chip's 16-bit matrix instructions know no denormals.
template <class Number>
INLINE Number element_of(const Row* rows, Element element, u32 lane, u32 item) {
  u16 half = rows[item / 2][lane] >> 16 * (item % 2);
  switch (element) {
    case Element::F16: return without_denormal(__builtin_bit_cast(_Float16, half), 0x1p-14f);
    case Element::BF16: return without_denormal(__builtin_bit_cast(float, u32(half) << 16));
    case Element::I8: return i8(rows[0][lane] >> 8 * item);
    case Element::F64: return __builtin_bit_cast(double, rows[0][lane] | u64(rows[1][lane]) << 32);
    default: return __builtin_bit_cast(float, rows[0][lane]);
  }
}

template <class Number>
INLINE Number multiply_add(Number a, Number b, Number c) {
  if constexpr (__is_same(Number, i32)) return u32(a * b) + u32(c);
  else return __builtin_elementwise_fma(a, b, c);
}

template <class Number>
static void multiply_matrices(Wave* wave, const Step* step, MatrixShape shape) {
  constexpr u32 WORDS = sizeof(Number) / 4, MOST_DEPTH = 16;
  const Row *a_rows = wave->rows() + step->operand[1], *b_rows = wave->rows() + step->operand[2];
  const u32 size = shape.size, span = size * shape.blocks, per_lane = shape.depth * span / LANES;
  const Element element = Element(shape.element);

  // By k, and then by n + size * block.
  Number a[MOST_DEPTH][LANES], b[MOST_DEPTH][LANES];
  for (u32 lane = 0; lane < LANES; lane++) {
    u32 place = lane & (span - 1), group = lane >> lowest(span), block = place >> lowest(size);
    u32 shared = WORDS == 2 ? block : (block & ~ones(shape.cbsz)) | (shape.abid & ones(shape.cbsz));
    u32 a_lane = (lane + (shared - block) * size) % LANES, b_lane = WORDS == 2 ? lane : permuted_lane(shape.blgp, lane);
    for (u32 item = 0; item < per_lane; item++) {
      a[group * per_lane + item][place] = element_of<Number>(a_rows, element, a_lane, item);
      b[group * per_lane + item][place] = element_of<Number>(b_rows, element, b_lane, item);
    }
  }

  // Every C is read before any result is written, since the two may overlap.
  const u32 results = size * span / LANES, groups = LANES / size, run = WORDS == 2 ? 1 : 4;
  Number sums[32][LANES];
  for (u32 result = 0; result < results; result++) {
    const Row* c = wave->rows() + step->operand[3] + result * WORDS;
    for (u32 lane = 0; lane < LANES; lane++) {
      u64 bits = step->constants & 8 ? step->operand[3] : c[0][lane] | u64(c[WORDS - 1][lane]) << 32;
      sums[result][lane] = read<Number>(&bits);
    }
  }
  for (u32 result = 0; result < results; result++) {
    for (u32 group = 0; group < groups; group++) {
      u32 row = (result / run * groups + group) * run + result % run;  // Counted through all blocks.
      if (WORDS == 2 && size == 4) row = group % 4 * 4 + group / 4;    // There the blocks share each 16 lanes.
      Number* sum = sums[result] + group * size;
      for (u32 k = 0; k < shape.depth; k++) {
        const Number factor = a[k][row], *columns = b[k] + (row & ~(size - 1));
        for (u32 four = 0; four < size; four += 4)
          for (u32 column = four; column < four + 4; column++)
            sum[column] = multiply_add(factor, columns[column], sum[column]);
      }
    }
  }
  Row* to = wave->rows() + step->operand[0];
  for (u32 result = 0; result < results; result++) {
    for (u32 lane = 0; lane < LANES; lane++) {
      Number sum = sums[result][lane];
      if constexpr (__is_same(Number, float)) sum = element == Element::F32 ? sum : without_denormal(sum);
      for (u32 word = 0; word < WORDS; word++)
        to[result * WORDS + word][lane] = read<u32>(reinterpret_cast<u8*>(&sum) + 4 * word);
    }
  }
}

EXPORT void matrix_multiply(Wave* wave, const Step* step) {
  auto shape = __builtin_bit_cast(MatrixShape, step->operand[4]);
  if (Element(shape.element) == Element::F64) multiply_matrices<double>(wave, step, shape);
  else if (Element(shape.element) == Element::I8) multiply_matrices<i32>(wave, step, shape);
  else multiply_matrices<float>(wave, step, shape);
}
