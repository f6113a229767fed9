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

using Floats = float __attribute__((ext_vector_type(8)));

// A vector of floats, with zeros for its denormals.
template <class Vector>
INLINE Vector flushed(Vector values) {
  const auto is_small = __builtin_elementwise_abs(values) < 0x1p-126f;
  return __builtin_bit_cast(Vector, __builtin_bit_cast(decltype(is_small), values) & ~(is_small & 0x7FFFFFFF));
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

INLINE void unpack_halves(float (*__restrict to)[LANES], const Row* rows, u32 items, bool flushes) {
  using Pairs = i16 __attribute__((ext_vector_type(16)));
  using Halves = _Float16 __attribute__((ext_vector_type(16)));
  const i16 dropped = flushes ? 0x3FF : 0;
  for (u32 item = 0; item < items; item += 2) {
    for (u32 lane = 0; lane < LANES; lane += 8) {
      const Pairs bits = read<Pairs>(rows[item / 2] + lane);
      const Halves halves = Halves(bits & ~(Pairs((bits & 0x7C00) == 0) & dropped));
      write(to[item] + lane, __builtin_convertvector(halves.even, Floats));
      write(to[item + 1] + lane, __builtin_convertvector(halves.odd, Floats));
    }
  }
}

template <class Number>
OUTLINE static void unpack_items(Number (*__restrict to)[LANES], const Row* rows, Element element, u32 items,
                                 bool flushes) {
  if constexpr (__is_same(Number, float))
    if (element == Element::F16) return unpack_halves(to, rows, items, flushes);
  for (u32 item = 0; item < items; item++) {
    auto fill = [&](auto value) {
      for (u32 lane = 0; lane < LANES; lane++) to[item][lane] = value(lane);
    };
    auto byte = [&](u32 lane) -> u8 { return rows[item / 4][lane] >> 8 * (item % 4); };
    if constexpr (__is_same(Number, double)) {
      fill([&](u32 lane) { return __builtin_bit_cast(double, rows[0][lane] | u64(rows[1][lane]) << 32); });
    } else if constexpr (__is_same(Number, u32)) {
      fill([&](u32 lane) { return i8(byte(lane)); });
    } else if (element == Element::FP8 || element == Element::BF8) {
      const float* values = element == Element::FP8 ? FP8_VALUES.of : BF8_VALUES.of;
      fill([&](u32 lane) { return values[byte(lane)]; });
    } else {
      const bool is_half = element == Element::BF16;
      const u32 shift = is_half && item % 2 == 0 ? 16 : 0, kept = ~ones(is_half ? 16 : element == Element::XF32 ? 13 : 0);
      for (u32 lane = 0; lane < LANES; lane += 8) {
        const Floats values = Floats(read<u32x8>(rows[item >> is_half] + lane) << shift & kept);
        write(to[item] + lane, flushes ? flushed(values) : values);
      }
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
  Number (*addends)[LANES], (*outputs)[LANES];  // The registers themselves where they can be, or else `sums`.
  Row indices;
  u32 span, results, a_items;
  bool sparse;

  // Any operand may overlap the result.
  void load(Wave* wave, const Step* step, MatrixShape shape, MatrixControls controls) {
    auto rows_of = [&](MatrixOperand slot) { return wave->rows() + step->operand[slot]; };
    span = shape.size * shape.blocks;
    results = shape.size * span / LANES;
    sparse = step->operand[MATRIX_INDICES] != ABSENT;
    u32 b_items = shape.depth * span / LANES;
    a_items = b_items >> sparse;
    unpack_items(a, rows_of(MATRIX_A), Element(shape.a_element), a_items, controls.flushes);
    unpack_items(b, rows_of(MATRIX_B), Element(shape.b_element), b_items, controls.flushes);
    auto numbers_of = [&](MatrixOperand slot) { return reinterpret_cast<Number(*)[LANES]>(rows_of(slot)); };
    const u32 apart = __builtin_abs(i32(step->operand[MATRIX_C] - step->operand[MATRIX_D]));
    const bool is_direct = WORDS == 1 && !(step->constants >> MATRIX_C & 1) && (!apart || apart >= results);
    addends = is_direct ? numbers_of(MATRIX_C) : sums;
    outputs = WORDS == 1 ? numbers_of(MATRIX_D) : sums;
    for (u32 result = 0; result < results && !is_direct; result++) {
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

  // A run of rows at a time, at most 16 columns wide, so that the sums stay in the host's registers. The commonest
  // shapes, of one dense block, give their SIZE and the ITEMS of a lane to the compiler.
  template <u32 WIDTH, u32 SIZE = 0, u32 ITEMS = 0>
  OUTLINE void multiply(u32 any_size, bool flushes) {
    const u32 size = SIZE ?: any_size, span = SIZE ?: this->span, a_items = ITEMS ?: this->a_items;
    const u32 results = size * span / LANES;
    Number(*const from)[LANES] = addends, (*const to)[LANES] = outputs;
    using Columns = Number __attribute__((ext_vector_type(WIDTH)));
    for (u32 result = 0; result < results; result += RUN) {
      for (u32 lane = 0; lane < LANES; lane += WIDTH) {
        u32 group = lane >> lowest(size), row = result * (LANES >> lowest(size)) + group * RUN;  // Through all blocks.
        if (WORDS == 2 && WIDTH == 4) row = group % 4 * 4 + group / 4;  // There the blocks share each 16 lanes.
        u32 column = (row & ~(size - 1)) + (lane & (size - 1));
        Columns run[RUN];
        for (u32 n = 0; n < RUN; n++) run[n] = read<Columns>(from[result + n] + lane);
        auto add_products = [&](auto b_item) __attribute__((always_inline)) {
#pragma unroll(SIZE ? LANES / (SIZE ?: 1) : 1)
          for (u32 first = 0; first < LANES; first += span) {
#pragma unroll(ITEMS ?: 1)
            for (u32 item = 0; item < a_items; item++) {
#pragma unroll
              for (u32 n = 0; n < RUN; n++) {
                Columns factor = (a[item] + row)[first + n];
                Columns other = read<Columns>(b[b_item(item, first + row + n)] + column + first);
                if constexpr (__is_same(Number, u32)) run[n] += factor * other;
                else run[n] = __builtin_elementwise_fma(factor, other, run[n]);
              }
            }
          }
        };
        if (!SIZE && sparse) add_products([&](u32 item, u32 at) { return item / 2 * 4 + (indices[at] >> 2 * item & 3); });
        else add_products([](u32 item, u32) { return item; });
        if constexpr (__is_same(Number, float))
          for (u32 n = 0; n < RUN && flushes; n++) run[n] = flushed(run[n]);
        for (u32 n = 0; n < RUN; n++) write(to[result + n] + lane, run[n]);
      }
    }
  }

  // Doubles take two registers each.
  void store(Row* to) {
    for (u32 result = 0; result < results && WORDS == 2; result++)
      for (u32 lane = 0; lane < LANES; lane++)
        for (u32 word = 0; word < WORDS; word++)
          to[result * WORDS + word][lane] = read<u32>(reinterpret_cast<u8*>(sums[result] + lane) + 4 * word);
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
  const u32 items = shape.blocks == 1 && !matrices.sparse ? matrices.a_items : 0;
  auto multiply = shape.size == 4 ? &Matrices<Number>::template multiply<4> : &Matrices<Number>::template multiply<16>;
  if constexpr (!__is_same(Number, u32))
    if (shape.size == 16 && items == 1) multiply = &Matrices<Number>::template multiply<16, 16, 1>;
  if constexpr (__is_same(Number, float)) {
    if (shape.size == 16 && items == 4) multiply = &Matrices<Number>::template multiply<16, 16, 4>;
    if (shape.size == 32 && items == 4) multiply = &Matrices<Number>::template multiply<16, 32, 4>;
  }
  (matrices.*multiply)(shape.size, controls.flushes);
  matrices.store(wave->rows() + step->operand[MATRIX_D]);
}

EXPORT void matrix_multiply(Wave* wave, const Step* step) {
  auto shape = read<MatrixShape>(step->operand + MATRIX_SHAPE);
  if (Element(shape.a_element) == Element::F64) multiply_matrices<double>(wave, step, shape);
  else if (Element(shape.a_element) == Element::I8) multiply_matrices<u32>(wave, step, shape);
  else multiply_matrices<float>(wave, step, shape);
}
