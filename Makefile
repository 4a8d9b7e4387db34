# `make run` and `make test` do their own set-up, in .venv.

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
CUDA := $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA[A-Z ]* Version: *([0-9]+).*/\1/p')
GPU_EXTRA := $(if $(CUDA),$(if $(filter 12,$(CUDA)),cu12,$(if $(filter 10 11,$(CUDA)),,cu13)))
EXTRAS := $(if $(GPU_EXTRA),.venv/extra-$(GPU_EXTRA))
# Without a GPU, Linux can still compile every kernel to PTX.
COMPILER := $(or $(EXTRAS),$(if $(filter Linux,$(shell uname)),.venv/extra-ptx))

.PHONY: run test lint

run: .venv/base $(EXTRAS)
	$(BIN)/tilescope $(ARGS)

test: .venv/extra-test $(COMPILER)
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/extra-lint .venv/extra-test node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npx biome ci --error-on-warnings
	npx tsc

.venv/base: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

.venv/extra-%: .venv/base
	$(BIN)/python -m pip install --disable-pip-version-check -q -e ".[$*]"
	touch $@

node_modules: package-lock.json
	npm ci
	touch $@
