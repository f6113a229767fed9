// What the dies share beyond their L2s.
#pragma once

#include "hbm.h"
#include "infinity_cache.h"
#include "links.h"

// A swap that changes a word makes every other wave's copy stale, so the next one to succeed is at least a round
// trip later. The engine runs a wave's loop without other waves between its steps, and so misses those failures.
class Contests {
 public:
  void begin() { epoch_ += 1; }

  COLD Time take_turn(Line line, Time time, Time round_trip) {
    u64 word = u64(line.number) << 6 | line.swapped;
    Contest& contest = contests_[mix(word) % CONTESTS];
    if (contest.word == word && contest.epoch == epoch_) time = max(time, contest.next_turn);
    contest = {word, epoch_, time + round_trip};
    return time;
  }

 private:
  struct Contest {
    u64 word, epoch;
    Time next_turn;
  };
  static constexpr u32 CONTESTS = 4096;

  u64 epoch_ = 0;
  Contest contests_[CONTESTS] = {};
};

struct MemorySide {
  explicit MemorySide(Chip& chip) : hbm(chip), infinity_cache(chip), links(chip) {}

  // Returns false if the host has no memory for it.
  bool begin() {
    hbm.begin();
    links.begin();
    contests.begin();
    return infinity_cache.begin();
  }

  Hbm hbm;
  InfinityCache infinity_cache;
  Links links;
  Contests contests;
};
