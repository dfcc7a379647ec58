PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo serve test test-all test-previous-sklearn lint bench docs lock

demo: .venv/.runtime
	$(BIN)/python docs/examples/demo.py

serve: .venv/.runtime
	$(BIN)/foldwise serve

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: .venv/.dev
	$(PYTEST) -m "not full"

test-all: test
	$(PYTEST) -m full

# The core's tests again, on the oldest scikit-learn that pyproject.toml allows.
test-previous-sklearn: .venv/.dev
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/previous scikit-learn==1.8.0
	PYTHONPATH=.venv/previous $(PYTEST) -m "not full" tests/core

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed

docs: .venv/.dev
	$(BIN)/python -m docs.write_reference
	$(BIN)/python -m tests.support.openapi

# Needs uv. The result holds versions only, so it works with any package index.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -q -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev,boosting,catboost,imbalanced,tracing]"
	touch $@ .venv/.runtime
