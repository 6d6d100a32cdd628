PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# tests/conftest.py forms the groups and puts the long ones first.
PYTEST = $(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadgroup --no-loadscope-reorder

.PHONY: demo test test-system test-installs lint bench install install-dev constraints

demo: install
	$(BIN)/bertoxic search quick

test: install-dev
	$(PYTEST)

test-system: install-dev
	$(PYTEST) -m system

test-installs: install-dev
	$(BIN)/python -m pytest -m online tests/deployment/test_installs.py

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Its searches stay in this folder, and touch neither your home nor your server.
BENCH := dist/bench-$(shell date +%m%d-%H%M)
bench: export BERTOXIC_HOME = $(abspath $(BENCH))/SemEval/quick/home
bench: export BERTOXIC_STORAGE =
bench: export MLFLOW_TRACKING_URI =
bench: export MLFLOW_REGISTRY_URI =
bench: export RAY_ADDRESS =
bench: install-dev
	$(BIN)/python -m benchmarks.quality.five_sets $(BENCH) --sets SemEval --sides quick "A word list"
	$(BIN)/bertoxic search small
	$(BIN)/bertoxic evaluate --model bertoxic-small --split test
	$(BIN)/python -m benchmarks.speed.stream bertoxic bertoxic-small
	$(BIN)/python -m benchmarks.speed.latency bertoxic bertoxic-small
	$(BIN)/python -m benchmarks.speed.driver
	$(BIN)/python -m benchmarks.speed.driver --trials 400 --workers 24 --seconds 5

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

constraints: install-dev
	{ head -n 1 constraints.txt; $(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//'; } > constraints.new
	mv constraints.new constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
