"""JAX with AMD's plug-in, against NumPy and against JAX on the CPU."""

from pathlib import Path

import pytest

import rocprof_py as rp
from tests.command import REPOSITORY, column, rocprof
from tests.frameworks.programs import own_caches, program
from tests.tools import need_package

__all__ = ["own_caches", "rocprof"]

EXPRESSIONS = [
    "(a + 1j * a.T) @ b",
    "jax.nn.relu(a @ b + b[0])",
    "jax.nn.silu(a @ b)",
    "jax.grad(lambda a: jax.nn.gelu(a @ b + b[0]).sum())(a)",
    "jnp.fft.rfft2(a)",
    "jnp.linalg.solve(a, b)",
    "jnp.linalg.inv(jnp.stack([a, a.T]))",
    "jnp.linalg.cholesky(a @ a.T + jnp.eye(40))",
    "jax.random.normal(jax.random.key(0), (9,))",
]


@pytest.fixture(autouse=True)
def jax():
    need_package("jax_rocm7_plugin")


def test_training_matches_numpy_with_counters_and_the_trials_are_set_apart(rocprof):
    Path("counters.txt").write_text("pmc: SQ_WAVES SQ_INSTS_MFMA")

    run = rocprof(
        "-i", "counters.txt", "--timestamp", "on", "-o", "train.csv", REPOSITORY / "examples/jax_train.py"
    )
    summary = " ".join(rocprof("summary", "train.csv").out.split())
    rocprof("convert", "train.csv", "-o", "copy.csv")
    kernels = rp.load("train.csv").kernels

    assert run.out == "10 steps on rocm:0 give NumPy's weights\n"
    assert "Deinitialized" not in run.err
    names = column("KernelName", "train.csv")
    trials = sum(name.startswith("xla_trial_") for name in names)
    assert trials and len(kernels) == len(names) - trials
    assert len(column("KernelName", "copy.csv")) == len(names)
    for text in (run.err, summary):
        assert f"{trials} trial runs of XLA's autotuner" in text and "Redzone" not in text
    # What is left is the ten steps, each with its five products.
    assert (kernels.groupby("name", observed=True).size() % 10 == 0).all()
    assert (kernels["SQ_INSTS_MFMA"] > 0).sum() == 5 * 10


def test_its_libraries_match_the_cpu_and_a_convolution_fails_by_name(rocprof):
    source = f"""
        import jax, jax.numpy as jnp
        jax.config.update("jax_enable_x64", True)
        rng = np.random.default_rng(0)
        arrays = rng.normal(size=(40, 40)), rng.normal(size=(40, 8))
        for text in {EXPRESSIONS}:
            function = jax.jit(eval("lambda a, b: " + text))
            found, expected = function(*arrays), function(*jax.device_put(arrays, jax.devices("cpu")[0]))
            np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=text)
            print(text)
        jnp.convolve(jnp.ones(9, "f"), jnp.ones(3, "f"))
    """

    run = rocprof(program(source), status=1)

    assert run.out.splitlines() == EXPRESSIONS
    assert "rocprof-py has no MIOpen" in run.err


def test_a_wait_takes_the_kernels_time_and_compiling_takes_none(rocprof):
    source = """
        import os, time, jax, jax.numpy as jnp
        x = jnp.ones(1 << 22)
        lowered = jax.jit(lambda x: jax.lax.fori_loop(0, 30, lambda step, y: jnp.sin(y) + x, x)).lower(x)
        began, real = time.perf_counter(), os.times().elapsed
        function = lowered.compile()
        compiled = time.perf_counter()
        function(x).block_until_ready()
        print(time.perf_counter() - compiled, (time.perf_counter() - began) / (os.times().elapsed - real))
    """

    seconds, share_of_real_time = map(float, rocprof("--stats", program(source)).out.split())

    assert seconds > 30 * 3 * 4 * (1 << 22) / 1.64e12  # its bytes, at the memory's peak rate
    assert share_of_real_time < 0.5


def test_threads_compile_and_run_at_once(rocprof):
    source = """
        import faulthandler, jax
        from concurrent.futures import ThreadPoolExecutor
        faulthandler.dump_traceback_later(240, exit=True)
        def work(factor):
            return int(jax.jit(lambda x: (x * factor).sum())(jax.numpy.ones(5000) + np.ones(5000, "f")))
        print(*ThreadPoolExecutor(4).map(work, range(2, 6)))
    """

    assert rocprof(program(source)).out == "20000 30000 40000 50000\n"


def test_a_script_for_the_cpu_never_starts_the_gpu(rocprof, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")

    run = rocprof("--hip-trace", program("import jax; x = jax.numpy.arange(4); print(x.sum(), x.device)"))

    assert run.out == "6 cpu:0\n"
    assert "no kernels were seen" in run.err and "rror" not in run.err
