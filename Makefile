PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# In the files' own order, the slow browser tests come first, and both workers end together.
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-all lint bench

run: .venv/installed
	$(BIN)/coverlens serve

test: .venv/installed-dev
	$(PYTEST) -m "not thorough"

test-all: test
	$(PYTEST) -m thorough

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv/installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt
	$(BIN)/python -m compileall -q coverlens dashboard engine
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[$*]'
	touch $@
