# Everything happens in .venv, which the first target to need it creates.

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin

.PHONY: build demo lint test bench

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group build --group test
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@

# An editable install recompiles what has changed when it is imported.
build: .venv/ready
	$(BIN)/python -c "import fastreg"

demo: build
	$(BIN)/python examples/demo.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cython-lint $$(find src -name '*.pyx' -o -name '*.pxi')

test: build lint
	$(BIN)/pytest

bench: build
	$(BIN)/pytest benchmarks --benchmark-columns=min,median,rounds --benchmark-sort=min
