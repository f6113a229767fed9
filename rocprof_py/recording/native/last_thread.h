/* A program whose main thread leaves by pthread_exit ends with its last thread. Ours must not count, and so all bear
   one name, which is also the sampler's. */
#pragma once
#include "common.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

#define OUR_THREADS "rocprof-py"
/* Before glibc 2.34 these are in a library that Python brings along, and that the program may not link. */
#define LATE(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))

static int is_the_programs(const char* tid) {
  char path[300], name[32] = "";
  if (atoi(tid) <= 0 || atoi(tid) == getpid()) return 0; /* The main thread stays listed. */
  snprintf(path, sizeof path, "/proc/self/task/%s/comm", tid);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file >= 0) read(file, name, sizeof name - 1), close(file);
  return strcmp(name, OUR_THREADS "\n") != 0;
}

static int program_has_threads(void) {
  DIR* tasks = opendir("/proc/self/task");
  int found = !tasks;
  for (struct dirent* task; !found && (task = readdir(tasks));) found = is_the_programs(task->d_name);
  if (tasks) closedir(tasks);
  return found;
}

static void* exit_after_the_last(void* unused) {
  prctl(PR_SET_NAME, OUR_THREADS);
  /* One listing can miss a thread that starts as another ends. */
  for (int empty = 0; empty < 3; empty = program_has_threads() ? 0 : empty + 1) usleep(10000);
  exit(0);
}

/* It cannot wait here, since another thread may be joining this one. */
static void on_main_leaving(void* unused) {
  pthread_t watcher;
  LATE(pthread_create)(&watcher, NULL, exit_after_the_last, NULL);
}

static void watch_main_thread(void) {
  pthread_key_t key;
  if (thread_id() == getpid() && !LATE(pthread_key_create)(&key, on_main_leaving)) LATE(pthread_setspecific)(key, "");
}
