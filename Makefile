PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-long test-kernels test-arm test-gpu lint bench sweep manifest wheel

demo: $(VENV)/.base
	$(BIN)/nearkin demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not long"

# The tests of other instruction sets, of clusters, of the manual, and on real tables.
test-long: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m long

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

# The list of the kernels that an install compiles. Record it again after changing a kernel's arguments.
manifest: $(VENV)/.base
	$(BIN)/python -m nearkin.compiling.workloads > .common.json
	mv .common.json src/nearkin/compiling/common.json

# A wheel with the common kernels for every level of instruction sets of this kind of machine.
wheel: | $(BIN)/python
	NEARKIN_LEVELS=all $(BIN)/python -m pip wheel -q --no-deps --wheel-dir dist .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
