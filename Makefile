PYTHON ?= python3
BIN := .venv/bin
INSTALL = test -d .venv || $(PYTHON) -m venv .venv; $(BIN)/pip install --quiet --editable

.PHONY: demo test lint

demo: .venv/.product  ## Profile examples/app.py
	$(BIN)/rocprof-py --stats --hip-trace examples/app.py

test: .venv/.test  ## Run the tests
	$(BIN)/pytest -n auto

lint: .venv/.lint  ## Check style, types and layering
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.product: pyproject.toml
	$(INSTALL) .
	touch $@

.venv/.test: pyproject.toml
	$(INSTALL) '.[test]'
	touch $@

.venv/.lint: pyproject.toml
	$(INSTALL) '.[test,lint]'
	touch $@
