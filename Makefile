PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test quick checks pytest lint docs bench clean

demo: .venv/.base
	$(BIN)/regret demo

# The checks run beside the tests, since each alone would leave a core idle.
test: .venv/.dev
	$(MAKE) --jobs=2 --output-sync=target pytest checks

checks: lint docs

# Many tests start a process, and where PYTHONDONTWRITEBYTECODE is set, each would parse the packages again.
pytest: .venv/.dev
	$(BIN)/python -m compileall -q regret_envs agents evaluation
	$(BIN)/pytest -q -n 2 --dist loadfile

# About a minute, once the kernels are compiled.
quick: .venv/.dev
	$(BIN)/python -m compileall -q regret_envs agents evaluation
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_private.py

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

bench: .venv/.base
	-$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	$(BIN)/pip install --quiet --no-deps 'tianshou>=2.1,<3'
	touch $@ .venv/.base .venv/.docs

.venv/.docs: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[docs]'
	touch $@ .venv/.base
