// The matrix instructions. They ignore EXEC.
//
// Lane `n + size * (block + blocks * group)` holds a group of consecutive k for row n of A, or column n of B. These
// are the lane's items. A lane of the result holds one column, in runs of four rows (of one row in f64).
// A sparse A has two items for every four of B, and two bits of an index register say which of the four each meets.
#pragma once

#include "wave.h"

enum MatrixOperand { MATRIX_D, MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_INDICES, MATRIX_SHAPE, MATRIX_CONTROLS };

struct alignas(8) MatrixShape {
  u8 size, depth, blocks, a_element, b_element;
};

struct alignas(8) MatrixControls {
  u8 cbsz, abid, blgp;
  u8 negated;  // A bit each for A, B and C.
  u8 flushes;  // Denormals count as zero.
};

INLINE float without_denormal(float value, float least_normal = 0x1p-126f) {
  return __builtin_fabsf(value) < least_normal ? __builtin_copysignf(0, value) : value;
}

// The value of each 8-bit float. What would be negative zero is the one NaN.
struct Float8Values {
  float of[256];

  constexpr Float8Values(u32 fraction_bits, u32 bias) : of() {
    float spacing = 2.0f / (1 << (bias + fraction_bits));
    for (u32 code = 1; code < 128; code++) {
      of[code] = of[code - 1] + spacing;
      of[code + 128] = -of[code];
      if (code % (1 << fraction_bits) == 0 && code >> fraction_bits > 1) spacing *= 2;
    }
    of[128] = __builtin_nanf("");
  }
};
constexpr Float8Values FP8_VALUES(3, 8), BF8_VALUES(2, 16);

template <class Number>
OUTLINE static void unpack_items(Number (*__restrict to)[LANES], const Row* rows, Element element, u32 items,
                                 bool flushes) {
  using Halves = _Float16 __attribute__((ext_vector_type(8)));
  using Shorts = u16 __attribute__((ext_vector_type(8)));
  using Floats = float __attribute__((ext_vector_type(8)));
  for (u32 item = 0; item < items; item++) {
    auto fill = [&](auto value) {
      for (u32 lane = 0; lane < LANES; lane++) to[item][lane] = value(lane);
    };
    auto byte = [&](u32 lane) -> u8 { return rows[item / 4][lane] >> 8 * (item % 4); };
    if constexpr (__is_same(Number, double)) {
      fill([&](u32 lane) { return __builtin_bit_cast(double, rows[0][lane] | u64(rows[1][lane]) << 32); });
    } else if constexpr (__is_same(Number, u32)) {
      fill([&](u32 lane) { return i8(byte(lane)); });
    } else {
      if (element == Element::F16) {
        for (u32 lane = 0; lane < LANES; lane += 8) {
          Shorts bits = __builtin_convertvector(read<u32x8>(rows[item / 2] + lane) >> 16 * (item % 2), Shorts);
          write(to[item] + lane, __builtin_convertvector(__builtin_bit_cast(Halves, bits), Floats));
        }
      } else if (element == Element::BF16) {
        fill([&](u32 lane) { return __builtin_bit_cast(float, rows[item / 2][lane] >> 16 * (item % 2) << 16); });
      } else if (element == Element::FP8 || element == Element::BF8) {
        const float* values = element == Element::FP8 ? FP8_VALUES.of : BF8_VALUES.of;
        fill([&](u32 lane) { return values[byte(lane)]; });
      } else {
        u32 kept = element == Element::XF32 ? ~ones(13) : ~0;
        fill([&](u32 lane) { return __builtin_bit_cast(float, rows[item][lane] & kept); });
      }
      float least_normal = element == Element::F16 ? 0x1p-14f : 0x1p-126f;
      if (flushes) fill([&](u32 lane) { return without_denormal(to[item][lane], least_normal); });
    }
  }
}

// The lane whose B the BLGP field gives to a lane.
static u32 permuted_lane(u32 blgp, u32 lane) {
  if (blgp >= 4) return lane % 16 + 16 * (blgp - 4);
  if (blgp == 3) return (lane + 16) % LANES;
  return lane % 32 + 32 * (blgp - 1);
}

// The operands of one instruction as numbers, by item or result and then by lane. `u32` stands for integers.
template <class Number>
struct Matrices {
  static constexpr u32 WORDS = sizeof(Number) / 4, RUN = WORDS == 2 ? 1 : 4, MOST_ITEMS = 16;
  alignas(32) Number a[MOST_ITEMS][LANES], b[MOST_ITEMS][LANES], sums[32][LANES];
  Row indices = {};
  u32 span, results, a_items;
  bool sparse;

