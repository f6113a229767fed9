/* From the stand-in libraries to the Python runtime. A program that is not Python gets an interpreter of its own,
   in its own process, so that kernels can reach its memory. The build defines PYTHON, LIBPYTHON and PACKAGE_PARENT,
   and puts declarations.h first. */
#include "clock.h"
#include "last_thread.h"

#include <signal.h>

enum { HIP_ERROR_DEINITIALIZED = 4 };

static u64 (*entry)(const char* label, const u64* arguments, const void* held);
static int starting, started, embedded, calls_running, interrupted;
static __thread int thread_known;
/* The calls of `<<<...>>>` that were answered here and that Python has yet to record, and when that is allowed.
   Both are laid out as in configurations.py. */
struct dim3 { unsigned x, y, z; };
static __thread struct { i64 count, begin_ns[2]; struct dim3 grid, block; u64 shared, stream; } held;
static struct { const volatile char* volatile allowed; i64 cost_ns[2]; } terms;
static struct {
  int (*is_initialized)(void);
  int (*ensure)(void);
  void (*release)(int);
  void* (*save_thread)(void);
  void* (*this_thread)(void);
  int (*run)(const char*, void*);
  void (*take_error)(void**, void**, void**);
  void (*restore_error)(void*, void*, void*);
} python;

static void fail(const char* problem, const char* remedy) {
  dprintf(2, "rocprof-py: error: %s\n%s\n", problem, remedy);
  _exit(1);
}

static void run(const char* code) {
  int state = python.ensure();
  int status = python.run(code, NULL);
  python.release(state);
  if (status) fail("the simulator could not be loaded", "Run the program with the Python that has rocprof-py.");
}

/* The interpreter is never finalised, since the program's own exit handlers may still call HIP. */
static void at_exit(void* unused) {
  if (embedded != getpid()) return;
  rocprof_py_simulating(1);
  __atomic_add_fetch(&calls_running, 1, __ATOMIC_SEQ_CST);
  run("import atexit, sys; atexit._run_exitfuncs(); sys.stdout and sys.stdout.flush()");
  __atomic_sub_fetch(&calls_running, 1, __ATOMIC_SEQ_CST);
  rocprof_py_simulating(-1);
  if (interrupted) raise(SIGINT);
}

/* Ctrl-C ends the program as usual, but first lets a running kernel say where its waves are. */
static void on_interrupt(int number) {
  signal(SIGINT, SIG_DFL);
  if (__atomic_load_n(&calls_running, __ATOMIC_SEQ_CST)) interrupted = 1;
  else raise(SIGINT);
}

static void start(void) {
  if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") && !dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL))
    fail(dlerror(), "C and C++ programs need Python as a shared library. On Debian and Ubuntu, install libpython3-dev.");
  python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  python.ensure = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
  python.release = dlsym(RTLD_DEFAULT, "PyGILState_Release");
  python.save_thread = dlsym(RTLD_DEFAULT, "PyEval_SaveThread");
  python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  python.run = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
  python.take_error = dlsym(RTLD_DEFAULT, "PyErr_Fetch");
  python.restore_error = dlsym(RTLD_DEFAULT, "PyErr_Restore");
  int (*has_ended)(void) = dlsym(RTLD_DEFAULT, "Py_IsFinalizing") ?: dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
  if (has_ended()) return; /* The first call is a destructor's, after a Python program. */
  if (!python.is_initialized()) {
    void (*initialize)(int) = dlsym(RTLD_DEFAULT, "Py_InitializeEx");
    setenv("PYTHONEXECUTABLE", PYTHON, 1); /* from which it finds its virtual environment */
    initialize(0);
    unsetenv("PYTHONEXECUTABLE");
    python.save_thread();
    embedded = getpid();
    watch_main_thread();
    run("import os, sys; os.environ.pop('PYTHONEXECUTABLE', 0); sys.path.append(os.fsdecode(bytes.fromhex('"
        PACKAGE_PARENT "')))");
    rocprof_py_simulating(-1);
    __cxa_atexit(at_exit, NULL, NULL);
    rocprof_py_simulating(1);
  }
  char code[200], name[16];
  snprintf(code, sizeof code, "__import__('rocprof_py.runtime.abi.entry', fromlist=['_']).connect(%llu, %llu, 3, %llu)",
           (u64)&entry, embedded ? (u64)&interrupted : 0, embedded ? (u64)&terms : 0);
  /* NumPy starts threads as it is imported, which take this name. */
  prctl(PR_GET_NAME, name), prctl(PR_SET_NAME, OUR_THREADS);
  run(code);
  prctl(PR_SET_NAME, name);
  struct sigaction current;
  if (embedded && !sigaction(SIGINT, NULL, &current) && current.sa_handler == SIG_DFL) signal(SIGINT, on_interrupt);
}

