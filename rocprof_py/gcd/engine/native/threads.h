// Host threads that share batches of work with the dispatching one. They start when first needed.
//
// A batch is over in tens of microseconds, which is about what it takes to wake a sleeping thread. So a helper
// spins for a while before it sleeps, and items are handed out without a mutex.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

#include "layout.h"

class Crew {
 public:
  using Task = void (*)(void* owner, u32 thread, u32 item);

  Crew() = default;
  Crew(const Crew&) = delete;

  COLD ~Crew() {
    notice_fork();
    __atomic_store_n(&dismissed_, true, __ATOMIC_SEQ_CST);
    for (u32 n = 0; n < started_; n++) {
      sem_post(&helpers_[n].alarm);
      pthread_join(helpers_[n].handle, nullptr);
    }
  }

  // Threads do not survive a fork, so a child starts its own.
  void notice_fork() {
    if (started_ && process_ != getpid()) started_ = 0;
  }

  // Does items 0 to `count - 1`, with up to `threads - 1` helpers.
  INLINE void share(Task task, void* owner, u32 count, u32 threads) {
    if (threads <= 1 || count <= 1) {
      for (u32 item = 0; item < count; item++) task(owner, 0, item);
      return;
    }
    open(task, owner, count, min(threads, count));
    finish();
  }

  // Has this thread and up to `threads - 1` helpers work on one task. It can be run more than once on any of them.
  void join_in(Task task, void* owner, u32 threads) {
    open(task, owner, threads - 1, threads);
    task(owner, 0, 0);
    finish();
  }

 private:
  static constexpr u32 SPINS = 4000;

  void open(Task task, void* owner, u32 count, u32 threads) {
    task_ = task;
    owner_ = owner;
    first_ = published_;
    chunk_ = max(count / (4 * threads), 1u);
    __atomic_store_n(&wanted_, threads - 1, __ATOMIC_RELAXED);
    __atomic_store_n(&published_, first_ + count, __ATOMIC_SEQ_CST);
    wake(threads - 1);
  }

  // Takes part, and returns when every item is done.
  void finish() {
    while (take_part(0)) {}
    for (u32 spins = 0; __atomic_load_n(&completed_, __ATOMIC_ACQUIRE) != published_; spins++) {
      if (spins < SPINS) relax();
      else sched_yield();
    }
  }

  struct alignas(64) Helper {
    Crew* crew;
    u32 thread;
    bool asleep;
    sem_t alarm;
    pthread_t handle;
  };

  // Tickets only ever grow, so a helper that comes late cannot take an item of the wrong batch.
  bool take_part(u32 thread) {
    u64 ticket = __atomic_load_n(&claimed_, __ATOMIC_ACQUIRE), end;
    do {
      u64 published = __atomic_load_n(&published_, __ATOMIC_SEQ_CST);
      if (ticket >= published || thread > __atomic_load_n(&wanted_, __ATOMIC_RELAXED)) return false;
      end = min(ticket + __atomic_load_n(&chunk_, __ATOMIC_RELAXED), published);
    } while (!__atomic_compare_exchange_n(&claimed_, &ticket, end, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    for (u64 next = ticket; next < end; next++) task_(owner_, thread, next - first_);
    __atomic_fetch_add(&completed_, end - ticket, __ATOMIC_RELEASE);
    return true;
  }

  void wake(u32 helpers) {
    for (u32 n = 0; n < helpers; n++) {
      if (n == started_ && !start(helpers_[n])) return;
      if (__atomic_exchange_n(&helpers_[n].asleep, false, __ATOMIC_SEQ_CST)) sem_post(&helpers_[n].alarm);
    }
  }

  // With every signal blocked, so that the program's own threads receive them all.
  COLD bool start(Helper& helper) {
    process_ = getpid();
    helper = {.crew = this, .thread = started_ + 1};
    sem_init(&helper.alarm, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool running = pthread_create(&helper.handle, nullptr, serve, &helper) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    started_ += running;
    return running;
  }

  static void* serve(void* argument) {
    Helper& helper = *static_cast<Helper*>(argument);
    Crew& crew = *helper.crew;
    prctl(PR_SET_NAME, "rocprof-py");  // by which it is told from the program's
    while (!__atomic_load_n(&crew.dismissed_, __ATOMIC_SEQ_CST)) {
      for (u32 spins = 0; spins < SPINS; spins++) {
        if (crew.take_part(helper.thread)) spins = 0;
        else relax();
      }
      __atomic_store_n(&helper.asleep, true, __ATOMIC_SEQ_CST);
      if (!crew.take_part(helper.thread) && !__atomic_load_n(&crew.dismissed_, __ATOMIC_SEQ_CST))
        sem_wait(&helper.alarm);
    }
    return nullptr;
  }

  alignas(64) u64 published_ = 0;
  u64 first_ = 0, chunk_ = 1;
  Task task_ = nullptr;
  void* owner_ = nullptr;
  u32 wanted_ = 0, started_ = 0;
  pid_t process_ = 0;
  bool dismissed_ = false;
  alignas(64) u64 claimed_ = 0;
  alignas(64) u64 completed_ = 0;
  Helper helpers_[MOST_THREADS - 1] = {};
};
