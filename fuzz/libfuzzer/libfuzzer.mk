# Coverage-guided fuzzing. docs/guides/test-the-fuzzer.md has the details.

LIBFUZZER_TARGETS ?= cases programs indices parser
LIBFUZZER_FLAGS ?= -max_total_time=60
LIBFUZZER_OUT ?= fissure-out/libfuzzer
COVERAGE_FLAGS ?= -max_total_time=120

LIBFUZZER_BIN := build/default/fuzz/libfuzzer
# Code that only a GPU or a user's torch tensors reach.
COVERAGE_IGNORED := compiler/torch/|compiler/cuda/(device|disk_cache|driver|function|hash|memory|nvrtc|retired)\.

.PHONY: libfuzzer test-libfuzzer coverage libfuzzer-packages

libfuzzer-packages:
	@scripts/install-packages libclang-rt-19-dev llvm-19

# Recording where each block was allocated is a quarter of the run. A target that is given a crash-
# file by hand does record it.
libfuzzer: build/default/build.ninja libfuzzer-packages ## Run libFuzzer's targets under ASan and UBSan
	cmake --build --preset default --target $(addprefix fuzz_,$(LIBFUZZER_TARGETS))
	@set -e; for target in $(LIBFUZZER_TARGETS); do \
	  mkdir -p '$(LIBFUZZER_OUT)'/$$target; \
	  seeds=$$(test $$target != parser || echo corpus/regressions); \
	  ASAN_OPTIONS=malloc_context_size=0:$$ASAN_OPTIONS \
	    $(LIBFUZZER_BIN)/fuzz_$$target -artifact_prefix='$(LIBFUZZER_OUT)'/$$target- -timeout=60 \
	    $(LIBFUZZER_FLAGS) '$(LIBFUZZER_OUT)'/$$target $$seeds; \
	done

test-libfuzzer: ## Run each of them briefly, from a fixed seed and no corpus
	rm -rf build/libfuzzer-test
	@for run in cases:500 programs:100 indices:3000 parser:20000; do \
	  $(MAKE) --no-print-directory libfuzzer LIBFUZZER_OUT=build/libfuzzer-test \
	    LIBFUZZER_TARGETS=$${run%:*} \
	    LIBFUZZER_FLAGS="-seed=1 -runs=$${run#*:} -verbosity=0 -print_funcs=0 -print_final_stats=1" || exit; \
	done

coverage: build/default/build.ninja libfuzzer-packages ## Report what fuzzing alone covers of compiler/
	cmake --build --preset default --target cover_cases
	rm -rf build/coverage && mkdir -p build/coverage/corpus
	LLVM_PROFILE_FILE=build/coverage/raw $(LIBFUZZER_BIN)/cover_cases -artifact_prefix=build/coverage/ \
	  -verbosity=0 -print_funcs=0 -print_final_stats=1 $(COVERAGE_FLAGS) build/coverage/corpus
	llvm-profdata-19 merge -o build/coverage/profile build/coverage/raw
	@for output in 'show -format=html -output-dir=build/coverage/html' \
	    'report -show-region-summary=false'; do \
	  llvm-cov-19 $$output -instr-profile=build/coverage/profile \
	    -ignore-filename-regex='$(COVERAGE_IGNORED)' $(LIBFUZZER_BIN)/cover_cases compiler || exit; \
	done
	@echo 'Line by line: build/coverage/html/index.html'

.PHONY: mutants
mutants: setup ## Fuzz random one-line mutants of compiler/, with MUTANTS_FLAGS
	.venv/bin/python fuzz/libfuzzer/mutants.py $(MUTANTS_FLAGS)
