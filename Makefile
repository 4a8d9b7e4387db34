# `make run`, `make test` and `make lint` do their own set-up, in .venv.
#
# Empty stamp files record what is installed there: .venv/base for Tilescope itself, and
# .venv/extra-NAME for each extra of pyproject.toml. The extras cu12 and cu13 run kernels on a GPU,
# with CUDA 12 or 13. The extra ptx has only CUDA 13's compiler, for a machine with no GPU.

PYTHON ?= python3

ifeq ($(OS),Windows_NT)
BIN := .venv/Scripts
else
BIN := .venv/bin
endif

# --- Which CUDA to install

# The newest major version of CUDA that the NVIDIA driver runs, such as 12. Empty with no driver.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA[A-Z ]* Version: *([0-9]+).*/\1/p')
# A command that prints each GPU's compute capability, such as 9.0, on a line of its own.
LIST_CAPABILITIES := nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null
# Not empty if a capability is under 7.5 (GTX 10-series, V100 and older), which CUDA 13 has dropped.
HAS_OLD_GPU := $(shell $(LIST_CAPABILITIES) | grep -E '^([1-6]\.|7\.[0-4])')
# Not empty if a capability is 10.0 or over (Blackwell, such as the RTX 50-series). For those GPUs,
# CUDA 12 cannot compile atomic adds.
HAS_BLACKWELL := $(shell $(LIST_CAPABILITIES) | grep -E '^[1-9][0-9]\.')

ifeq ($(filter-out 9 10 11,$(DRIVER_CUDA)),)
  # There is no driver, or it is too old for CUDA 12.
  GPU_EXTRA :=
else ifeq ($(DRIVER_CUDA),12)
  # This driver cannot run what CUDA 13 compiles, whatever the GPU.
  GPU_EXTRA := cu12
  ifneq ($(HAS_BLACKWELL),)
    $(info On this GPU, kernels with atomic adds need CUDA 13. Update the NVIDIA driver to 580 or later, then run make again.)
  endif
else ifneq ($(HAS_BLACKWELL),)
  GPU_EXTRA := cu13
else ifneq ($(HAS_OLD_GPU),)
  GPU_EXTRA := cu12
else
  GPU_EXTRA := cu13
endif

ifneq ($(GPU_EXTRA),)
  CUDA_FOR_RUN := .venv/extra-$(GPU_EXTRA)
  CUDA_FOR_TESTS := $(CUDA_FOR_RUN)
  # The tests run one at a time, or they would disturb each other's times on the GPU.
  PYTEST_WORKERS :=
else
  CUDA_FOR_RUN :=
  PYTEST_WORKERS := -n 2 --dist worksteal
  # Without a GPU, the tests on Linux can still compile every kernel to PTX.
  ifeq ($(shell uname),Linux)
    CUDA_FOR_TESTS := .venv/extra-ptx
  else
    CUDA_FOR_TESTS :=
  endif
endif

# --- Whether to keep an existing .venv

# The packages of CUDA 12 and 13 overwrite each other. WRONG_CUDA is not empty if .venv holds the
# version that is not wanted, as it may after a change of driver.
ifeq ($(GPU_EXTRA),cu12)
  WRONG_CUDA := $(wildcard .venv/extra-cu13 .venv/extra-ptx)
else ifeq ($(GPU_EXTRA),cu13)
  WRONG_CUDA := $(wildcard .venv/extra-cu12)
else
  WRONG_CUDA :=
endif

ifneq ($(WRONG_CUDA),)
  # A phony target is always remade, however new its stamp is.
  .PHONY: .venv/base
  KEEP_VENV :=
else
  # A .venv in which an install has finished is kept, with the Python that made it.
  KEEP_VENV := $(wildcard .venv/base)
endif

# Not empty if .venv has another version of Python than $(PYTHON). A failed install can leave such
# a version behind, which `venv` replaces only if it is given --clear.
WRONG_PYTHON = $(filter-out $(shell $(PYTHON) -V 2>&1),$(shell $(BIN)/python -V 2>/dev/null))

# --- The targets

# Let Python cache bytecode: the tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint

run: .venv/base $(CUDA_FOR_RUN)
	$(BIN)/tilescope $(ARGS)

test: .venv/extra-test $(CUDA_FOR_TESTS)
	$(BIN)/python -m pytest $(PYTEST_WORKERS) $(ARGS)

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

# Creates .venv, unless it is being kept, and installs Tilescope in it.
.venv/base: pyproject.toml requirements.txt
ifeq ($(KEEP_VENV),)
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null || { \
	  echo "Tilescope needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) -c \
	    'import platform; print(platform.python_version())' 2>/dev/null || echo missing)."; \
	  echo "Name another, as in: make $(or $(MAKECMDGOALS),run) PYTHON=python3.12"; \
	  exit 1; } >&2
	$(PYTHON) -m venv $(if $(WRONG_CUDA)$(WRONG_PYTHON),--clear) .venv
endif
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

# Installs one extra. $* is its name, such as cu13.
.venv/extra-%: .venv/base
	$(BIN)/python -m pip install --disable-pip-version-check -q -e ".[$*]"
	touch $@

node_modules: package-lock.json
	npm ci
	touch $@
