// What the dies share beyond their L2s.
#pragma once

#include "contests.h"
#include "hbm.h"
#include "infinity_cache.h"
#include "links.h"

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
