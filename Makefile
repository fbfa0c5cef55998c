# Every target sets itself up. All that it needs is Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

# `make up ENGINE=plain` does not wait for a compiler.
ENGINE ?= compiled
BUILD ?= build
# The stamp is named for all that the compiled copy is made from, so a change, a new file or a deleted one outdates it.
SOURCE_SUM := $(firstword $(shell find services schemas/fairlog_schemas hatch_build.py \
	-type f ! -name '*.pyc' -exec cksum {} + 2>/dev/null | LC_ALL=C sort | cksum))
COMPILED := $(BUILD)/compiled/.source-$(SOURCE_SUM)

# Live tests mostly wait, so several processes run them, each with servers of its own. JOBS=0 runs them in one.
JOBS ?= 2
# The folders whose tests are cheap, and the costly tests in them.
QUICK := audit cli configuration demo docs engine explain formats kubernetes log readmodel scheduler schemas
NOT_QUICK := -m 'not live' --ignore-glob='*_properties.py' -k 'not what_the_page_shows'

.PHONY: help demo up down quick test check format bench compiled chaos schemas lock setup

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

demo: $(VENV)/.runtime ## Schedule a small example cluster, with no server
	@$(BIN)/fairlog demo $(ARGS)

up: $(VENV)/.runtime ## Start Kafka, Redis and the services; ARGS=--detach returns when they are ready
	@echo "To have the fairlog command in another shell, run: . $(BIN)/activate" >&2
	@[ "$(ENGINE)" = plain ] || $(MAKE) --silent compiled || echo "The engine was not compiled, so it runs as plain Python." >&2
	@if [ "$(ENGINE)" != plain ] && [ -e $(COMPILED) ]; then export PYTHONPATH="$(abspath $(BUILD))/compiled"; fi; \
		$(BIN)/fairlog --version >&2 && exec $(BIN)/fairlog up $(ARGS)

down: $(VENV)/.runtime ## Stop what `make up` started
	@$(BIN)/fairlog down

quick: setup ## Run the tests that take two minutes, and need no server
	$(BIN)/python -m pytest $(NOT_QUICK) $(addprefix tests/,$(QUICK)) $(ARGS)

test: setup ## Run every test; ARGS='-m "not live"' leaves out those that need a server
	$(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadgroup $(ARGS)

check: setup ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup ## Mend what `make check` can mend
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: setup ## Run the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

compiled: $(COMPILED) ## Build a wheel whose engine is compiled with mypyc; PYTHONPATH=build/compiled runs it in place

chaos: setup ## Harm brokers, Redis and services at random, and check that nothing is lost
	$(BIN)/python -m tests.chaos $(ARGS)

schemas: setup ## Write the JSON Schema and AsyncAPI files again
	$(BIN)/python schemas/generate.py

# It must work while the lock files are out of date, so it does not depend on `setup`.
lock: | $(BIN)/python ## Bring the lock files in line with pyproject.toml; ARGS=--upgrade takes newer versions
	@test -x $(BIN)/uv || $(PIP) install uv
	$(LOCK) $(ARGS) pyproject.toml requirements/build.in --constraint requirements/constraints.in --extra dev -o requirements/dev.txt
	$(LOCK) $(ARGS) pyproject.toml --constraint requirements/dev.txt -o requirements/runtime.txt
	$(LOCK) $(ARGS) requirements/build.in --constraint requirements/dev.txt -o requirements/build.txt

setup: $(VENV)/.dev ## Install fairlog and the development tools into .venv

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairlog needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.runtime: pyproject.toml requirements/runtime.txt requirements/build.txt | $(BIN)/python
	@echo "Installing fairlog into $(VENV); later runs skip this..." >&2
	@$(PIP) install --no-compile --require-hashes -r requirements/runtime.txt -r requirements/build.txt
	@$(PIP) install --no-deps --no-build-isolation --editable .
	@touch $@

$(COMPILED): $(VENV)/.runtime
	@rm -rf $(BUILD)/compiled $(BUILD)/wheel && mkdir -p $(BUILD)
	@echo '#include <Python.h>' | $(CC) -E -I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" - \
		>/dev/null 2>&1 || { echo "Compiling the engine needs a C compiler, $(CC), and Python's headers." >&2; exit 1; }
	@echo "Compiling the engine, which takes a few minutes; later runs skip this until the source changes..." >&2
	@$(PIP) install --no-compile --require-hashes -c requirements/dev.txt mypy setuptools
	@CC="$(CC)" HATCH_BUILD_HOOK_ENABLE_CUSTOM=true \
		$(BIN)/python -m hatchling build -t wheel -d $(BUILD)/wheel \
		>$(BUILD)/compiled.log 2>&1 || { echo "Compiling the engine failed; see $(BUILD)/compiled.log." >&2; exit 1; }
	@$(BIN)/python -m zipfile --extract $(BUILD)/wheel/*.whl $(BUILD)/compiled
	@touch $@

$(VENV)/.dev: requirements/dev.txt $(VENV)/.runtime
	@echo "Installing the development tools into $(VENV)..." >&2
	@$(PIP) install --no-compile --require-hashes -r requirements/dev.txt
	@touch $@
