# Each target makes .venv and installs what it needs. `make help` lists them.
PYTHON ?= python3
VENV := .venv
PY := $(VENV)/bin/python
PYTEST := $(PY) -m pytest
SUITE := $(PYTEST) -q -n auto --maxprocesses 8 --dist worksteal -p checks.deferred
# Whoever names OpenCL drivers of their own gets no second one from the extra `pocl`, whose wheel
# needs glibc.
GLIBC := $(shell getconf GNU_LIBC_VERSION 2>/dev/null)
DRIVER := $(if $(OCL_ICD_VENDORS),,$(if $(GLIBC),pocl$(shell echo ,)))
# The extras that an extra brings along.
INCLUDED_IN_lint := test demo
INCLUDED_IN_test := demo

PLUGINS := $(wildcard plugins/*/opdock_*/__init__.py)
BACKENDS := backends/_opdock_backends
PACKAGES := core/opdock $(BACKENDS) fusion/_opdock_fusion tools/_opdock_tools
BUILD_INPUTS := pyproject.toml setup.py plugins $(wildcard $(BACKENDS)/native/extension/*) \
	$(wildcard fusion/_opdock_fusion/extension/*) \
	$(BACKENDS)/native/include/opdock/abi.h $(BACKENDS)/native/include/opdock/loop/abi.h \
	$(BACKENDS)/native/include/opdock/loop/table.h $(BACKENDS)/include/opdock/formats.h
C_SOURCES = $(shell find $(PACKAGES) plugins examples tests checks -name '*.[ch]' -o -name '*.cl')
# These leave a processor idle for long stretches, so they run two at a time, the longest first.
PAIRED := test-shipping test-compilers test-sanitize test-drivers test-oclgrind test-cross \
	test-libraries test-pythons test-release test-interop test-large test-leaks
CHECKS := test-conformance test-processes $(PAIRED)

# Many tests start an interpreter, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help demo test bench lint stub clean wheel checks test-exhaustive $(CHECKS)

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/has-demo ## Process a photograph; IMAGE=path takes your own
	$(PY) examples/demo.py $(if $(IMAGE),"$$IMAGE")

test: $(VENV)/has-test ## The tests of the core and of every plugin
	$(SUITE) -m "not slow and not deferred"

bench: $(VENV)/has-bench ## Compare with the peers; ARGS=--help for options
	$(PY) -m benchmarks $(ARGS)

lint: $(VENV)/has-lint ## ruff, mypy, clang-format, and the direction of imports
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy $(PACKAGES) $(dir $(PLUGINS)) examples/*/opdock_*/
	$(PY) -m mypy --explicit-package-bases examples/*.py benchmarks
	$(PY) -m mypy --explicit-package-bases --exclude '(test_.*|conftest)\.py' checks
	@$(VENV)/bin/clang-format --dry-run --Werror $(C_SOURCES)
	$(PY) -m checks.imports
	$(PYTEST) -q checks/test_imports.py

stub: $(VENV)/has-test ## Regenerate bundled_ops.pyi after changing a bundled operator
	$(PY) -m _opdock_tools.stub $(dir $(PLUGINS))

test-exhaustive: $(VENV)/has-test ## The whole conformance kit and the plugins' sweeps; not in CI
	$(PY) -m opdock check
	$(SUITE) -m slow plugins

wheel: ## Build the sdist and the wheel, and copy its micro-kernels into the kernel cache
	$(PY) -m checks.distributions

checks: wheel test-conformance test-processes ## All of the slower checks below
	$(MAKE) --jobs=2 --output-sync=target $(PAIRED)

wheel $(CHECKS): $(VENV)/has-test

# Both need the system and the libraries for AArch64, which the first leaves under build/.
test-cross: | $(filter test-compilers,$(MAKECMDGOALS))

test-conformance: ## The lower ISA levels' tests, and the kit on a sample of the types
	$(SUITE) -m "deferred and not slow"
	$(PY) -m checks.sample opencl

test-processes: ## Forks, caches, a Dask cluster, random programs, planted faults, the manual
	$(PYTEST) -q -n 2 --dist worksteal -m slow tests

test-drivers: ## The kit and fusion on Intel's OpenCL driver for CPUs; needs micromamba
	$(PY) -m checks.drivers

test-shipping: ## Wheels, and a plugin's life in a new environment
	$(PYTEST) -q checks/shipping --ignore checks/shipping/test_interop.py

test-interop: ## An installed wheel with other libraries, and the benchmarks' peers
	$(PYTEST) -q checks/shipping/test_interop.py

test-libraries: ## The public functions of scikit-image and SciPy, under od.fuse
	$(PYTEST) -q checks/test_libraries.py

test-release: ## The last release's examples, a wheel that it prebuilt, and stored files
	$(PYTEST) -q checks/release

test-cross: ## AArch64 and pre-AVX x86-64, under QEMU
	$(PY) -m checks.cross

test-compilers: ## No warnings under GCC or Clang
	$(PY) -m checks.compilers

test-pythons: ## Python 3.11 to 3.13
	$(PY) -m checks.pythons

test-sanitize: ## AddressSanitizer, UBSan and ThreadSanitizer
	$(PY) -m checks.sanitize

test-oclgrind: ## Races and stray accesses in the OpenCL kernels
	$(PY) -m checks.oclgrind

test-leaks: ## A million calls with changing shapes
	$(PYTEST) -q checks/test_leaks.py

test-large: ## Over 2**31 elements; needs 10 GB of memory
	$(PYTEST) -q checks/test_large.py

clean: ## Remove .venv and everything built
	rm -rf $(VENV) build dist $(BACKENDS)/native/*.so fusion/_opdock_fusion/*.so

$(PY):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "opdock needs Python 3.11 or later; try: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/has-%: $(BUILD_INPUTS) | $(PY)
	$(PY) -m pip install --quiet --editable ".[$(DRIVER)$*]"
	@touch $@ $(addprefix $(VENV)/has-,$(INCLUDED_IN_$*))
