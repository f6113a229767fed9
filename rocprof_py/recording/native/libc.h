/* The parts of 64-bit Linux's C library that the runtime's C code calls. */
#pragma once

typedef long long i64;
typedef unsigned long long u64;
typedef __SIZE_TYPE__ size_t;

struct timespec { long tv_sec, tv_nsec; };
struct timeval { long tv_sec, tv_usec; };

#define NULL ((void*)0)
#define RTLD_DEFAULT ((void*)0)
#define RTLD_NEXT ((void*)-1)
enum { RTLD_NOW = 2, RTLD_GLOBAL = 0x100 };
enum { ETIMEDOUT = 110 };
#if defined(__x86_64__)
enum { SYS_gettid = 186, SYS_futex = 202 };
#else
enum { SYS_gettid = 178, SYS_futex = 98 };
#endif

void* dlopen(const char*, int);
void* dlsym(void*, const char*);
void* dlvsym(void*, const char*, const char*);
char* dlerror(void);
char* getenv(const char*);
int strcmp(const char*, const char*);
char* strstr(const char*, const char*);
int sscanf(const char*, const char*, ...);
int open(const char*, int, ...);
int close(int);
long read(int, void*, size_t);
long write(int, const void*, size_t);
long time(long*);
size_t strlen(const char*);
int dprintf(int, const char*, ...);
int snprintf(char*, size_t, const char*, ...);
int getpid(void);
int sched_yield(void);
long syscall(long, ...);
void* malloc(size_t);
void* calloc(size_t, size_t);
void* realloc(void*, size_t);
void free(void*);
void _exit(int) __attribute__((noreturn));
int* __errno_location(void);
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void*);
int __cxa_atexit(void (*)(void*), void*, void*);

static inline void lock(int* flag) {
  while (__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE)) sched_yield();
}

static inline void unlock(int* flag) { __atomic_store_n(flag, 0, __ATOMIC_RELEASE); }

static inline i64 later(i64 a, i64 b) { return a > b ? a : b; }
