# Settings are variables: make train NUM_EPOCHS=3, or NUM_EPOCHS=3 make train. docs/settings.md lists them.
# PYTHON=python uses an environment that you already have, instead of .venv.

.DEFAULT_GOAL := help
# Each stage depends on the previous one, so they run in order, even under make -j.
.NOTPARALLEL:

ifeq ($(OS),Windows_NT)
BASE_PYTHON ?= python
VENV_PYTHON := .venv/Scripts/python.exe
NULL_DEVICE := $(if $(findstring /,$(SHELL)),/dev/null,NUL)
else
BASE_PYTHON ?= python3
VENV_PYTHON := .venv/bin/python
NULL_DEVICE := /dev/null
endif
VERSION_CHECK := import sys; sys.version_info >= (3, 11) or sys.exit('Error: Python 3.11 or newer is required, but ' \
	+ sys.executable + ' is ' + sys.version.split()[0] + '. Install it, then run: make setup BASE_PYTHON=python3.12')

ifndef PYTHON
PYTHON := $(VENV_PYTHON)
INSTALL_STAMP := .venv/.installed
endif

# Command-line variables reach Python through the environment, unexpanded.
ARGUMENT_NAMES := $(filter-out PYTHON BASE_PYTHON,$(foreach v,$(.VARIABLES),$(if $(findstring command line,$(origin $v)),$v)))
$(foreach v,$(ARGUMENT_NAMES),$(eval override $v := $$(value $v))$(eval export $v))
export PIPELINE_GOALS := $(MAKECMDGOALS)
unexport MAKEFLAGS
MAKEOVERRIDES :=

COMMANDS := demo quick download practice extract train predict tune finalize refit export recipes report compare study \
	classify blend check score submit clean
PROJECT_DIRECTORY := $(dir $(lastword $(MAKEFILE_LIST)))
.PHONY: help setup test test-quick lint bench $(COMMANDS)

help: ## Show this list
	@awk -F '"' '/^    "/ {printf "  %-11s %s\n", $$2, $$4}' "$(PROJECT_DIRECTORY)pipeline/commands/__init__.py"
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-11s %s\n", $$1, $$2}' "$(PROJECT_DIRECTORY)Makefile"
	@echo "Settings follow the target, as in: make train NUM_EPOCHS=3. See docs/settings.md."

setup: $(INSTALL_STAMP) ## Install into .venv; the other targets do so when needed

$(COMMANDS): $(INSTALL_STAMP)
	@"$(PYTHON)" -m pipeline.cli.make $@ $(ARGUMENT_NAMES)

test: $(INSTALL_STAMP) ## Run the tests
	"$(PYTHON)" -m pytest

test-quick: $(INSTALL_STAMP) ## Run the tests that are not marked slow
	"$(PYTHON)" -m pytest -m "not slow"

lint: $(INSTALL_STAMP) ## Check style, types and the import contracts
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m ruff format --check
	"$(PYTHON)" -m mypy
	"$(PYTHON)" -c "from importlinter.cli import lint_imports_command as lint; lint()"

bench: $(INSTALL_STAMP) ## Run the benchmarks, or those in SECTIONS, and update the documented results
	"$(PYTHON)" -m benchmarks $(SECTIONS)

# An existing .venv is kept unless it is broken or its Python is too old.
.venv/.installed: pyproject.toml
	@"$(VENV_PYTHON)" -c "$(VERSION_CHECK)" 2>$(NULL_DEVICE) || ("$(BASE_PYTHON)" -c "$(VERSION_CHECK)" && "$(BASE_PYTHON)" -m venv --clear .venv)
	"$(VENV_PYTHON)" -m pip install --quiet --editable ".[all,dev]"
	@echo done > $@
