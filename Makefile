# Every target does its own set-up. It needs Python 3.10 or later, make, and the package registries.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export VIRTUAL_ENV := $(VENV)
# Without cached bytecode, each of the many processes that import torch takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

SOURCE_FOLDERS := base platform cache jit runtime extension kernels_src python tests benchmarks examples tools
CXX_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.c')
TOOLCHAIN = $(shell $(VENV)/bin/python tools/toolchain.py native)
TIDY = python $(TOOLCHAIN)/bin/run-clang-tidy -quiet -hide-progress -clang-tidy-binary $(TOOLCHAIN)/bin/clang-tidy
EXTENSION_TIDY = $(TOOLCHAIN)/bin/clang-tidy --quiet --config-file=tools/extension.clang-tidy -p build/native/support
PARALLEL = -n 2 --dist loadgroup
PYTEST = OMP_WAIT_POLICY=passive pytest $(PARALLEL)
CUDA_HEADERS = $(wildcard $(VENV)/lib/*/site-packages/nvidia/cuda_*/include)
NVRTC = $(wildcard $(VENV)/lib/*/site-packages/nvidia/*/lib/libnvrtc.so.*)

.PHONY: install demo test-setup test wheels test-apps test-matrix lint format mingw wheel-windows test-windows fuzz benchmark clean

$(VENV)/.ready: pyproject.toml
	test -x $(VENV)/bin/uv || { $(PYTHON) -m venv $(VENV) && $(VENV)/bin/pip install -q uv; }
	$(VENV)/bin/uv pip install -q --group dev
	touch $@

# Builds the wheel in build/native, and installs it in .venv.
install: $(VENV)/.ready
	rm -rf build/wheel
	uv build --wheel --no-build-isolation --python $(VENV) -o build/wheel \
	  -C build-dir=build/native -C cmake.define.DS_JIT_DEVELOP=ON
	uv pip install -q --compile-bytecode --reinstall-package ds-jit build/wheel/*.whl
	cp tests/support/rare_collections.pth $(VENV)/lib/python*/site-packages/

demo: install
	python examples/finetune.py

build/nvrtc%: | $(VENV)/.ready
	uv pip install -q --target $@ nvidia-cuda-nvrtc-cu$* nvidia-cuda-runtime-cu$* \
	  $(if $(filter 12,$*),nvidia-cuda-cccl-cu12 nvidia-cuda-nvcc-cu12 nvidia-curand-cu12)

# Without the older NVRTCs and the stand-ins for CUDA's libraries, many tests would be skipped.
test-setup: install build/nvrtc11 build/nvrtc12
	cmake --build build/native --target stand_in_driver stand_in_runtime

test: test-setup
	cmake --build build/native --target cpp_tests
	NVRTC_FOR_TESTS=$(NVRTC) ctest --test-dir build/native --output-on-failure -j 2
	$(PYTEST) -m "not older_release and not slow"

# The sdist, and a manylinux wheel for each Python, in dist/.
wheels: $(VENV)/.ready
	python tools/wheels.py

build/packages/speech: tests/speech/requirements.txt | $(VENV)/.ready
	rm -rf $@
	uv pip install -q --no-deps --target $@ -r $<

build/packages/projects: tests/projects/requirements.txt | $(VENV)/.ready
	rm -rf $@
	uv pip install -q --no-deps --no-build-isolation --target $@ -r $<

# dill pickles a whole module unless its path has this folder's name.
build/packages/triton_apps: tests/triton_apps/requirements.txt | $(VENV)/.ready
	rm -rf $@
	uv pip install -q --no-deps --target $@/site-packages -r $<

test-apps: test-setup build/packages/speech build/packages/projects build/packages/triton_apps
	$(PYTEST) -m "slow and not older_release"
	$(PYTEST) tests/speech tests/projects tests/triton_apps tests/pypi_packages
	EXTENSION_BUILDER=torch $(PYTEST) tests/extensions/test_host_code.py tests/extensions/test_pybind.py \
	  tests/extensions/test_torch_interface.py

test-matrix: test-setup wheels
	$(PYTEST) -m older_release
	$(PYTEST) tests/matrix

lint: install mingw
	@$(TOOLCHAIN)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	PYTHONPATH=python lint-imports
	$(TIDY) -p build/native
	ls platform/*windows.cpp | xargs -n 1 -P 2 $(TOOLCHAIN)/bin/clang-tidy --quiet -p build/zig/tidy
	$(TOOLCHAIN)/bin/clang-tidy --quiet $(filter kernels_src/%.cpp kernels_src/%.cu,$(CXX_FILES)) -- \
	  -x c++ -std=c++17 -march=x86-64-v3 -I . -I kernels_src/include -isystem tools \
	  -include cuda_builtins.h -include ds_jit/detail/entry.h
	$(EXTENSION_TIDY)/c extension/guest/src/standard/*.c
	ls build/native/support/own_*.cpp tests/extensions/sources/*.cpp | xargs -n 1 -P 2 \
	  $(EXTENSION_TIDY)/cxx $(addprefix --extra-arg=-isystem,$(CUDA_HEADERS))

format: $(VENV)/.ready
	@$(TOOLCHAIN)/bin/clang-format -i $(CXX_FILES)
	ruff check -q --fix-only
	ruff format -q

# Compiles the C++ core for Windows. A link would make zig build its libraries first, for minutes.
mingw: $(VENV)/.ready
	cmake -S . -B build/zig -G Ninja --log-level=WARNING -DDS_JIT_WINDOWS_PYTHON=3.12 \
	  -DDS_JIT_DEVELOP=ON -DPython_EXECUTABLE=$(VENV)/bin/python
	cmake --build build/zig --target base platform jit cpu_linker

wheel-windows: $(VENV)/.ready
	python tools/windows.py wheel --python 3.10 3.11 3.12 3.13 3.14

test-windows: install
	command -v wine || $(if $(filter 0,$(shell id -u)),,sudo) sh -c \
	  'apt-get update && apt-get install -y --no-install-recommends wine wine64'
	python tools/windows.py wheel
	python tools/windows.py test --short $(PARALLEL) tests/projects/test_aten.py \
	  $(addprefix tests/,core hook ops extensions install apps)

FUZZ_SECONDS ?= 300
fuzz: install
	cmake --build build/native --target fuzz_reader
	mkdir -p build/corpus
	build/native/tests/fuzz/fuzz_reader -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	  -artifact_prefix=build/ build/corpus tests/fixtures/format1

benchmark: install
	python benchmarks/run.py build/benchmarks.jsonl
	cmake --build build/native --target cache_scale
	build/native/cache_scale build/native/ds-jit-clang build/cache_scale
	python benchmarks/soak.py
	python benchmarks/rounding.py cpu --output build/rounding.png

clean:
	rm -rf build dist bundle
