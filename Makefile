# Each target sets up what it needs in .venv. To use an environment of your own instead, pass PYTHON=python3.
VENV := .venv
PYTHON := $(VENV)/bin/python
CUDA := $(shell sh scripts/cuda-extra.sh)
PYTEST = $(PYTHON) -m pytest -q -n auto --maxprocesses 12 --dist worksteal
comma := ,
needs = $(if $(filter $(VENV)/bin/python,$(PYTHON)),$(VENV)/installed-$(1)-$(or $(CUDA),cpu))

EXTRAS_demo := plot$(if $(CUDA),$(comma)$(CUDA))
EXTRAS_test := test,$(or $(CUDA),nvrtc)
EXTRAS_bench := test,peers$(if $(CUDA),$(comma)$(CUDA))

.PHONY: demo test test-all lint gpu-checks bench docs

demo: $(call needs,demo)
	$(PYTHON) -m examples.demo

test: $(call needs,test)
	$(PYTEST)

test-all: $(call needs,test)
	$(PYTEST) --thorough

lint: $(call needs,test)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

# Unlike `test-all`, this fails without a GPU. compute-sanitizer comes with the CUDA toolkit.
gpu-checks: test-all
	compute-sanitizer --tool memcheck --error-exitcode 1 $(PYTHON) -m pytest -q --gpu-only --no-pool -m memcheck

docs: $(call needs,test)
	$(PYTHON) -m sphinx --quiet --fail-on-warning docs build/manual

bench: $(call needs,bench)
	$(PYTHON) -m benchmarks --save $(CASES)
	$(PYTHON) -m benchmarks.report

$(VENV)/bin/python:
	python3 -m venv $(VENV)

$(VENV)/installed-%-$(or $(CUDA),cpu): pyproject.toml | $(VENV)/bin/python
	$(PYTHON) -m pip install --quiet --no-compile --disable-pip-version-check --editable ".[$(EXTRAS_$*)]"
	touch $@