  // Every operand is read before any result is written, since they may overlap.
  void load(Wave* wave, const Step* step, MatrixShape shape, MatrixControls controls) {
    auto rows_of = [&](MatrixOperand slot) { return wave->rows() + step->operand[slot]; };
    span = shape.size * shape.blocks;
    results = shape.size * span / LANES;
    sparse = step->operand[MATRIX_INDICES] != ABSENT;
    u32 b_items = shape.depth * span / LANES;
    a_items = b_items >> sparse;
    unpack_items(a, rows_of(MATRIX_A), Element(shape.a_element), a_items, controls.flushes);
    unpack_items(b, rows_of(MATRIX_B), Element(shape.b_element), b_items, controls.flushes);
    for (u32 result = 0; result < results; result++) {
      const Row* c = rows_of(MATRIX_C) + result * WORDS;
      if (step->constants >> MATRIX_C & 1) {
        for (Number& sum : sums[result]) sum = read<Number>(step->operand + MATRIX_C);
      } else if constexpr (WORDS == 2) {
        unpack_items(sums + result, c, Element::F64, 1, false);
      } else {
        memcpy(sums[result], c, sizeof(Row));
      }
    }
    if constexpr (WORDS == 2) {
      if (controls.negated & 1) negate(a, 1);
      if (controls.negated & 2) negate(b, 1);
      if (controls.negated & 4) negate(sums, results);
    } else if (sparse) {
      // The register has room for the indices of several instructions, among which ABID chooses.
      u32 first_bit = controls.cbsz & 3 ? 0 : controls.abid * 2 * a_items % 32;
      for (u32 lane = 0; lane < LANES; lane++) indices[lane] = (*rows_of(MATRIX_INDICES))[lane] >> first_bit;
    } else {
      u32 sharing = ones(controls.cbsz) * shape.size & (span - 1), chosen = controls.abid * shape.size & sharing;
      if (sharing) permute(a, a_items, [&](u32 lane) { return (lane & ~sharing) | chosen; });
      if (controls.blgp) permute(b, b_items, [&](u32 lane) { return permuted_lane(controls.blgp, lane); });
    }
  }

  // A run of rows at a time, at most 16 columns wide, so that the sums stay in the host's registers.
  template <u32 WIDTH>
  OUTLINE void multiply(u32 size) {
    using Columns = Number __attribute__((ext_vector_type(WIDTH)));
    for (u32 result = 0; result < results; result += RUN) {
      for (u32 lane = 0; lane < LANES; lane += WIDTH) {
        u32 group = lane >> lowest(size), row = result * (LANES >> lowest(size)) + group * RUN;  // Through all blocks.
        if (WORDS == 2 && WIDTH == 4) row = group % 4 * 4 + group / 4;  // There the blocks share each 16 lanes.
        u32 column = (row & ~(size - 1)) + (lane & (size - 1));
        Columns run[RUN];
        for (u32 n = 0; n < RUN; n++) run[n] = read<Columns>(sums[result + n] + lane);
        auto add_products = [&](auto b_item) {
          for (u32 first = 0; first < LANES; first += span) {
            for (u32 item = 0; item < a_items; item++) {
#pragma unroll
              for (u32 n = 0; n < RUN; n++) {
                Columns factor = a[item][first + row + n];
                Columns other = read<Columns>(b[b_item(item, first + row + n)] + first + column);
                if constexpr (__is_same(Number, u32)) run[n] += factor * other;
                else run[n] = __builtin_elementwise_fma(factor, other, run[n]);
              }
            }
          }
        };
        if (sparse) add_products([&](u32 item, u32 at) { return item / 2 * 4 + (indices[at] >> 2 * item & 3); });
        else add_products([](u32 item, u32) { return item; });
        for (u32 n = 0; n < RUN; n++) write(sums[result + n] + lane, run[n]);
      }
    }
  }

  void store(Row* to, bool flushes) {
    for (u32 result = 0; result < results; result++) {
      if constexpr (__is_same(Number, float))
        if (flushes)
          for (float& sum : sums[result]) sum = without_denormal(sum);
      for (u32 lane = 0; lane < LANES; lane++)
        for (u32 word = 0; word < WORDS; word++)
          to[result * WORDS + word][lane] = read<u32>(reinterpret_cast<u8*>(sums[result] + lane) + 4 * word);
    }
  }

 private:
  COLD static void negate(Number (*rows)[LANES], u32 count) {
    for (u32 n = 0; n < count; n++)
      for (Number& value : rows[n]) value = -value;
  }

  template <class Source>
  COLD static void permute(Number (*rows)[LANES], u32 count, Source source) {
    for (u32 n = 0; n < count; n++) {
      Number before[LANES];
      memcpy(before, rows[n], sizeof before);
      for (u32 lane = 0; lane < LANES; lane += 4) memcpy(rows[n] + lane, before + source(lane), 4 * sizeof(Number));
    }
  }
};

template <class Number>
OUTLINE static void multiply_matrices(Wave* wave, const Step* step, MatrixShape shape) {
  auto controls = read<MatrixControls>(step->operand + MATRIX_CONTROLS);
  Matrices<Number> matrices;
  matrices.load(wave, step, shape, controls);
  if (shape.size == 4) matrices.template multiply<4>(shape.size);
  else matrices.template multiply<16>(shape.size);
  matrices.store(wave->rows() + step->operand[MATRIX_D], controls.flushes);
}

EXPORT void matrix_multiply(Wave* wave, const Step* step) {
  auto shape = read<MatrixShape>(step->operand + MATRIX_SHAPE);
  if (Element(shape.a_element) == Element::F64) multiply_matrices<double>(wave, step, shape);
  else if (Element(shape.a_element) == Element::I8) multiply_matrices<u32>(wave, step, shape);
  else multiply_matrices<float>(wave, step, shape);
}
