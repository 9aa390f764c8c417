# A thin front over the CMake presets. `make help` lists the targets.

PYTHON ?= python3
TORCH ?=
JOBS ?= $(shell nproc)
FUZZ_FLAGS ?= --time 30s
PROGRAM_FLAGS ?= --cases 50

BUILD_PACKAGES := ccache clang-19 cmake g++ git libcli11-dev libfmt-dev libgmock-dev libgtest-dev \
  libkainjow-mustache-dev lld ninja-build nlohmann-json3-dev python3-dev python3-venv
LINT_PACKAGES := clang-format-19 clang-tidy-19
CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h'))

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

.DEFAULT_GOAL := setup
.NOTPARALLEL:
.PHONY: dependencies setup test fuzz lint format test-install clean help

dependencies:
	@scripts/install-packages $(BUILD_PACKAGES)
	@scripts/make-venv $(if $(filter file,$(origin PYTHON)),,--exactly) '$(PYTHON)' '$(TORCH)'

build/%/build.ninja: CMakePresets.json | dependencies
	cmake --preset $*
	@touch $@

setup: build/default/build.ninja ## Install what is missing, build, and put `fissure` into .venv
	cmake --build --preset default
	cmake --install build/default --component venv

# The tests' foreign interpreter, which has neither torch nor Fissure.
build/foreign/ready: tests/cli/foreign-requirements.txt | dependencies
	rm -rf build/foreign
	.venv/bin/python -m venv build/foreign
	build/foreign/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test: setup build/foreign/ready ## Run the tests; those that need a GPU are skipped without one
	ctest --preset default

fuzz: setup ## Run a short campaign of fusions, with FUZZ_FLAGS, and one of programs, with PROGRAM_FLAGS
	.venv/bin/fissure fuzz $(FUZZ_FLAGS)
	.venv/bin/fissure fuzz --language program $(PROGRAM_FLAGS)

lint: setup ## Check all code with clang-format, ruff, mypy and clang-tidy
	@scripts/install-packages $(LINT_PACKAGES)
	@echo clang-format-19 --dry-run && clang-format-19 --dry-run --Werror $(CXX_FILES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	run-clang-tidy-19 -quiet -j $(JOBS) -p build/default

format: dependencies ## Format all code
	@scripts/install-packages $(LINT_PACKAGES)
	@clang-format-19 -i $(CXX_FILES)
	.venv/bin/ruff format

test-install: dependencies ## Build the library with g++, install it, and run examples/
	cmake --preset library -DFISSURE_WERROR=ON
	cmake --build --preset library
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cp -r examples "$$work" && \
	  cmake --install build/library --prefix "$$work/prefix" && \
	  cmake -G Ninja -S "$$work/examples" -B "$$work/build" -DCMAKE_PREFIX_PATH="$$work/prefix" && \
	  cmake --build "$$work/build" && ctest --test-dir "$$work/build" --verbose

clean: ## Remove the builds, and keep .venv
	rm -rf build

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' $(MAKEFILE_LIST) | \
	  awk -F'|' '{ printf "%-22s%s\n", $$1, $$2 }'

include $(wildcard */*.mk */*/*.mk)
