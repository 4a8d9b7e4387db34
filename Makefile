# `make run` and `make test` do their own set-up, in .venv.

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
CUDA := $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA[A-Z ]* Version: *([0-9]+).*/\1/p')
CAPABILITIES := nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null
# CUDA 13 cannot compile for a compute capability under 7.5: GTX 10-series, V100 and older.
OLD_GPU := $(shell $(CAPABILITIES) | grep -E '^([1-6]\.|7\.[0-4])')
# CUDA 12 cannot compile atomic adds for 10.0 and over: Blackwell, such as the RTX 50-series.
BLACKWELL := $(shell $(CAPABILITIES) | grep -E '^[1-9][0-9]\.')

ifeq ($(filter-out 9 10 11,$(CUDA)),)
GPU_EXTRA :=
else ifeq ($(CUDA),12)
# This driver cannot run what CUDA 13 compiles, whatever the GPU.
GPU_EXTRA := cu12
ifneq ($(BLACKWELL),)
$(info On this GPU, kernels with atomic adds need CUDA 13. Update the NVIDIA driver to 580 or later, then run make again.)
endif
else ifneq ($(BLACKWELL),)
GPU_EXTRA := cu13
else ifneq ($(OLD_GPU),)
GPU_EXTRA := cu12
else
GPU_EXTRA := cu13
endif
EXTRAS := $(if $(GPU_EXTRA),.venv/extra-$(GPU_EXTRA))
# The packages of CUDA 12 and 13 overwrite each other, so a change of mind starts .venv afresh.
RIVALS_cu12 := .venv/extra-cu13 .venv/extra-ptx
RIVALS_cu13 := .venv/extra-cu12
RIVAL := $(wildcard $(RIVALS_$(GPU_EXTRA)))
# A .venv in which an install has finished is kept, with the Python that made it.
KEEP_VENV := $(if $(RIVAL),,$(wildcard .venv/base))
# Without --clear, venv would keep the Python that a failed try left in .venv.
OTHER_PYTHON = $(filter-out $(shell $(PYTHON) -V 2>&1),$(shell $(BIN)/python -V 2>/dev/null))
# Without a GPU, Linux can still compile every kernel to PTX.
COMPILER := $(or $(EXTRAS),$(if $(filter Linux,$(shell uname)),.venv/extra-ptx))
# Tests on a GPU take turns, or they would disturb each other's times.
WORKERS := $(if $(GPU_EXTRA),,-n 2 --dist worksteal)

# The tests start many Python processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint $(if $(RIVAL),.venv/base)

run: .venv/base $(EXTRAS)
	$(BIN)/tilescope $(ARGS)

test: .venv/extra-test $(COMPILER)
	$(BIN)/python -m pytest $(WORKERS) $(ARGS)

# mypy and import-linter take a package's name from its folder, so they read a copy with that name.
lint: .venv/extra-lint .venv/extra-test node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .venv/lint && mkdir -p .venv/lint/tilescope
	cp -Rp __init__.py app.py launcher.py kernels viz .venv/lint/tilescope
	$(BIN)/mypy
	PYTHONPATH=.venv/lint $(BIN)/lint-imports --no-cache
	npx biome ci --error-on-warnings
	npx tsc

.venv/base: pyproject.toml requirements.txt
ifeq ($(KEEP_VENV),)
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null || { \
	  echo "Tilescope needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) -c \
	    'import platform; print(platform.python_version())' 2>/dev/null || echo missing)."; \
	  echo "Name another, as in: make $(or $(MAKECMDGOALS),run) PYTHON=python3.12"; \
	  exit 1; } >&2
	$(PYTHON) -m venv $(if $(RIVAL)$(OTHER_PYTHON),--clear) .venv
endif
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

.venv/extra-%: .venv/base
	$(BIN)/python -m pip install --disable-pip-version-check -q -e ".[$*]"
	touch $@

node_modules: package-lock.json
	npm ci
	touch $@
