/* What the runtime's C parts share. */
#pragma once
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef long long i64;
typedef unsigned long long u64;

/* What atexit and pthread_atfork call. Those two are in the C library's static part, which is not linked. */
int __cxa_atexit(void (*handler)(void*), void* argument, void* library);
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void* library);

/* Not a mutex: the clock replaces some of the calls on those, and a forked child has to be able to clear it. */
static inline void lock(int* flag) {
  while (__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE)) sched_yield();
}

static inline void unlock(int* flag) { __atomic_store_n(flag, 0, __ATOMIC_RELEASE); }

static inline i64 later(i64 a, i64 b) { return a > b ? a : b; }

/* The C library has had gettid only since 2.30. */
static inline int thread_id(void) { return syscall(SYS_gettid); }
