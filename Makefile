PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/base.stamp
	$(BIN)/bornlearn demo

test: .venv/dev.stamp
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA may name a folder of the public sets that docs/performance.md lists.
bench: .venv/bench.stamp
	$(BIN)/python -m benchmarks.speed $(DATA)
	$(BIN)/python -m benchmarks.copies $(DATA:%=%/states/vqe4)
	$(BIN)/python -m benchmarks.knn_quality $(DATA:%=%/tables)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
