# Everything happens in .venv, which the first target to need it creates. Other environments go under build/.

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile
# Only what is imported gets compiled. That must be kept, or each process that a test starts takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build demo lint pytest test bench bench-peers sweep docs parity stress sanitize installs

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --group build --group test --group lint
	$(PIP) --no-build-isolation --editable .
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

# Each process has a core, and so one thread. The tests of threads set their own number.
pytest: build
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test: build
	$(MAKE) -j2 lint pytest

bench: build
	$(BIN)/pytest benchmarks --benchmark-columns=min,median,rounds --benchmark-sort=min

sweep: build
	$(BIN)/python benchmarks/sweep.py

# Python 3.12 is the last for which both glmnet and adelie have a build. They run in a process of their own.
PEERS_PYTHON ?= python3.12
bench-peers: build
	$(PEERS_PYTHON) -m venv build/peers
	$(BIN)/python -m pip --python build/peers install --quiet --group peers
	PEERS=build/peers/bin/python $(BIN)/pytest benchmarks/test_linear.py --benchmark-columns=min,median,rounds --benchmark-sort=min

docs: build
	$(PIP) --group docs
	$(BIN)/mkdocs build --strict

# The slow checks.

parity: build
	$(BIN)/python checks/scikit_learn_suite.py

stress: build
	$(BIN)/pytest checks -s

sanitize installs: .venv/ready
	checks/$@.sh
