// Moving data between registers and memory whose addresses have been checked.
#pragma once

#include "matrix.h"

template <class Word>
struct Arithmetic;
template <>
struct Arithmetic<u32> {
  using Signed = i32;
  using Float = float;
};
template <>
struct Arithmetic<u64> {
  using Signed = i64;
  using Float = double;
};

static u32 add_halves(u32 a, u32 b) {
  using Halves = _Float16 __attribute__((ext_vector_type(2)));
  return __builtin_bit_cast(u32, __builtin_bit_cast(Halves, a) + __builtin_bit_cast(Halves, b));
}

static u32 add_bfloats(u32 a, u32 b) {
  auto add = [](u32 x, u32 y) -> u32 {
    float sum = __builtin_bit_cast(float, x << 16) + __builtin_bit_cast(float, y << 16);
    u32 bits = __builtin_bit_cast(u32, sum);
    return (sum == sum ? bits + 0x7FFF + (bits >> 16 & 1) : bits) >> 16;
  };
  return add(a, b) | add(a >> 16, b >> 16) << 16;
}

// What an atomic leaves in memory. Threads take turns at global atomics, so none has to be one on the host.
template <class Word>
INLINE Word combine(Atomic operation, Word old, Word data, Word second) {
  using Signed = typename Arithmetic<Word>::Signed;
  using Float = typename Arithmetic<Word>::Float;
  Float a = __builtin_bit_cast(Float, old), b = __builtin_bit_cast(Float, data);
  switch (operation) {
    case Atomic::SWAP: return data;
    case Atomic::CMPSWAP: return old == second ? data : old;
    case Atomic::ADD: return old + data;
    case Atomic::SUB: return old - data;
    case Atomic::RSUB: return data - old;
    case Atomic::INC: return old >= data ? 0 : old + 1;
    case Atomic::DEC: return old == 0 || old > data ? data : old - 1;
    case Atomic::SMIN: return min<Signed>(old, data);
    case Atomic::SMAX: return max<Signed>(old, data);
    case Atomic::UMIN: return min(old, data);
    case Atomic::UMAX: return max(old, data);
    case Atomic::AND: return old & data;
    case Atomic::OR: return old | data;
    case Atomic::XOR: return old ^ data;
    case Atomic::MSKOR: return (old & ~data) | second;
    case Atomic::WRAP: return old >= data ? old - data : old + second;
    case Atomic::FCMPSWAP: return a == __builtin_bit_cast(Float, second) ? data : old;
    case Atomic::FADD: return __builtin_bit_cast(Word, a + b);
    case Atomic::FMIN: return b < a || a != a ? data : old;
    case Atomic::FMAX: return b > a || a != a ? data : old;
    case Atomic::PK_FADD: return add_halves(old, data);
    case Atomic::PK_BFADD: return add_bfloats(old, data);
  }
  return old;
}

INLINE void write_pairs(u8* to, u32x8 low, u32x8 high) {
  write<u32x8>(to, __builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11));
  write<u32x8>(to + 32, __builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15));
}

// The registers of one access. A paired LDS instruction makes two accesses.
struct Transfer {
  const Step* step;
  Row *result, *data, *data2;

  INLINE Transfer(Wave* wave, const Step* of) : step(of) {
    auto row = [&](Slot slot) { return operand(step, slot) == ABSENT ? nullptr : rows(wave, step, slot); };
    result = row(Slot::RESULT);
    data = row(Slot::DATA);
    data2 = row(Slot::DATA2);
  }

  INLINE void take_second_part() {
    data = data2;
    if (result) result += step->bytes / 4;
  }

  // One lane. Its words are `stride` bytes apart, and only those in the mask `valid` exist: the rest read as zero.
  OUTLINE void move_lane(u32 lane, u8* memory, u32 stride = 4, u32 valid = 15) const {
    u32 bytes = step->bytes;
    if (Access(step->access) == Access::ATOMIC)
      return bytes == 8 ? update<u64>(Atomic(step->atomic), lane, memory, valid)
                        : update<u32>(Atomic(step->atomic), lane, memory, valid);
    if (bytes < 4) return move_narrow_lane(lane, memory, valid & 1);
    for (u32 word = 0; word < bytes / 4; word++, memory += stride, valid >>= 1) {
      if (Access(step->access) == Access::LOAD) result[word][lane] = valid & 1 ? read<u32>(memory) : 0;
      else if (valid & 1) write(memory, data[word][lane]);
    }
  }

  // The active lanes, each at `base` plus its offset.
  template <class At>
  INLINE void move(u8* base, const At& at, u64 exec) const {
    switch (step->access << 8 | step->bytes) {
      case u32(Access::LOAD) << 8 | 4: return load<1>(result, base, at, exec);
      case u32(Access::LOAD) << 8 | 8: return load<2>(result, base, at, exec);
      case u32(Access::LOAD) << 8 | 12: return load<3>(result, base, at, exec);
      case u32(Access::LOAD) << 8 | 16: return load<4>(result, base, at, exec);
      case u32(Access::STORE) << 8 | 4: return store<1>(data, base, at, exec);
      case u32(Access::STORE) << 8 | 8: return store<2>(data, base, at, exec);
      case u32(Access::STORE) << 8 | 16: return store<4>(data, base, at, exec);
    }
    move_unusual(base, at, exec);
  }

