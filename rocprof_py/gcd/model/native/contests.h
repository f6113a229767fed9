// Compare-and-swap loops that several waves run on one word.
//
// A swap that changes the word makes every other wave's copy stale. So each of those fails once more, and the next
// success comes when they all have, and no sooner than a round trip later. The engine runs a wave's loop without other
// waves between its steps, so the failures are worked out here.
#pragma once

#include "chip.h"

class Contests {
 public:
  struct Turn {
    Time time;
    u32 failures;
  };

  void begin() { epoch_ += 1; }

  // For a swap that would succeed at `time` if it were alone. An attempt keeps the word's ALU busy for `attempt`.
  INLINE Turn take_turn(Line line, Time time, Time round_trip, Time attempt) {
    const u64 word = u64(line.number) << 6 | line.swapped;
    Contest& contest = contests_[mix(word) % CONTESTS];
    double ahead = 0;
    Time turn = time;
    if ((contest.word == word) & (contest.epoch == epoch_) & (time < contest.next_turn)) {
      // Those that were waiting when the last one came have left at an even pace since.
      const Time left = contest.next_turn - max(time, contest.last_arrival);
      ahead = contest.waiting * left / (contest.next_turn - contest.last_arrival);
      turn = contest.next_turn;
      time = max(time, contest.last_arrival);
    }
    contest = {word, epoch_, time, turn + max<Time>(round_trip + 1, (ahead + 1) * attempt), ahead + 1};
    return {turn, u32(ahead + 0.5)};
  }

 private:
  struct Contest {
    u64 word, epoch;
    Time last_arrival, next_turn;
    double waiting;
  };
  static constexpr u32 CONTESTS = 4096;

  u64 epoch_ = 0;
  Contest contests_[CONTESTS] = {};
};
