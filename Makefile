# Each target sets up what it needs in $(VENV). Any Python from 3.15 will do.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(abspath $(BIN))/python
# The tests start many processes, and without cached bytecode each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: reproduce app test test-extras lint docs bench

reproduce: $(VENV)/has-base
	$(BIN)/ibl-abm reproduce --out results

test: $(VENV)/has-test
	$(BIN)/pytest -n auto --dist worksteal

# The page, in the Chromium that is on the path; the notebook; Dask; and the slow tests.
test-extras: $(VENV)/has-test-extras
	$(BIN)/pytest -n auto --dist loadfile tests/extras
	$(BIN)/pytest -n auto --dist worksteal -m slow

app: $(VENV)/has-app
	$(BIN)/ibl-abm app $(SCENARIO)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/has-docs
	$(BIN)/mkdocs build --strict --quiet

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/run.py

$(BIN)/uv:
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 15) and 'Python 3.15 or later is needed. Name one: make PYTHON=python3.15')"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/has-base: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e ".[$*]"
	touch $@
