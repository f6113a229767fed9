// All the records of a dispatch, kept so that it can be decided afterwards whether the model has to see them.
//
// Meanwhile their traits are added up. Neither these nor what is played back depend on the order of recording.
#pragma once

#include "storage.h"
#include "workgroup.h"

class Tape {
 public:
  explicit Tape(DispatchState& dispatch) : dispatch_(dispatch) {}

  // Returns false if the host has no memory for it.
  COLD bool begin() {
    const u64 waves = dispatch_.group_count * dispatch_.waves_per_group;
    const u64 last_turns = 2 * dispatch_.threads * dispatch_.waves_per_group * BUFFER_BYTES;
    const bool has_memory = storage_.lay_out([&] {
      dispatch_.touched = touched_ = storage_.take<u64>(2 * TOUCHED_BITS / 64);
      tracks_ = storage_.take<Track>(waves);
      bytes_ = storage_.take<u8>(dispatch_.tape_bytes + last_turns);
    });
    if (has_memory) memset(touched_, 0, bytes_ - reinterpret_cast<u8*>(touched_));
    used_ = 0;
    return has_memory;
  }

  bool is_full() const { return __atomic_load_n(&used_, __ATOMIC_RELAXED) > dispatch_.tape_bytes; }

  // Empties the streams of a workgroup that has had a turn.
  OUTLINE void record(Traits& traits, Group& group) {
    u64 room = 0;
    for (const Stream* stream = group.streams; stream < group.streams + group.waves; stream++)
      room += (stream->write - stream->read) + ((stream->write - stream->read) / PIECE_BYTES + 1) * sizeof(Piece);
    u8* next = bytes_ + __atomic_fetch_add(&used_, room, __ATOMIC_RELAXED);
    for (u32 index = 0; index < group.waves; index++) {
      Stream& stream = group.streams[index];
      Track& track = tracks_[group.id * dispatch_.waves_per_group + index];
      const u64 before = track.effort;
      while (stream.read != stream.write) {
        const u8* first = stream.read;
        while (stream.read != stream.write && stream.read < first + PIECE_BYTES) track.effort += study(traits, group, stream);
        Piece* piece = new (next) Piece{nullptr, u64(stream.read - first)};
        next = static_cast<u8*>(memcpy(piece + 1, first, piece->bytes)) + piece->bytes;
        track.last = (track.first ? track.last->next : track.first) = piece;
      }
      traits.lateness += (track.effort - before) * (group.id * 256 / dispatch_.group_count);
      traits.longest = max(traits.longest, track.effort);
    }
  }

  // Whether any of a workgroup's records are yet to be played.
  bool holds(const Group& group) const {
    const Track* tracks = tracks_ + group.id * dispatch_.waves_per_group;
    for (u32 index = 0; index < dispatch_.waves_per_group; index++)
      if (tracks[index].first) return true;
    return false;
  }

  // Gives a slot the waves of a workgroup that it holds.
  void rewind(Group& group) const {
    group.waves = 0;
    for (u32 index = 0; index < dispatch_.waves_per_group; index++) {
      u8* buffer = group.buffers + index * BUFFER_BYTES;
      group.streams[index] = {buffer, buffer, buffer, 0, true};
      group.waves += tracks_[group.id * dispatch_.waves_per_group + index].first != nullptr;
    }
  }

  // Tops the streams up. One for which more is left ends up too full for its wave to run.
  void play(Group& group) {
    for (u32 index = 0; index < group.waves; index++) {
      Stream& stream = group.streams[index];
      Piece*& piece = tracks_[group.id * dispatch_.waves_per_group + index].first;
      stream.compact();
      for (; piece && stream.write <= stream.buffer + RECORD_LIMIT; piece = piece->next)
        stream.write = static_cast<u8*>(memcpy(stream.write, piece + 1, piece->bytes)) + piece->bytes;
    }
  }

 private:
  // Whole records, which follow it. It ends with the first that goes beyond PIECE_BYTES.
  struct Piece {
    Piece* next;
    u64 bytes;
  };
  static constexpr u64 PIECE_BYTES = 2048;

  struct Track {
    Piece *first, *last;
    u64 effort;
  };

  // Takes a stream past its next record. Returns roughly how long that keeps a wave, in quad-cycles.
  INLINE u64 study(Traits& traits, const Group& group, Stream& stream) {
    constexpr u64 PER_RECORD = 4, PER_ACCESS = 64;
    Record* record = reinterpret_cast<Record*>(stream.read);
    u64 effort = PER_RECORD;
    for (u64 work = record->work; work; work >>= WORK_BITS) effort += work & ones(WORK_BITS);
    stream.read += record->size();
    if (record->kind == RecordKind::LDS)
      traits.lds_cycles += record->lds.cycles + record->lds.bank_conflicts + record->lds.address_conflicts;
    if (!record->is_access()) return effort;
    const MemoryRequest request = record->memory;
    const bool loads = record->kind == RecordKind::LOAD;
    traits.address_cycles += request.cycles;
    traits.remote_lines += request.flags & (IS_ON_HOST | IS_ON_PEER | IS_UNCACHED) ? request.lines : 0;
    (loads ? traits.read_lines : traits.written_lines) += request.lines;
    const u64 fill = u32(group.id) / dispatch_.slots * 0x9E3779B1ul;
    u64 sectors = 0;
    for (const Line* line = record->lines(); line < record->lines() + request.lines; line++) {
      sectors += population(line->sectors) * line->passes;
      if (request.flags & IS_UNCACHED) continue;  // The host's own addresses differ from run to run.
      mark(line->number % TOUCHED_BITS);
      mark((line->number + fill) % TOUCHED_BITS + TOUCHED_BITS);
    }
    (loads ? traits.read_sectors : traits.written_sectors) += sectors;
    return effort + PER_ACCESS;
  }

  INLINE void mark(u64 place) {
    u64 *word = touched_ + place / 64, bit = 1ul << place % 64;
    if (!(__atomic_load_n(word, __ATOMIC_RELAXED) & bit)) __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
  }

  DispatchState& dispatch_;
  Storage storage_;
  u64* touched_ = nullptr;
  Track* tracks_ = nullptr;  // By workgroup and wave.
  u8* bytes_ = nullptr;
  alignas(64) u64 used_ = 0;
};