  // The same for a load or a store whose words are `stride` bytes apart.
  INLINE void move_words(u8* base, const Offsets& at, u64 exec, u32 stride) const {
    for (u32 word = 0; word < step->bytes / 4; word++, base += stride) {
      if (Access(step->access) == Access::LOAD) load<1>(result + word, base, at, exec);
      else store<1>(data + word, base, at, exec);
    }
  }

 private:
  template <class At>
  OUTLINE void move_unusual(u8* base, const At& at, u64 exec) const {
    if (step->bytes == 1) return move_narrow<u8>(base, at, exec);
    if (step->bytes == 2) return move_narrow<u16>(base, at, exec);
    auto place = [&](u32 lane) { return base + at.of(lane); };
    const bool is_word_atomic = Access(step->access) == Access::ATOMIC && step->bytes == 4;
    if (is_word_atomic && Atomic(step->atomic) == Atomic::ADD)
      for (u32 lane : Bits{exec}) update<u32>(Atomic::ADD, lane, place(lane), 1);
    else if (is_word_atomic && Atomic(step->atomic) == Atomic::FADD)
      for (u32 lane : Bits{exec}) update<u32>(Atomic::FADD, lane, place(lane), 1);
    else
      for (u32 lane : Bits{exec}) move_lane(lane, place(lane));
  }

  template <class Part, class At>
  INLINE void move_narrow(u8* base, const At& at, u64 exec) const {
    using Parts = Part __attribute__((ext_vector_type(8)));
    const bool loads = Access(step->access) == Access::LOAD;
    for (u32 lane = 0; lane < LANES; lane += 8) {
      const auto offsets = at.eight(lane);
      const u8 active = exec >> lane;
      if (!active) continue;
      if (loads && active == 0xFF && !at.consecutive) {
        auto one = [&](u32 n) -> u32 { return read<Part>(base + offsets[n]); };
        const u32x8 parts = {one(0), one(1), one(2), one(3), one(4), one(5), one(6), one(7)};
        write(*result + lane, widened(parts, read<u32x8>(*result + lane)));
        continue;
      }
      Parts parts = loads ? Parts(0) : __builtin_convertvector(narrowed(read<u32x8>(*data + lane)), Parts);
      if (loads && at.consecutive) parts = read<Parts>(base + offsets[0]);
      else if (at.consecutive) write(base + offsets[0], parts);
#pragma unroll
      for (u32 n = 0; n < 8; n++) {
        if (at.consecutive || !(active >> n & 1)) continue;
        if (loads) parts[n] = read<Part>(base + offsets[n]);
        else write<Part>(base + offsets[n], parts[n]);
      }
      if (!loads) continue;
      const u32x8 old = read<u32x8>(*result + lane), fresh = widened(__builtin_convertvector(parts, u32x8), old);
      write<u32x8>(*result + lane, old ^ ((old ^ fresh) & lane_mask(exec, lane)));
    }
  }

  // What a narrow load makes of a register that held `old`.
  template <class Words>
  INLINE Words widened(Words value, Words old) const {
    const u32 sign = has(step, Flag::SIGNED) << (8 * step->bytes - 1);
    value = (value ^ sign) - sign;
    if (has(step, Flag::HIGH)) return (old & 0xFFFF) | value << 16;
    return has(step, Flag::D16) ? (old & ~0xFFFFu) | (value & 0xFFFF) : value;
  }

  template <class Words>
  INLINE Words narrowed(Words value) const {
    return value >> (has(step, Flag::HIGH) ? 16 : 0);
  }

  void move_narrow_lane(u32 lane, u8* memory, bool exists) const {
    const bool loads = Access(step->access) == Access::LOAD;
    u32 value = loads ? 0 : narrowed((*data)[lane]);
    if (exists) loads ? memcpy(&value, memory, step->bytes) : memcpy(memory, &value, step->bytes);
    if (loads) (*result)[lane] = widened(value, (*result)[lane]);
  }

  template <class Word>
  INLINE void update(Atomic operation, u32 lane, u8* memory, u32 valid) const {
    constexpr u32 LAST = sizeof(Word) / 4 - 1;
    auto value = [&](const Row* from) -> Word { return from ? from[0][lane] | u64(from[LAST][lane]) << 32 : 0; };
    Word old = valid >> LAST & 1 ? read<Word>(memory) : 0;
    if (valid >> LAST & 1) write(memory, combine(operation, old, value(data), value(data2)));
    if (!result) return;
    result[LAST][lane] = u64(old) >> 32 * LAST;
    result[0][lane] = old;
  }

