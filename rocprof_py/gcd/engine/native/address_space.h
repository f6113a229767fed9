// Which addresses a kernel may touch, and where they live. `gcd/memory.py` keeps the table.
#pragma once

#include <sys/mman.h>

#include "wave.h"

// Asks the kernel, since touching a page to find out could end the process.
static bool is_accessible(Worker* worker, u64 page, bool writes) {
  constexpr u64 PAGE_BYTES = 4096;
  u64 &known = worker->mapped_pages[page % Worker::MAPPED_PAGES], key = page << 2 | 1 | writes << 1;
  if ((known | 2) == (key | 2) && known >= key) return true;
  void* address = reinterpret_cast<void*>(page * PAGE_BYTES);
  void* ours = reinterpret_cast<void*>(reinterpret_cast<u64>(worker) / PAGE_BYTES * PAGE_BYTES);
  bool accessible = madvise(address, 1, writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
  // Linux before 5.14 can say only whether the page is mapped.
  if (!accessible && madvise(ours, 1, MADV_POPULATE_READ) != 0) accessible = msync(address, 1, MS_ASYNC) == 0;
  if (accessible) known = key;
  return accessible;
}

OUTLINE static u64 locate_outside(Wave* wave, u64 begin, u64 end, bool writes) {
  const DispatchState& dispatch = *wave->dispatch;
  constexpr u64 MOST_PAGES = 8;
  auto* regions = static_cast<const Region*>(dispatch.registered);
  if (end < begin) return 0;
  for (u32 n = 0; n < dispatch.registered_count; n++)
    if (begin >= regions[n].begin && end <= regions[n].end) return dispatch.outside_entry;
  u64 first = begin >> 12, last = (end - 1) >> 12;
  if (!dispatch.xnack || last - first >= MOST_PAGES) return 0;
  for (u64 page = first; page <= last; page++)
    if (!is_accessible(wave->worker, page, writes)) return 0;
  return dispatch.outside_entry;
}

// A dispatch's first touch of managed memory brings the allocation's part of that page to the device, if need be.
COLD static void migrate(DispatchState& dispatch, u64 offset) {
  SpinLock lock(dispatch.migration_lock);
  u64 end = dispatch.table_entry(offset) & ones(END_BITS), page = offset / PAGE * PAGE, bytes = 0;
  for (u64 granule = page; granule < page + PAGE; granule += 1ul << GRANULE_BITS) {
    u64& entry = dispatch.table_entry(granule);
    if (!(entry & UNTOUCHED) || (entry & ones(END_BITS)) != end) continue;
    if (entry & UNMIGRATED || u8(entry >> DEVICE_SHIFT) != dispatch.device)
      bytes += min(end - granule, 1ul << GRANULE_BITS);
    entry = end | MIGRATES | u64(dispatch.device) << DEVICE_SHIFT;
  }
  dispatch.migrated_pages += bytes > 0;
  dispatch.migrated_bytes += bytes;
}

// The entry of the one allocation that holds a range, or zero.
INLINE u64 locate(Wave* wave, u64 begin, u64 end, bool writes) {
  DispatchState& dispatch = *wave->dispatch;
  u64 offset = begin - dispatch.arena_base;
  if (__builtin_expect(offset >= dispatch.arena_size, 0)) return locate_outside(wave, begin, end, writes);
  u64 entry = dispatch.table_entry(offset), last = end - 1 - dispatch.arena_base;
  if (__builtin_expect(last >= (entry & ones(END_BITS)), 0)) return 0;
  if (__builtin_expect(entry & MIGRATES, 0)) {
    // A wave's range may cover pages that no lane touches, so the caller has to go lane by lane.
    if (offset / PAGE != last / PAGE && end - begin > 64) return 0;
    if (entry & UNTOUCHED) migrate(dispatch, offset);
    if (dispatch.table_entry(last) & UNTOUCHED) migrate(dispatch, last);
    return dispatch.table_entry(offset);
  }
  return entry;
}

INLINE u8 location_flags(const Dispatch& dispatch, u64 entry) {
  if (entry & ON_HOST) return IS_ON_HOST | (entry & UNCACHED ? IS_UNCACHED : 0);
  if (u8(entry >> DEVICE_SHIFT) != dispatch.device) return IS_ON_PEER | IS_UNCACHED;
  return entry & UNCACHED ? IS_UNCACHED : 0;
}

INLINE void log_reach(Wave* wave, const Step* step, u64 begin, u64 end) {
  StepLog& log = wave->worker->logs[step->index];
  log.not_begin = max(log.not_begin, ~begin);
  log.end = max(log.end, end);
}

// Notes which of the kernel's arguments a load read, or that it read something else.
INLINE void log_read(Wave* wave, const Step* step, u64 begin, u64 end) {
  const DispatchState& dispatch = *wave->dispatch;
  u64& reads = wave->worker->logs[step->index].reads;
  if (begin < dispatch.packet || end > dispatch.kernarg.end) {
    reads |= 1ul << KERNARG_SLOTS;
  } else if (end <= dispatch.kernarg.begin) {
    reads |= 1ul << (KERNARG_SLOTS - 1);  // The packet follows from the shape, so any slot would do.
  } else {
    u64 first = (max(begin, dispatch.kernarg.begin) - dispatch.kernarg.begin) / 4,
        last = (end - 1 - dispatch.kernarg.begin) / 4;
    reads |= ones(min(last, KERNARG_SLOTS - 1) + 1) & ~ones(min(first, KERNARG_SLOTS - 1));
  }
}
