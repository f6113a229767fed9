// The crossbar between a shader engine and the L2s: it carries the lines that an instruction wants, and the answer.
//
// On real chips no answer is back within two rounds of the model. So packets are sent in one round, served in
// the next while the shader engine goes on, and received at the start of the third.
#pragma once

#include "l2.h"

struct Packet {
  Time sent;
  Time back, latencies;  // The answer: when the last line is back, and the latencies added over the requests.
  Time retried;          // When a compare-and-swap has succeeded,
  u32 failures;          // and the requests that it took beyond its first.
  u32 step : 24;
  RecordKind kind : 8;
  u8 flags;
  u8 line_count;
  u8 first_untranslated;  // This line and the later ones wait for the TLB.
  bool splits;            // The first line that is wanted whole is asked for twice.
  u16 wave;               // The rest is the sender's own.
  u8 miss;
  union {
    u32 duration;  // In the address unit.
    u32 nth;       // Among the wave's scalar and LDS instructions.
  };

  // Those of a load have just the halves that the L1 lacks.
  Line* lines() { return reinterpret_cast<Line*>(this + 1); }
  Packet* next() { return reinterpret_cast<Packet*>(lines() + line_count); }

  INLINE u32 requests_for(const Chip& chip, Line line) const {
    return kind == RecordKind::LOAD && chip.has_wide_lines() ? 1 : population(line.halves()) * line.passes;
  }
};

// The packets of one round.
struct Packets {
  static constexpr u64 BYTES_PER_UNIT = 4096, LARGEST = sizeof(Packet) + MOST_LINES * sizeof(Line);

  Packet *first, *end;
  const u8* limit;

  void lay_in(u8* room, u64 bytes) {
    first = end = reinterpret_cast<Packet*>(room);
    limit = room + bytes - LARGEST;
  }

  bool empty() const { return first == end; }
  bool has_room() const { return reinterpret_cast<u8*>(end) <= limit; }

  // After the packet at the end has been filled in.
  INLINE void send() { end = end->next(); }
};

class Crossbar {
 public:
  Crossbar(const Chip& chip, L2& l2) : chip_(chip), l2_(l2) {}

  OUTLINE void serve(const Packets packets) {
    Packet* ahead = packets.first;
    for (Packet* packet = packets.first; packet != packets.end; packet = packet->next()) {
      for (; ahead != packets.end && located_ < served_ + packet->line_count + LINES_AHEAD; ahead = ahead->next()) {
        __builtin_prefetch(reinterpret_cast<u8*>(ahead) + 512, 1);
        for (u32 n = 0; n < ahead->line_count; n++) places_[located_++ % PLACES] = l2_.locate(ahead->lines()[n].number);
      }
      if (packet->line_count) packet->kind == RecordKind::SCALAR ? answer_scalar(*packet) : answer_vector(*packet);
    }
  }

 private:
  static constexpr u32 LINES_AHEAD = 6, PLACES = 512;  // So far ahead the host fetches the sets.
  static_assert(2 * MOST_LINES + LINES_AHEAD <= PLACES);

  INLINE L2::Place next_place() { return places_[served_++ % PLACES]; }

  void answer_scalar(Packet& packet) {
    const Line line = packet.lines()[0];
    packet.back = l2_.read_scalar(line.number, next_place(), line.halves(), packet.flags, packet.sent, packet.step);
  }

  INLINE void answer_vector(Packet& packet) {
    const Time time = packet.sent;
    const u32 step = packet.step;
    const RecordKind kind = packet.kind;
    const u8 flags = packet.flags;
    Time last = 0, latencies = 0;
    bool splits = packet.splits;
    for (u32 n = 0; n < packet.line_count; n++) {
      const Line line = packet.lines()[n];
      const L2::Place place = next_place();
      if (splits && line.halves() == 3) {
        l2_.read_again(place.channel, flags, time, step);
        splits = false;
      }
      const Time back = kind == RecordKind::LOAD    ? l2_.read(line.number, place, line.halves(), flags, time, step)
                        : kind == RecordKind::STORE ? l2_.write(line, place, flags, time, step)
                                                    : l2_.atomic(line, place, flags, time, step);
      latencies += packet.requests_for(chip_, line) * (back - time);
      last = max(last, back + (n >= packet.first_untranslated) * chip_.timings.tlb_miss);
      if (kind != RecordKind::ATOMIC || !line.swapped) continue;
      const Contests::Turn turn = l2_.contest(line, place, flags, back, step);
      packet.retried = max(packet.retried, turn.time);
      packet.failures += turn.failures;
      latencies += line.passes * (turn.time - back);
    }
    packet.back = last;
    packet.latencies = latencies;
  }

  const Chip& chip_;
  L2& l2_;
  u32 located_ = 0, served_ = 0;
  L2::Place places_[PLACES];  // A ring of the lines between those two.
};