  template <u32 WORDS, class At>
  OUTLINE static void load(Row* __restrict to, const u8* base, const At& offsets, u64 exec) {
    if (WORDS < 3 && offsets.consecutive) {
      for (u32 lane = 0; lane < LANES; lane += 8) {
        const u8* from = base + offsets.eight(lane)[0];
        if (WORDS == 1) write(to[0] + lane, read<u32x8>(from));
        else split_pairs(read<u32x8>(from), read<u32x8>(from + 32), to, lane);
      }
    } else if (offsets.uniform) {
      for (u32 lane = 0; lane < LANES; lane += 8)
        for (u32 word = 0; word < WORDS; word++)
          write<u32x8>(to[word] + lane, read<u32>(base + offsets.eight(lane)[0] + 4 * word));
    } else {
#pragma nounroll
      for (u32 lane = 0; exec; lane += 8, exec >>= 8) {
        if (WORDS != 3 && u8(exec) == 0xFF) gather<WORDS>(to, lane, base, offsets.eight(lane));
        else
          for (u32 n : Bits{u8(exec)})
            for (u32 word = 0; word < WORDS; word++)
              to[word][lane + n] = read<u32>(base + offsets.eight(lane)[n] + 4 * word);
      }
    }
  }

  template <u32 WORDS, class Eight>
  static INLINE void gather(Row* to, u32 lane, const u8* base, Eight at) {
    if constexpr (WORDS == 1) {
      auto one = [&](u32 n) { return read<u32>(base + at[n]); };
      write(to[0] + lane, u32x8{one(0), one(1), one(2), one(3), one(4), one(5), one(6), one(7)});
    } else if constexpr (WORDS == 2) {
      auto one = [&](u32 n) { return read<u64>(base + at[n]); };
      split_pairs(u32x8(u64x4{one(0), one(1), one(2), one(3)}), u32x8(u64x4{one(4), one(5), one(6), one(7)}), to, lane);
    } else if constexpr (WORDS == 4) {
      u32x8 quads[4];
      for (u32 n = 0; n < 4; n++)
        quads[n] =
            __builtin_shufflevector(read<u32x4>(base + at[n]), read<u32x4>(base + at[n + 4]), 0, 1, 2, 3, 4, 5, 6, 7);
      transpose(quads);
      for (u32 word = 0; word < 4; word++) write(to[word] + lane, quads[word]);
    }
  }

  template <u32 WORDS, class At>
  OUTLINE static void store(const Row* __restrict from, u8* base, const At& offsets, u64 exec) {
    if (WORDS < 4 && offsets.consecutive) {
      for (u32 lane = 0; lane < LANES; lane += 8) {
        u8* to = base + offsets.eight(lane)[0];
        u32x8 low = read<u32x8>(from[0] + lane), high = read<u32x8>(from[WORDS - 1] + lane);
        if (WORDS == 1) write(to, low);
        else write_pairs(to, low, high);
      }
      return;
    }
#pragma nounroll
    for (u32 lane = 0; exec; lane += 8, exec >>= 8) {
      if (u8(exec) == 0xFF) scatter<WORDS>(from, lane, base, offsets.eight(lane));
      else
        for (u32 n : Bits{u8(exec)})
          for (u32 word = 0; word < WORDS; word++) write(base + offsets.eight(lane)[n] + 4 * word, from[word][lane + n]);
    }
  }

  // In the order of the lanes, so that the last of several on one address wins.
  template <u32 WORDS, class Eight>
  static INLINE void scatter(const Row* from, u32 lane, u8* base, Eight at) {
    if constexpr (WORDS == 4) {
      u32x8 quads[4];
      for (u32 word = 0; word < 4; word++) quads[word] = read<u32x8>(from[word] + lane);
      transpose(quads);
      for (u32 n = 0; n < 4; n++) write<u32x4>(base + at[n], quads[n].lo);
      for (u32 n = 0; n < 4; n++) write<u32x4>(base + at[n + 4], quads[n].hi);
    } else {
      for (u32 n = 0; n < 8; n++)
        for (u32 word = 0; word < WORDS; word++) write(base + at[n] + 4 * word, from[word][lane + n]);
    }
  }

  static INLINE void split_pairs(u32x8 first, u32x8 second, Row* to, u32 lane) {
    write<u32x8>(to[0] + lane, __builtin_shufflevector(first, second, 0, 2, 4, 6, 8, 10, 12, 14));
    write<u32x8>(to[1] + lane, __builtin_shufflevector(first, second, 1, 3, 5, 7, 9, 11, 13, 15));
  }

  // Two 4 x 4 matrices side by side.
  static INLINE void transpose(u32x8 (&m)[4]) {
    for (u32 round = 0; round < 2; round++) {
      u32x8 a = m[0], b = m[1], c = m[2], d = m[3];
      m[0] = __builtin_shufflevector(a, c, 0, 8, 1, 9, 4, 12, 5, 13);
      m[1] = __builtin_shufflevector(a, c, 2, 10, 3, 11, 6, 14, 7, 15);
      m[2] = __builtin_shufflevector(b, d, 0, 8, 1, 9, 4, 12, 5, 13);
      m[3] = __builtin_shufflevector(b, d, 2, 10, 3, 11, 6, 14, 7, 15);
    }
  }
};
