// A small OpenMP runtime for the host code that clang compiles with -fopenmp.
//
// A parallel region starts its threads and joins them. Nested regions and tasks run on the thread that meets
// them, and dynamic and guided loops deal out their chunks in turn, all of which OpenMP allows.
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Weak, so that a full OpenMP runtime on the link line wins.
#define API __attribute__((weak))
#define MAX_CAPTURES 64
#define SCHEDULE_STATIC_CHUNKED 33

typedef struct {
  void* body;
  void* captures[MAX_CAPTURES];
  int size;
  pthread_barrier_t barrier;
} Team;

typedef struct {
  Team* team;
  int number, level, requested;
  struct { int64_t next, last, step, chunk; } loop;
} Thread;

static __thread Thread self;
static int default_size;
static pthread_mutex_t critical = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

API int omp_get_thread_num(void) { return self.number; }
API int omp_get_num_threads(void) { return self.team ? self.team->size : 1; }
API int omp_in_parallel(void) { return omp_get_num_threads() > 1; }
API int omp_get_level(void) { return self.level; }
API int omp_get_num_devices(void) { return 0; }
API int omp_get_dynamic(void) { return 0; }
API void omp_set_dynamic(int enabled) {}
API void omp_set_nested(int enabled) {}
API void omp_set_num_threads(int count) { default_size = count; }
API double omp_get_wtick(void) { return 1e-9; }

API int omp_get_num_procs(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

API int omp_get_max_threads(void) {
  const char* asked = getenv("OMP_NUM_THREADS");
  return default_size > 0 ? default_size : asked && atoi(asked) > 0 ? atoi(asked) : omp_get_num_procs();
}

API double omp_get_wtime(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

API void omp_init_lock(omp_lock_t* lock) { *lock = 0; }
API void omp_destroy_lock(omp_lock_t* lock) {}
API int omp_test_lock(omp_lock_t* lock) { return !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE); }
API void omp_unset_lock(omp_lock_t* lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }
API void omp_set_lock(omp_lock_t* lock) {
  while (!omp_test_lock(lock)) sched_yield();
}

// The caller cleans up arguments, so a body that takes fewer than all of these is called correctly too.
#define EIGHT(a, i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5], a[i + 6], a[i + 7]

static void* run_member(void* member) {
  self = *(Thread*)member;
  void** c = self.team->captures;
  int number = self.number;
  void (*body)(int*, int*, ...) = self.team->body;
  body(&number, &number, EIGHT(c, 0), EIGHT(c, 8), EIGHT(c, 16), EIGHT(c, 24), EIGHT(c, 32), EIGHT(c, 40),
       EIGHT(c, 48), EIGHT(c, 56));
  return NULL;
}

static void fail(const char* reason) {
  fprintf(stderr, "rocprof-py: OpenMP: %s\n", reason);
  abort();
}

API void __kmpc_fork_call(void* place, int count, void* body, ...) {
  if (count > MAX_CAPTURES) fail("a parallel region uses more than 64 variables from outside it");
  const int wanted = self.requested > 0 ? self.requested : omp_get_max_threads();
  Team team = {body, .size = omp_in_parallel() ? 1 : wanted};
  va_list captures;
  va_start(captures, body);
  for (int i = 0; i < count; ++i) team.captures[i] = va_arg(captures, void*);
  va_end(captures);

  self.requested = 0;
  const Thread outer = self;
  Thread members[team.size];
  pthread_t threads[team.size];
  pthread_barrier_init(&team.barrier, NULL, team.size);
  for (int i = 0; i < team.size; ++i) {
    members[i] = (Thread){&team, i, outer.level + 1};
    if (i && pthread_create(&threads[i], NULL, run_member, &members[i])) fail("cannot start a thread");
  }
  run_member(&members[0]);
  for (int i = 1; i < team.size; ++i) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&team.barrier);
  self = outer;
}

// A region whose if clause is false is a team of one.
typedef struct Saved { Thread thread; struct Saved* outer; } Saved;
static __thread Saved* saved;

API void __kmpc_serialized_parallel(void* place, int id) {
  Saved* entry = malloc(sizeof *entry);
  self.requested = 0;
  *entry = (Saved){self, saved};
  saved = entry;
  self = (Thread){.level = self.level + 1};
}

API void __kmpc_end_serialized_parallel(void* place, int id) {
  Saved* entry = saved;
  self = entry->thread;
  saved = entry->outer;
  free(entry);
}

API int __kmpc_global_thread_num(void* place) { return self.number; }
API void __kmpc_push_num_threads(void* place, int id, int count) { self.requested = count; }
API void __kmpc_push_proc_bind(void* place, int id, int policy) {}
API void __kmpc_flush(void* place) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
API void __kmpc_barrier(void* place, int id) {
  if (self.team) pthread_barrier_wait(&self.team->barrier);
}

