# Each target sets up what it needs in .venv. To use an environment of your own instead, pass PYTHON=python3.
VENV := .venv
PYTHON := $(VENV)/bin/python
CUDA := $(shell sh scripts/cuda-extra.sh)
PYTEST = $(PYTHON) -m pytest -q -n auto --maxprocesses 12 --dist worksteal
comma := ,
needs = $(if $(filter $(VENV)/bin/python,$(PYTHON)),$(VENV)/installed-$(1)-$(or $(CUDA),cpu))

EXTRAS_demo := plot$(if $(CUDA),$(comma)$(CUDA))
TEST := $(if $(filter cuda12,$(CUDA)),test-cuda12,test)
EXTRAS_test := $(TEST),$(or $(CUDA),nvrtc)
EXTRAS_bench := $(TEST),peers$(if $(CUDA),$(comma)$(CUDA))

.PHONY: demo test test-all test-oldest lint gpu-checks bench docs pictures

demo: $(call needs,demo)
	$(PYTHON) -m examples.demo

test: $(call needs,test)
	$(PYTEST)

test-all: $(call needs,test)
	$(PYTEST) --thorough

# In an environment of its own. That torch takes gigabytes.
# A later pandas refuses that SciPy, and with a later numcodecs, that Zarr warns when it is imported.
test-oldest:
	python3 -m venv $(VENV)-oldest
	python3 scripts/oldest.py torch jax dask plot progress > $(VENV)-oldest/oldest.txt
	$(VENV)-oldest/bin/python -m pip install --quiet --requirement $(VENV)-oldest/oldest.txt --editable ".[tools]" \
		"pandas<3" "numcodecs<0.16.4"
	$(MAKE) test PYTHON=$(VENV)-oldest/bin/python

lint: $(call needs,test)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -c "from importlinter.cli import lint_imports_command as main; main()" --no-cache

# Unlike `test-all`, this fails without a GPU. compute-sanitizer comes with the CUDA toolkit.
# If it follows child processes, version 2025.3 crashes at random while JAX compiles, with or without cudtw.
# Without padding, it misses an overrun that lands in the next allocation.
# A cuda-bindings that is newer than the driver looks up functions that are missing. Only those errors are suppressed.
gpu-checks: test-all
	compute-sanitizer --tool memcheck --error-exitcode 1 --target-processes application-only --padding 256 \
		--suppressions scripts/memcheck-suppressions.xml \
		$(PYTHON) -m pytest -q --gpu-only --no-pool -m memcheck

docs: $(call needs,test)
	$(PYTHON) -m sphinx --quiet --fail-on-warning docs build/manual

pictures: $(call needs,test)
	$(PYTHON) docs/pictures.py

bench: $(call needs,bench)
	$(PYTHON) -m benchmarks --save $(CASES)
	$(PYTHON) -m benchmarks.report

$(VENV)/bin/python:
	python3 -m venv $(VENV)

$(VENV)/installed-%-$(or $(CUDA),cpu): pyproject.toml | $(VENV)/bin/python
	$(PYTHON) -m pip install --quiet --no-compile --disable-pip-version-check --editable ".[$(EXTRAS_$*)]"
	touch $@
