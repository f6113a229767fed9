"""PyTorch as a device: whole programs, and what their profiles hold."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import rocprof_py as rp
from tests import test_manual
from tests.command import REPOSITORY, rocprof
from tests.frameworks.torch_programs import torch_caches, torch_program

__all__ = ["rocprof", "torch_caches"]

TRAINING = REPOSITORY / "examples" / "torch_train.py"


def operators(trace):
    return trace.ranges[trace.ranges["kind"] == "operator"]


def test_a_transformer_trains_as_on_the_cpu_and_its_operators_have_shapes(rocprof):
    outcome = rocprof("--stats", "--hip-trace", TRAINING)

    assert "as on the CPU" in outcome.out
    assert "ran on the host" not in outcome.err
    assert "ran as the kernels named standin_" in outcome.err
    trace = rp.load("results.db")
    assert trace.kernels["name"].str.startswith(("standin_", "__amd_rocclr")).all()
    assert trace.kernels["operator"].notna().all()
    shapes = trace.time_by("shape")
    # The head has 64 tokens of 32 features and 64 outputs, and so has each layer's first product.
    forward = shapes[(shapes["name"] == "aten::addmm") & (shapes["shape"] == "f32[64] [64,32] [32,64]ᵀ")]
    assert forward["calls"].tolist() == [3 * 3]
    head = trace.kernels[trace.kernels["module"] == "Transformer_0/Linear_4"]
    assert sorted(head["operator"]) == ["aten::addmm"] * 3 + ["aten::mm"] * 6 + ["aten::sum"] * 3
    summary = rocprof("summary", "results.db").out
    assert "aten::native_layer_norm_backward" in summary
    assert "TUNABLEOP" not in summary


@pytest.mark.parametrize("empties", [False, True])
def test_only_an_emptied_cache_is_allocation_in_a_loop(rocprof, empties):
    Path("loop.py").write_text(
        "import torch\n"
        "kept = []\n"
        "for step in range(40):\n"
        "    kept.append(torch.ones(64, device='cuda') + 1)\n"
        f"    if {empties}: torch.cuda.empty_cache()\n"
    )

    rocprof("--hip-trace", "--host-time", "none", "loop.py")

    findings = rp.load("results.db").findings()
    remedies = findings[findings["kind"] == "allocation in a loop"]["remedy"]
    assert ["empty_cache" in remedy for remedy in remedies] == [True] * empties


def test_a_convolutional_network_trains_on_an_mi300x_with_counters(rocprof):
    Path("in.txt").write_text("pmc: SQ_WAVES\n")

    outcome = rocprof("--device", "mi300x", "-i", "in.txt", "-o", "results.csv", "--stats", TRAINING, "conv")

    assert "as on the CPU" in outcome.out
    assert "ran on the host" not in outcome.err
    kernels = rp.load("results.db").kernels
    assert kernels["operator"].notna().all()
    pooling = kernels[kernels["operator"] == "aten::max_pool2d_with_indices"]
    assert pooling["SQ_WAVES"].tolist() == [4 * 8 * 8 * 8 // 64] * 3


@pytest.mark.parametrize("model", ["transformer", "conv"])
def test_compiled_models_train_with_inductors_kernels(rocprof, model):
    outcome = rocprof("--stats", "--hip-trace", TRAINING, model, "compiled")

    assert "as on the CPU" in outcome.out
    assert "ran on the host" not in outcome.err
    trace = rp.load("results.db")
    compiled = trace.kernels[trace.kernels["name"].str.startswith("triton_")]
    assert compiled["operator"].str.startswith("triton_").all()
    # The autotuner's trials are left out, and so is the time of compiling.
    assert set(compiled.groupby("name", observed=True).size() % 3) == {0}
    assert compiled["end_ns"].max() - compiled["begin_ns"].min() < 3e9


def test_a_mode_that_asks_for_graphs_runs_without(rocprof):
    app = torch_program("""
        x = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)
        cubes = torch.compile(lambda x: (x**3).sum(), mode="reduce-overhead")
        for _ in range(3):
            cubes(x).backward()
        print(x.grad.tolist())
        """)

    assert rocprof(app).out == "[9.0, 36.0]\n"


def test_streams_memory_and_triton_kernels(rocprof):
    app = torch_program("""
        import copy, functools, io
        import triton, triton.language as tl
        from rocprof_py import hip

        @triton.jit
        def double(x, N: tl.constexpr):
            tl.store(x + tl.arange(0, N), 2 * tl.load(x + tl.arange(0, N)))

        assert torch.version.hip and torch.cuda.device_count() == 2
        assert torch.cuda.get_device_properties().multi_processor_count == 110
        pinned = torch.arange(256.0).pin_memory()
        assert pinned.is_pinned() and not torch.ones(1).is_pinned()
        side, start, stop = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(True)
        with torch.cuda.stream(side), torch.profiler.record_function("side"):
            start.record()
            x = pinned.to(triton.runtime.driver.active.get_active_torch_device(), non_blocking=True)
            double[(1,)](x, 256)
            stop.record()
        torch.cuda.current_stream().wait_stream(side)
        assert x.sum().item() == 255 * 256
        assert stop.query() and start.elapsed_time(stop) > 0
        assert (x.to("cuda:1") + 1).to("cuda:0")[3].item() == 7
        raises("same device", lambda: x + x.to("cuda:1"))
        raises("same device", lambda: x + pinned)

        tuned = triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], [])(double)
        y = x.clone()
        first, second = (triton.testing.do_bench(lambda: tuned[(1,)](y, 256)) for _ in range(2))
        assert first == second > 0
        assert triton.testing.do_bench(y.clone) > 0
        lazy = functools.cache(lambda: torch.ones(256, device="cuda"))
        assert triton.testing.do_bench(lambda: tuned[(1,)](lazy(), 256)) == first
        del y

        before = torch.cuda.memory_allocated()
        large = torch.empty(1000, 1000, device="cuda")
        assert torch.cuda.memory_allocated() - before == 4_000_256
        address = large.data_ptr()
        del large
        assert torch.empty(999, 1000, device="cuda").data_ptr() == address
        assert torch.cuda.memory_allocated() == before
        raises("out of memory", lambda: torch.empty(1 << 40, device="cuda"), torch.OutOfMemoryError)

        torch.save(x, file := io.BytesIO())
        for other in torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(x):
            assert other.is_cuda and other.data_ptr() != x.data_ptr() and other.equal(x)

        assert x.__dlpack_device__() == (10, 0)
        array = hip.from_dlpack(x)
        assert array.data_ptr() == x.data_ptr() == torch.from_dlpack(array).data_ptr()
        assert torch.from_dlpack(torch.utils.dlpack.to_dlpack(x[1:])).data_ptr() == x.data_ptr() + 4

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            x + 1
        assert torch.Generator("cuda").initial_seed() == torch.Generator().initial_seed()
        assert x.sort(descending=True).values[0].item() == 510
        raises("CUDAGraph", torch.cuda.CUDAGraph, NotImplementedError)
        raises("an index is out of range|trap", lambda: x[torch.tensor([256])].cpu(), Exception)
        os._exit(0)
        """)

    outcome = rocprof("--gcds", 2, "--stats", "--hip-trace", "--roctx-trace", app)

    assert "has no GPU time: aten::sort (1)" in outcome.err
    assert "torch.profiler records only the host" in outcome.err
    trace = rp.load("results.db")
    kernel = trace.kernels[trace.kernels["name"].str.startswith("double")].iloc[0]
    assert (kernel.stream, kernel.operator) == (1, "double")
    assert "side" in set(trace.ranges["name"])
    assert "aten::sort" in set(operators(trace)["name"]) - set(trace.kernels["operator"])
    assert set(trace.kernels["device"]) == {0, 1}


def test_the_blocks_of_the_manuals_page_run(tmp_path):
    test_manual.test_the_blocks_of_a_page_run(REPOSITORY / "docs" / "pytorch-programs.md", tmp_path)


def run_alone(body, **environment):
    command = [sys.executable, "-c", textwrap.dedent(body)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    assert done.returncode == 0, done.stderr
    return done


def test_a_process_that_has_used_pytorch_already_gets_the_device():
    done = run_alone("""
        import torch
        weight = torch.ones(4, requires_grad=True)
        weight.sum().backward()
        assert not torch.cuda.is_available()

        import rocprof_py as rp
        with rp.profile() as profile:
            (weight.cuda() * 3).sum().backward()
        print(weight.grad.tolist(), sorted(set(profile.trace.kernels["operator"])))
        """)

    assert done.stdout == "[4.0, 4.0, 4.0, 4.0] ['aten::fill_', 'aten::mul', 'aten::sum']\n"


def test_a_hidden_device_leaves_the_cpu(rocprof, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    app = torch_program("""
        weight = torch.ones(2, requires_grad=True)
        (weight * 3).sum().backward()
        print(torch.cuda.is_available(), torch.accelerator.is_available(), weight.grad.tolist())
        raises("no GPU is visible", weight.cuda, Exception)
        """)

    assert rocprof(app).out == "False False [3.0, 3.0]\n"


def test_an_extension_builds_from_cuda_source(rocprof):
    app = torch_program('''
        from torch.utils.cpp_extension import load_inline

        source = """
        #include <ATen/cuda/CUDAContext.h>
        #include <torch/library.h>

        __global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }

        TORCH_LIBRARY(mine, library) {
          library.def("square", [](at::Tensor x) {
            square<<<1, x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>());
            C10_CUDA_KERNEL_LAUNCH_CHECK();
          });
        }"""
        load_inline("mine", [], source, is_python_module=False, no_implicit_headers=True)
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.ops.mine.square(x := torch.tensor([2.0, 3.0], device="cuda"))
            print(x.tolist())
        ''')

    assert "[4.0, 9.0]" in rocprof("--stats", "--hip-trace", app).out
    assert rp.load("results.db").kernels["stream"].tolist() == [1]
