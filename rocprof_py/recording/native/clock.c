/* The simulated clock, and the C library's timers on top of it.

   A thread's time is host time plus its own offset. Host time is real time less the stretches in which any
   thread was inside the simulator; the offset is the sum of the modelled costs and waits of its calls.

   Where this library is preloaded, the wall clocks follow it from the program's first call of the runtime. */
#include "clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/time.h>

#include "exit_handlers.h"

static const i64 SECOND = 1000000000;
static const i64 TIMER_COST = 25; /* so that a loop that watches the clock ends even without host time */

static int guard, ready, inside, drop_host_time;
static i64 paused_total, paused_since;
static i64 furthest_offset; /* of any thread */
static i64 main_offset;     /* of the main thread, where new threads start */
static i64 common_offset;   /* that every thread has reached */
static i64 calendar_lead;   /* of the calendar clock over the monotonic one */
static i64 timer_lead;      /* of timers over the simulated clock, so that they do not jump when it starts */
static unsigned changes;    /* of whether host time runs, and odd during one */
static void (*observer)(int is_leaving, i64 time, i64 offset);
static __thread struct { i64 offset, slept; int depth, known, is_main, in_guard, apart, simulating; } self;

#define REPLACED(each) \
  each(clock_gettime) each(gettimeofday) each(pthread_cond_timedwait) each(pthread_cond_clockwait) \
  each(pthread_mutex_timedlock) each(pthread_mutex_clocklock) each(sem_timedwait) each(sem_clockwait) \
  each(clock_nanosleep) each(syscall)
#define DECLARE(name) static __typeof__(&name) real_##name;
REPLACED(DECLARE)

/* The C library's own version of a function that this file replaces. */
#define FIND(name) \
  if (!real_##name) real_##name = dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2") ?: dlsym(RTLD_NEXT, #name);
#define REAL(name) ({ \
  FIND(name) \
  if (!real_##name) real_##name = dlsym(RTLD_DEFAULT, #name); \
  real_##name; })

/* Looking takes the loader's lock, which a thread in dlopen may hold until the caller gives up a lock of its own. */
__attribute__((constructor)) static void find_all(void) {
  REPLACED(FIND)
  dlerror();
}

static i64 to_ns(const struct timespec* time) { return time->tv_sec * SECOND + time->tv_nsec; }
static struct timespec from_ns(i64 time) { return (struct timespec){time / SECOND, time % SECOND}; }
static int is_wall_clock(int clock) {
  return clock >= 0 && clock <= CLOCK_BOOTTIME && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}
static i64 lead(int clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? calendar_lead : 0; }

static i64 real_ns(int clock) {
  struct timespec time;
  REAL(clock_gettime)(clock, &time);
  return to_ns(&time);
}

static i64 host_ns(void) {
  if (drop_host_time) return SECOND;
  return (inside ? paused_since : real_ns(CLOCK_MONOTONIC)) - paused_total;
}

static void after_fork(void) {
  guard = changes = 0;
  inside = self.depth > 0;
  self.is_main = 1;
}

static void read_settings(void) {
  const char* host_time = getenv("ROCPROF_PY_HOST_TIME");
  drop_host_time = host_time && !strcmp(host_time, "none");
}

static void start(void) {
  read_settings();
  calendar_lead = real_ns(CLOCK_REALTIME) - real_ns(CLOCK_MONOTONIC);
  timer_lead = drop_host_time ? real_ns(CLOCK_MONOTONIC) - host_ns() : 0;
  __register_atfork(NULL, NULL, after_fork, NULL);
  ready = 1;
}

static void acquire(void) {
  self.in_guard = 1;
  lock(&guard);
  if (!ready) start();
  if (!self.known) {
    self.known = 1;
    self.is_main = thread_id() == getpid();
    self.offset = main_offset;
  }
  self.offset = later(self.offset, common_offset);
}

static void release(void) {
  furthest_offset = later(furthest_offset, self.offset);
  if (self.is_main) main_offset = self.offset;
  unlock(&guard);
  self.in_guard = 0;
}

static void count_change(void) {
  __atomic_store_n(&changes, changes + 1, __ATOMIC_RELEASE);
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

static void stop_host_time(void) {
  count_change();
  if (!inside++) paused_since = real_ns(CLOCK_MONOTONIC);
  count_change();
}

static void let_host_time_run(void) {
  count_change();
  if (!--inside) paused_total += real_ns(CLOCK_MONOTONIC) - paused_since;
  count_change();
}

static void tell_observer(int is_leaving) {
  __auto_type current = __atomic_load_n(&observer, __ATOMIC_RELAXED);
  if (current && self.depth == 1 && !self.apart) current(is_leaving, host_ns() + self.offset, self.offset);
}

i64 rocprof_py_enter(void) {
  acquire();
  if (!self.depth++) {
    /* Workers do not wait for the main thread's calls, but they cannot lag a whole call behind it. */
    if (self.is_main) common_offset = self.offset;
    stop_host_time();
  }
  i64 now = host_ns() + self.offset;
  release();
  tell_observer(0);
  return now;
}

void rocprof_py_leave(i64 time) {
  acquire();
  self.offset = later(self.offset, time - host_ns());
  if (observer) { /* while host time still stands, so that it costs the program none */
    release();
    tell_observer(1);
    acquire();
  }
  if (!--self.depth) let_host_time_run();
  release();
}

i64 rocprof_py_idle(int idle) {
  acquire();
  idle ? let_host_time_run() : stop_host_time();
  i64 now = host_ns() + self.offset;
  release();
  return now;
}

i64 rocprof_py_peek(void) {
  acquire();
  i64 now = host_ns() + main_offset;
  release();
  return now;
}

void rocprof_py_observe(void (*new_observer)(int, i64, i64)) {
  if (!ready) read_settings();
  observer = new_observer;
}

i64 rocprof_py_glance(i64 offset) {
  unsigned before = __atomic_load_n(&changes, __ATOMIC_ACQUIRE);
  i64 now = host_ns() + later(offset < 0 ? main_offset : offset, common_offset);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return before % 2 || before != __atomic_load_n(&changes, __ATOMIC_RELAXED) ? 0 : now;
}

void rocprof_py_stand_apart(void) { self.apart = 1; }

int rocprof_py_simulating(int change) { return self.simulating += change; }

/* A reading of the monotonic clock. One on the main thread joins all threads, as it ends a timed stretch. */
static i64 timer_ns(void) {
  acquire();
  if (self.is_main) common_offset = self.offset = later(self.offset, furthest_offset);
  if (drop_host_time) self.slept += TIMER_COST;
  i64 now = host_ns() + self.offset + self.slept + timer_lead;
  release();
  return now;
}

/* The simulator itself, and a signal handler that interrupts the clock, read real time. */
static int simulated(void) { return ready && !self.depth && !self.apart && !self.in_guard; }

int clock_gettime(int clock, struct timespec* time) {
  if (!simulated() || !is_wall_clock(clock)) return REAL(clock_gettime)(clock, time);
  *time = from_ns(timer_ns() + lead(clock));
  return 0;
}

int gettimeofday(struct timeval* time, void* zone) {
  int status = REAL(gettimeofday)(time, zone);
  if (simulated() && time) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  }
  return status;
}

int timespec_get(struct timespec* time, int base) { return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, time); }

time_t time(time_t* seconds) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (seconds) *seconds = now.tv_sec;
  return now.tv_sec;
}

