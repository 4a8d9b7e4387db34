# `make run` and `make test` do their own set-up, in .venv.

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
CUDA := $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA[A-Z ]* Version: *([0-9]+).*/\1/p')
# CUDA 13 cannot compile for a compute capability under 7.5: GTX 10-series, V100 and older.
OLD_GPU := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
	| grep -E '^([1-6]\.|7\.[0-4])')
GPU_EXTRA := $(if $(filter-out 9 10 11,$(CUDA)),$(if $(OLD_GPU)$(filter 12,$(CUDA)),cu12,cu13))
EXTRAS := $(if $(GPU_EXTRA),.venv/extra-$(GPU_EXTRA))
# The packages of CUDA 12 and 13 overwrite each other, so a change of mind starts .venv afresh.
RIVALS_cu12 := .venv/extra-cu13 .venv/extra-ptx
RIVALS_cu13 := .venv/extra-cu12
AFRESH := $(if $(wildcard $(RIVALS_$(GPU_EXTRA))),--clear)
# Without a GPU, Linux can still compile every kernel to PTX.
COMPILER := $(or $(EXTRAS),$(if $(filter Linux,$(shell uname)),.venv/extra-ptx))
# Tests on a GPU take turns, or they would disturb each other's times.
WORKERS := $(if $(GPU_EXTRA),,-n 2 --dist worksteal)

.PHONY: run test lint $(if $(AFRESH),.venv/base)

run: .venv/base $(EXTRAS)
	$(BIN)/tilescope $(ARGS)

test: .venv/extra-test $(COMPILER)
	$(BIN)/python -m pytest $(WORKERS) $(ARGS)

# mypy and import-linter need this folder under its package's name; import-linter only
# as a namespace package.
lint: .venv/extra-lint .venv/extra-test node_modules
	mkdir -p .venv/named && ln -sfn ../.. .venv/named/tilescope
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	mkdir -p .venv/layers/tilescope && ln -sf ../../../kernels ../../../viz .venv/layers/tilescope/
	PYTHONPATH=.venv/layers $(BIN)/lint-imports --no-cache
	npx biome ci --error-on-warnings
	npx tsc

.venv/base: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(AFRESH) .venv
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

.venv/extra-%: .venv/base
	$(BIN)/python -m pip install --disable-pip-version-check -q -e ".[$*]"
	touch $@

node_modules: package-lock.json
	npm ci
	touch $@