/* A Python program's last destructors run after its interpreter has ended, and with it all that they would await or free. */
static int gives_back(const char* label) {
  static const char* const words[] = {"Release", "Destroy", "_destroy", "Free", "Unload", "Unregister", "Synchronize",
                                      "hipStreamQuery", "hipSetDevice", "clWaitForEvents", "clFinish"};
  for (unsigned i = 0; i < sizeof words / sizeof *words; ++i)
    if (strstr(label, words[i])) return 1;
  return 0;
}

/* An extension's destructor may call while an exception is on its way up. */
static u64 enter_from_python(const char* label, const u64* arguments) {
  void *kind, *value, *traceback;
  int state = python.ensure();
  python.take_error(&kind, &value, &traceback);
  u64 result = entry(label, arguments, NULL);
  python.restore_error(kind, value, traceback);
  python.release(state);
  return result;
}

static u64 enter_from_c(const char* label, const u64* arguments) {
  __auto_type earlier = held;
  held.count = 0;
  return entry(label, arguments, earlier.count ? &earlier : NULL);
}

/* Answers a push, or the pop after it. Python gets all else: a call within another, a second push, a null pointer. */
static int hold(const char* label, const u64* words) {
  const volatile char* allowed = terms.allowed;
  if (!allowed || !*allowed || rocprof_py_simulating(0)) return 0;
  const char* name = strchr(label, ':') + 1;
  if (held.count == 0 && !strcmp(name, "__hipPushCallConfiguration")) {
    held.grid = *(struct dim3*)words[0], held.block = *(struct dim3*)words[1];
    held.shared = words[2], held.stream = words[3];
  } else if (held.count == 1 && !strcmp(name, "__hipPopCallConfiguration") && words[0] && words[1] && words[2] && words[3]) {
    *(struct dim3*)words[0] = held.grid, *(struct dim3*)words[1] = held.block;
    *(u64*)words[2] = held.shared, *(u64*)words[3] = held.stream;
  } else {
    return 0;
  }
  i64 now = held.begin_ns[held.count] = rocprof_py_enter();
  rocprof_py_leave(now + terms.cost_ns[held.count++]);
  return 1;
}

static const char TAKE_DECLARATIONS[] = "0:rocprof_py.runtime.abi.registration:declarations";

static u64 enter(const char* label, const u64* arguments) {
  i64 now = rocprof_py_enter();
  rocprof_py_simulating(1);
  if (!__atomic_load_n(&started, __ATOMIC_ACQUIRE)) {
    lock(&starting);
    if (!started) start();
    __atomic_store_n(&started, 1, __ATOMIC_RELEASE);
    unlock(&starting);
  }
  u64 result;
  if (!python.is_initialized()) {
    result = gives_back(label) ? 0 : HIP_ERROR_DEINITIALIZED;
  } else {
    /* Without a lasting thread state, each call would find the thread's device and last error forgotten. */
    if (!thread_known++ && !python.this_thread()) {
      python.ensure();
      python.save_thread();
    }
    thread_known = 1;
    __atomic_add_fetch(&calls_running, 1, __ATOMIC_SEQ_CST);
    if (has_declarations()) enter_from_python(TAKE_DECLARATIONS, (u64*)&taken);
    result = embedded ? enter_from_c(label, arguments) : enter_from_python(label, arguments);
    __atomic_sub_fetch(&calls_running, 1, __ATOMIC_SEQ_CST);
    if (interrupted) raise(SIGINT);
  }
  rocprof_py_simulating(-1);
  rocprof_py_leave(now);
  return result;
}

/* For Python, whose own calls do not come through here. */
void rocprof_py_take_declarations(void) {
  if (has_declarations() && !rocprof_py_simulating(0)) enter(TAKE_DECLARATIONS, (u64*)&taken);
}

static int has_interpreter(void) {
  int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  return is_initialized && is_initialized();
}

u64 rocprof_py_call(const char* label, const u64* arguments) {
  if (hold(label, arguments)) return 0;
  const int kind = declared_kind(label);
  if (kind == KINDS) return enter(label, arguments);
  const u64 handle = declare(kind, arguments);
  /* A compiled program's interpreter starts at once, so that it is there from before `main` until after the end. */
  if (kind == BINARY && !started && !starting && !has_interpreter()) rocprof_py_take_declarations();
  return handle;
}