/* Timeouts stay real. A deadline that the program computed from the simulated clock moves to the real one.
   Without host time, the thread's timers then skip to it, or a loop that waits for it would never end. */
struct deadline { const struct timespec* real; struct timespec storage; i64 simulated; };

static void translate(struct deadline* deadline, const struct timespec* given) {
  deadline->real = given;
  deadline->simulated = 0;
  if (!simulated() || !given || given->tv_sec > (1LL << 32)) return;
  i64 now = timer_ns();
  /* A condition variable does not tell its clock, but calendar times and uptimes lie decades apart. */
  int clock = to_ns(given) > calendar_lead / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  deadline->simulated = to_ns(given) - lead(clock);
  deadline->storage = from_ns(later(0, real_ns(clock) + deadline->simulated - now));
  deadline->real = &deadline->storage;
}

static void reach(const struct deadline* deadline) {
  if (deadline->simulated && drop_host_time) self.slept += later(0, deadline->simulated - timer_ns());
}

#define WITH_DEADLINE(call, expired) \
  struct deadline deadline; \
  translate(&deadline, time); \
  time = deadline.real; \
  long result = call; \
  if (expired) reach(&deadline); \
  return result;
#define FAILED_BY_TIMEOUT (result < 0 && errno == ETIMEDOUT)

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const struct timespec* time) {
  WITH_DEADLINE(REAL(pthread_cond_timedwait)(condition, mutex, time), result == ETIMEDOUT)
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, int clock, const struct timespec* time) {
  WITH_DEADLINE(REAL(pthread_cond_clockwait)(condition, mutex, clock, time), result == ETIMEDOUT)
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const struct timespec* time) {
  WITH_DEADLINE(REAL(pthread_mutex_timedlock)(mutex, time), result == ETIMEDOUT)
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, int clock, const struct timespec* time) {
  WITH_DEADLINE(REAL(pthread_mutex_clocklock)(mutex, clock, time), result == ETIMEDOUT)
}

int sem_timedwait(sem_t* semaphore, const struct timespec* time) {
  WITH_DEADLINE(REAL(sem_timedwait)(semaphore, time), FAILED_BY_TIMEOUT)
}

int sem_clockwait(sem_t* semaphore, int clock, const struct timespec* time) {
  WITH_DEADLINE(REAL(sem_clockwait)(semaphore, clock, time), FAILED_BY_TIMEOUT)
}

int clock_nanosleep(int clock, int flags, const struct timespec* time, struct timespec* left) {
  if (!(flags & TIMER_ABSTIME) || !is_wall_clock(clock)) return REAL(clock_nanosleep)(clock, flags, time, left);
  WITH_DEADLINE(REAL(clock_nanosleep)(clock, flags, time, left), result == 0)
}

/* C++ futures and atomics wait on futexes directly. */
long syscall(long number, ...) {
  long word[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) word[i] = va_arg(arguments, long);
  va_end(arguments);
  if (number != SYS_futex || (word[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
    return REAL(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
  const struct timespec* time = (const struct timespec*)word[3];
  WITH_DEADLINE(REAL(syscall)(number, word[0], word[1], word[2], time, word[4], word[5]), FAILED_BY_TIMEOUT)
}