API int __kmpc_master(void* place, int id) { return self.number == 0; }
API int __kmpc_masked(void* place, int id, int chosen) { return self.number == chosen; }
API int __kmpc_single(void* place, int id) { return self.number == 0; }
API void __kmpc_end_master(void* place, int id) {}
API void __kmpc_end_masked(void* place, int id) {}
API void __kmpc_end_single(void* place, int id) {}
API void __kmpc_critical(void* place, int id, void* name) { pthread_mutex_lock(&critical); }
API void __kmpc_end_critical(void* place, int id, void* name) { pthread_mutex_unlock(&critical); }

// Answering 1 makes each thread add its own part, here under the lock.
API int __kmpc_reduce_nowait(void) { return pthread_mutex_lock(&critical), 1; }
API int __kmpc_reduce(void) { return __kmpc_reduce_nowait(); }
API void __kmpc_end_reduce_nowait(void) { pthread_mutex_unlock(&critical); }
API void __kmpc_end_reduce(void) { __kmpc_end_reduce_nowait(), __kmpc_barrier(NULL, 0); }

// Clang numbers every loop's iterations from 0 in steps of 1.
#define LOOPS(suffix, T, Signed)                                                                             \
  API void __kmpc_for_static_init_##suffix(void* place, int id, int schedule, int* is_last, T* lower,        \
                                           T* upper, Signed* stride, Signed step, Signed chunk) {            \
    const int64_t count = *upper - *lower + 1, size = omp_get_num_threads(), me = self.number;               \
    if ((schedule & 0xffff) == SCHEDULE_STATIC_CHUNKED) {                                                    \
      *lower += me * chunk, *upper = *lower + chunk - 1, *stride = chunk * size;                             \
      *is_last = (count - 1) / chunk % size == me;                                                           \
      return;                                                                                                \
    }                                                                                                        \
    const int64_t mine = count / size + (me < count % size);                                                 \
    *lower += me * (count / size) + (me < count % size ? me : count % size);                                 \
    *is_last = mine && *lower + mine - 1 == *upper;                                                          \
    *upper = *lower + mine - 1, *stride = count;                                                             \
  }                                                                                                          \
  API void __kmpc_dispatch_init_##suffix(void* place, int id, int schedule, T lower, T upper, Signed step,   \
                                         Signed chunk) {                                                     \
    self.loop.chunk = chunk > 0 ? chunk : 1, self.loop.last = upper;                                         \
    self.loop.next = lower + self.number * self.loop.chunk;                                                  \
    self.loop.step = omp_get_num_threads() * self.loop.chunk;                                                \
  }                                                                                                          \
  API int __kmpc_dispatch_next_##suffix(void* place, int id, int* is_last, T* lower, T* upper,               \
      Signed* stride) {                                                                                      \
    if (self.loop.next > self.loop.last) return 0;                                                           \
    *is_last = self.loop.next + self.loop.chunk > self.loop.last;                                            \
    *lower = self.loop.next, *upper = *is_last ? self.loop.last : *lower + self.loop.chunk - 1, *stride = 1; \
    self.loop.next += self.loop.step;                                                                        \
    return 1;                                                                                                \
  }

LOOPS(4, int32_t, int32_t)
LOOPS(4u, uint32_t, int32_t)
LOOPS(8, int64_t, int64_t)
LOOPS(8u, uint64_t, int64_t)

API void __kmpc_for_static_fini(void* place, int id) {}
API void __kmpc_dispatch_deinit(void* place, int id) {}

typedef struct Task {
  void* shared;
  int (*run)(int, struct Task*);
} Task;

API Task* __kmpc_omp_task_alloc(void* place, int id, int flags, size_t bytes, size_t shared_bytes,
    void* run) {
  bytes = (bytes + 15) & ~(size_t)15;
  Task* task = calloc(1, bytes + shared_bytes);
  *task = (Task){(char*)task + bytes, run};
  return task;
}

API int __kmpc_omp_task(void* place, int id, Task* task) { return task->run(id, task), free(task), 0; }
API int __kmpc_omp_task_with_deps(void* place, int id, Task* task) {
  return __kmpc_omp_task(place, id, task);
}
API void __kmpc_omp_task_begin_if0(void* place, int id, Task* task) {}
API void __kmpc_omp_task_complete_if0(void* place, int id, Task* task) { free(task); }
API int __kmpc_omp_taskwait(void* place, int id) { return 0; }
API void __kmpc_taskgroup(void* place, int id) {}
API void __kmpc_end_taskgroup(void* place, int id) {}
