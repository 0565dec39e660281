PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run demo test lint

run: .venv/.product
	$(BIN)/polypdesk serve

demo: .venv/.product
	$(BIN)/polypdesk serve --demo

test: .venv/.tools
	$(BIN)/python -m compileall -q app core db pages  # each process that a test starts needs it
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	touch $@ .venv/.product
