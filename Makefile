PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench clean

demo: .venv/.base .venv/.kernels
	$(BIN)/regret demo

test: lint .venv/.kernels
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.base .venv/.kernels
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
	touch $@ .venv/.base

# numba's cache does not notice an edit to a kernel that is called from another file.
.venv/.kernels: $(shell grep -rlE '^@(allocating_kernel|kernel|inline)|intrinsic' --include='*.py' regret_envs agents evaluation) | $(BIN)/pip
	find regret_envs agents evaluation -name '*.nb[ci]' -delete
	touch $@
