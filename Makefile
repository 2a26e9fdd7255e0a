PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint

demo: $(VENV)/.installed
	$(BIN)/whichroad demo --out out/demo

test: lint
	bash tests/install-programs.sh
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: $(VENV)/.installed-test
	bash tests/install-programs.sh slow
	$(BIN)/pytest -m slow

# The second mypy finds what Windows lacks.
lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows
	$(BIN)/lint-imports
	$(BIN)/deptry libdescriptor services
	bash tests/npm.sh run lint

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-test: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@ $(VENV)/.installed
