"""Libraries that a program opens as it runs. Their constructors run with the loader's lock in hand."""

import subprocess
from pathlib import Path

import pytest

from rocprof_py.runtime.abi import registration
from rocprof_py.runtime.abi.root import rocm_path
from rocprof_py.runtime.host import calls, choice
from tests.command import column, script

LIBRARY = """
    #include <hip/hip_runtime.h>
    __device__ int count;
    __global__ void counts() { ++count; }
    extern "C" int run() {
      int found;
      counts<<<1, 1>>>(), (void)hipMemcpyFromSymbol(&found, count, sizeof found);
      return found;
    }
"""
# A program that hangs is ended by its alarm.
OPENER = """
    #include <dlfcn.h>
    #include <hip/hip_runtime.h>
    #include <unistd.h>
    int main() {
      alarm(60), (void)hipInit(0);
      for (int i = 0; i < 3; i++) {
        void* library = dlopen("./library.so", RTLD_NOW);
        if (i >= %d) ((void (*)())dlsym(library, "run"))();
        dlclose(library);
      }
    }
"""


def build(source, *flags, output="library.so"):
    Path("library.hip").write_text(source)
    compiler = rocm_path() / "bin" / "hipcc"
    subprocess.run([compiler, "-shared", "-fPIC", *flags, "library.hip", "-o", output], check=True)


def test_a_library_that_was_closed_leaves_its_place_to_the_next(rocprof):
    build("""
        #include <hip/hip_runtime.h>
        __device__ int plain;
        __managed__ int managed = 4;
        __global__ void add() { managed += ++plain; }
        extern "C" void run() {
          void* place;
          add<<<1, 1>>>(), (void)hipDeviceSynchronize(), (void)hipGetSymbolAddress(&place, plain);
          printf("%d %p\\n", managed, place);
        }
    """)
    Path("main.hip").write_text(OPENER % 0)

    lines = rocprof("main.hip").out.splitlines()

    assert lines == [lines[0]] * 3
    assert lines[0].startswith("5 ")


def test_a_library_may_be_closed_without_having_been_used(rocprof):
    build(LIBRARY)
    Path("main.hip").write_text(OPENER % 2)

    rocprof("main.hip")

    assert column("KernelName") == ["counts() [clone .kd]"]


def test_timers_and_timed_waits_do_not_need_the_loader(rocprof):
    build(
        LIBRARY
        + """
        #include <pthread.h>
        #include <semaphore.h>
        #include <sys/time.h>
        static void* wait_in_every_way(void*) {
          pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
          pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
          timespec past = {1, 0};
          timeval now;
          sem_t semaphore;
          sem_init(&semaphore, 0, 0), gettimeofday(&now, nullptr);
          pthread_mutex_timedlock(&mutex, &past), pthread_cond_timedwait(&condition, &mutex, &past);
          sem_timedwait(&semaphore, &past), clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &past, nullptr);
          return nullptr;
        }
        __attribute__((constructor)) static void await_a_thread() {
          pthread_t thread;
          pthread_create(&thread, nullptr, wait_in_every_way, nullptr), pthread_join(thread, nullptr);
        }
        """
    )
    Path("main.hip").write_text(OPENER % 0)

    rocprof("main.hip")

    assert len(column("KernelName")) == 3


@pytest.mark.parametrize("before", ["", "launch()"])
def test_a_library_opens_while_python_waits_for_the_loader(rocprof, before):
    build(
        LIBRARY
        + """
        #include <unistd.h>
        __attribute__((constructor(101))) static void linger() { write(99, "", 1), usleep(300000); }
        """
    )
    app = script(f"""
        import ctypes, signal, threading
        signal.alarm(60)
        {before}
        begun, writer = os.pipe()
        os.dup2(writer, 99)
        opener = threading.Thread(target=ctypes.CDLL(None).dlopen, args=(b"./library.so", os.RTLD_NOW))
        opener.start()
        os.read(begun, 1)
        print(ctypes.CDLL("./library.so").run())  # CDLL keeps Python's lock while it waits for the loader's
    """)

    assert rocprof(app).out == "1\n"


def test_a_library_chooses_the_device_before_python_first_asks(rocprof):
    build(LIBRARY, "--offload-arch=gfx942")
    app = script("""
        import ctypes
        library = ctypes.CDLL("./library.so")
        launch()
        print(library.run())
    """)

    outcome = rocprof(app)

    assert outcome.out == "1\n"
    assert "built for gfx942, so the device is mi300x" in outcome.err


def test_a_destructor_may_make_the_first_call_after_python_has_ended(rocprof):
    build(LIBRARY + """static struct Last { ~Last() { printf("%d\\n", hipFree(nullptr)); } } last;""")

    assert rocprof(script("import ctypes; ctypes.CDLL('./library.so')")).out == "0\n"


def test_two_threads_share_a_library_that_has_replaced_another(rocprof):
    """Giving back the first one's variable waits for the device, and lets the other thread in."""
    build(LIBRARY + "__managed__ int one; __global__ void uses() { ++one; }", output="first.so")
    build(LIBRARY)
    Path("main.hip").write_text("""
        #include <dlfcn.h>
        #include <hip/hip_runtime.h>
        #include <pthread.h>
        #include <unistd.h>
        __global__ void slow(int seed) { for (volatile int n = seed; n < 2000; n = n + 1) {} }
        static int (*run)();
        int main() {
          void* first = dlopen("./first.so", RTLD_NOW);
          ((int (*)())dlsym(first, "run"))();
          slow<<<64, 256>>>(0), dlclose(first);
          run = (int (*)())dlsym(dlopen("./library.so", RTLD_NOW), "run");
          pthread_t other;
          auto soon = [](void*) -> void* { return usleep(2000), run(), nullptr; };
          pthread_create(&other, nullptr, soon, nullptr);
          run(), pthread_join(other, nullptr), printf("%d\\n", run());
        }
    """)

    assert rocprof("main.hip").out == "3\n"


def test_a_library_that_vanishes_as_it_is_taken_in_offers_no_device(monkeypatch):
    monkeypatch.setattr(choice, "offered", [])
    monkeypatch.setattr(calls.current().process, "is_settled", False)
    monkeypatch.delenv("ROCPROF_PY_DEVICE", raising=False)

    registration._take_in([registration._FatBinary(bundle_address=4096)])

    assert choice.offered == []
