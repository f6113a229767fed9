// Does what a sampler could disturb, one thing to a function, and prints how often each went wrong.
#include <hip/hip_runtime.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#define APART __attribute__((noinline))

static long now_us() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

APART void spin(long us) {
  for (long end = now_us() + us; now_us() < end;)
    for (volatile int i = 0; i < 2000; i = i + 1) {}
}

// None of these calls is restarted after a signal.
APART int interrupted_calls() {
  int wrong = 0, events = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY);
  static char block[1 << 21];
  sigset_t all;
  sigfillset(&all);
  for (int i = 0; i < 300; i++) {
    timespec moment = {0, 20000};
    epoll_event event;
    spin(200);
    wrong += nanosleep(&moment, nullptr) != 0;
    wrong += ppoll(nullptr, 0, &moment, nullptr) != 0;
    wrong += epoll_wait(events, &event, 1, i % 30 == 0) != 0;
    wrong += sigtimedwait(&all, nullptr, &moment) >= 0 || errno != EAGAIN;
    wrong += read(zeros, block, sizeof block) != sizeof block;
  }
  return wrong;
}

static volatile sig_atomic_t signals[NSIG];

APART int own_timers() {
  for (int number = 1; number < NSIG; number++)
    if (number != SIGSEGV) signal(number, [](int caught) { signals[caught] = signals[caught] + 1; });
  itimerval often = {{0, 10000}, {0, 10000}}, never = {};
  setitimer(ITIMER_PROF, &often, nullptr), setitimer(ITIMER_REAL, &often, nullptr);
  for (int i = 0; i < 100 && (i < 10 || !signals[SIGPROF]); i++) spin(10000);
  setitimer(ITIMER_PROF, &never, nullptr), setitimer(ITIMER_REAL, &never, nullptr);
  int wrong = setgid(getgid()) != 0;  // The C library signals every thread for this.
  for (int number = 1; number < NSIG; number++) {
    wrong += (signals[number] > 0) != (number == SIGPROF || number == SIGALRM);
    signal(number, SIG_DFL);
  }
  return wrong;
}

APART int recurse(int depth) {
  int below = depth ? recurse(depth - 1) : (spin(100000), 0);
  asm volatile("");
  return below + 1;
}

APART int children() {
  int wrong = 0, status;
  for (int i = 0; i < 6; i++) {
    if (!fork()) {
      spin(10000);
      if (i % 2) execlp("true", "true", nullptr);
      _exit(i % 2);
    }
    wrong += wait(&status) < 0 || status != 0;
  }
  return wrong;
}

// By its own CPU time, which is what samples follow, since the brief threads may leave it little of a core.
APART void worker() {
  for (timespec used = {}; used.tv_nsec < 100000000; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used)) spin(1000);
}

APART int threads() {
  std::thread lasting(worker);
  for (int round = 0; round < 5; round++) {
    std::vector<std::thread> brief;
    for (int i = 0; i < 20; i++)
      brief.emplace_back([] {
        for (long end = now_us() + 1000; now_us() < end;) try { throw std::runtime_error("caught"); } catch (...) {}
      });
    for (auto& each : brief) each.join();
  }
  lasting.join();
  return 0;
}

int main() {
  printf("first descriptor %d\n", open("/dev/null", O_RDONLY));
  void* memory;
  if (hipMalloc(&memory, 64)) return 1;
  printf("calls %d\n", interrupted_calls());
  printf("timers %d\n", own_timers());
  printf("recursion %d\n", recurse(20000) != 20001);
  printf("children %d\n", children());
  printf("threads %d\n", threads());
}
