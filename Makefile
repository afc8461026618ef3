PYTHON ?= python3
BIN := .venv/bin

.PHONY: meshes demo test lint install

meshes: .venv/core
	$(BIN)/diffsurf generate -n 16 -o meshes/
	$(BIN)/diffsurf generate -n 16 -o meshes/sheet.png

demo: .venv/demo
	$(BIN)/python demo/app.py

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/all

# The pin is the release that the project is tested with.
.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable .
	touch $@

.venv/demo: .venv/core
	$(BIN)/pip install --quiet --editable ".[demo,photo]"
	touch $@

.venv/all: .venv/core package.json
	$(BIN)/pip install --quiet --editable ".[demo,dev,photo,train]"
	if command -v npm >/dev/null; then npm install --silent --no-package-lock; fi
	touch $@
