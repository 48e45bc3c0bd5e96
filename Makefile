PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-kernels test-arm test-gpu lint bench sweep

demo: $(VENV)/.base
	$(BIN)/nearkin demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

# The kernels check no bounds when they run for users.
test-kernels: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m bounds

# Arm's tiles, under emulation. It needs micromamba and qemu-user.
test-arm: | $(BIN)/python
	PYTHON=$(BIN)/python tests/on_arm.sh tests/kernels/test_tiles.py tests/search/test_contract.py

test-gpu: $(VENV)/.test $(VENV)/.gpu
	$(BIN)/python -m pytest -q tests/search/gpu

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.speed

sweep: $(VENV)/.bench
	$(BIN)/python -m benchmarks.sweep

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
