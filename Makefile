# Every target builds the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
CORES ?= 2
BENCH ?= targets
export WINDOWS ?= $(VENV)/windows

export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin

.PHONY: install demo test test-browser test-slurm test-catalog test-conda test-windows lint bench

install: $(VENV)/.installed

demo: install
	$(BIN)/rxdb demo resources/demo > /dev/null
	$(BIN)/snakemake --cores $(CORES)
	@echo 'To have rxdb and snakemake in this shell: source $(BIN)/activate'

test: $(VENV)/.dev-installed
	$(BIN)/pytest -n $(CORES)

test-browser: $(VENV)/.dev-installed
	$(BIN)/pytest -m browser

test-slurm: $(VENV)/.dev-installed
	$(BIN)/pytest -m slurm

test-catalog: $(VENV)/.dev-installed
	$(BIN)/pytest -m 'catalog and not conda'

test-conda: $(VENV)/.dev-installed
	$(BIN)/pytest -m conda

test-windows: $(VENV)/.dev-installed $(WINDOWS)/.built
	tests/windows/test $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# BENCH is a module of tests/benchmarks. docs/performance.md gives the commands.
bench: $(VENV)/.dev-installed
	PYTHONPATH=tests $(BIN)/python -m benchmarks.$(BENCH) $(ARGS)

$(VENV)/.installed: envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -qq --disable-pip-version-check -r envs/requirements.txt -e .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed envs/requirements-dev.txt
	$(BIN)/pip install -qq --disable-pip-version-check -r envs/requirements-dev.txt
	touch $@

$(WINDOWS)/.built: envs/requirements.txt envs/requirements-dev.txt tests/windows/build | $(VENV)/.installed
	tests/windows/build
	touch $@
