PYTHON ?= python3
BIN := .venv/bin
INSTALL = test -d .venv || $(PYTHON) -m venv .venv; $(BIN)/pip install --quiet --editable

LONG_TESTS := tests/compiler/test_openmp.py tests/runtime/test_real_hip.py \
	tests/test_manual.py tests/test_wheel.py tests/api/test_cluster.py tests/api/test_notebooks.py \
	tests/compiler/test_programs.py tests/gcd/model/test_accuracy.py tests/profiler/test_mpi.py tests/report/test_page.py \
	tests/advice/test_advice.py tests/libraries/test_sweeps.py tests/libraries/test_jobs.py tests/compiler/test_users_rocm.py tests/compiler/test_fortran.py \
	tests/runtime/test_opencl.py tests/cuda/test_projects.py tests/checking/test_check.py tests/debugger/test_debugger.py

.PHONY: demo test test-long test-frameworks advice fuzz validate refit lint samples docs bench bench-engine bench-profiler bench-analysis

demo: .venv/.product  ## Profile examples/app.py
	$(BIN)/rocprof-py --stats --hip-trace examples/app.py

test: .venv/.test  ## Run the tests
	$(BIN)/pytest -n auto $(addprefix --ignore=,$(LONG_TESTS) tests/frameworks)
	$(BIN)/pytest -q tests/gcd/isa/check_compiled_kernels.py

test-long: .venv/.test  ## Run the manual, the wheel, notebooks, whole projects, MPI jobs and some measured cases
	$(BIN)/pytest -n auto $(LONG_TESTS)

test-frameworks: .venv-frameworks/.test  ## Run programs in PyTorch, CuPy, JAX and tinygrad, whose wheels are large
	.venv-frameworks/bin/pytest -n auto tests/frameworks

advice: .venv/.test  ## Score the findings on programs with planted faults. ONLY=WORD picks some by name
	$(BIN)/python -m tests.advice $(ONLY)

fuzz: .venv/.test  ## Run every fuzzer 50 times as long, on new examples. ONLY=WORD picks some by name
	$(BIN)/pytest -n auto -m 'hypothesis or fuzz' --hypothesis-profile fuzz -k '$(ONLY)'

validate: .venv/.product  ## Compare the model with hardware, and write docs/accuracy.md anew
	$(BIN)/python -m validation

refit: .venv/.product  ## Fit the model without each family of measured kernels, for `make validate`
	$(BIN)/python -m validation.refit

samples: .venv/.product  ## Write sample_traces/ anew
	$(BIN)/python sample_traces/regenerate.py
	$(BIN)/python -m tests.pytorch_samples

docs: .venv/.test  ## Write docs/opcodes.md, docs/hip-api.md, docs/cuda-names.md, docs/library-calls.md and the output in the guides anew
	$(BIN)/python -m scripts.guides
	$(BIN)/python -m scripts.opcode_page
	$(BIN)/python -m scripts.cuda_page
	$(BIN)/python -m rocprof_py.runtime.abi.generate > docs/hip-api.md
	$(BIN)/python -m scripts.library_page > docs/library-calls.md

bench: bench-engine bench-profiler bench-analysis  ## Measure every figure of docs/performance.md

bench-engine: .venv/.test  ## Time the simulator beside native C, Oclgrind and Numba's simulator
	$(BIN)/python -m benchmarks.engine

bench-analysis: .venv/.product  ## Time the reading and summarising of large traces and of many ranks
	$(BIN)/python benchmarks/analysis_speed.py
	$(BIN)/python benchmarks/analysis_speed.py --hotspots
	$(BIN)/python benchmarks/analysis_speed.py --pytorch
	$(BIN)/python benchmarks/analysis_ranks.py

bench-profiler: .venv/.product  ## Time the main job, a traced launch, compiling, the conversion, sampling and --check
	$(BIN)/python -m benchmarks.main_job
	$(BIN)/python -m benchmarks.launch
	$(BIN)/python -m benchmarks.compiling
	$(BIN)/python -m benchmarks.spool
	$(BIN)/python -m benchmarks.sampling
	$(BIN)/python -m benchmarks.checking

lint: .venv/.lint  ## Check style, types, layering and import circles
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.import_circles

.venv/.product: pyproject.toml
	$(INSTALL) .
	touch $@

.venv/.test: pyproject.toml
	$(INSTALL) '.[test]'
	touch $@

.venv/.lint: pyproject.toml
	$(INSTALL) '.[test,lint]'
	touch $@

.venv-frameworks/.test: pyproject.toml
	test -d $(@D) || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable '.[torch,cupy,jax,tinygrad]' torch==2.13.0 hypothesis ipykernel nbclient pytest pytest-xdist
	touch $@
