.PHONY: lint lint-python lint-torch lint-torch-types lint-torch-tidy lint-format lint-tidy lint-tidy-c++ lint-shell lint-headers lint-exports lint-layers lint-rules format

SOURCE_FOLDERS := hal include plugins tests tools docs
PYTHON_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.py' -o -name '*.pyi')
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cpp')

TIDY_FLAGS = $(BENCH_TIDY_FLAGS) -Ihal -Itests -Itools -Iplugins $(CUDA_INCLUDE) $(HIP_INCLUDE) $(CLANG_INCLUDE) $(MPI_INCLUDE) $(PYTHON_INCLUDE) -DNCCL_HEADER=\"nccl.h\" -DCUDA_LINK_STUB=\"\"
vendor_of = $(if $(findstring opencl,$(1)),opencl,$(if $(findstring /hip/,$(1)),hip,cuda))

lint: lint-format lint-tidy lint-tidy-c++ lint-python lint-shell lint-headers lint-exports lint-layers lint-rules

format:
	@clang-format -i $(C_FILES)
	@ruff format --quiet --no-cache --line-length 120 $(PYTHON_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

# Path analysis is most of the linter's time, so a function gets the steps of the analyzer's shallow mode; STEPS=225000 gives
# those of its deep one. A test, whose paths are run anyway, gets fewer.
STEPS ?= 75000
steps_for = -Xclang -analyzer-config -Xclang max-nodes=$(if $(filter tests/%,$(1)),22500,$(STEPS))

# Path analysis chases pointers through a large heap, and runs a fifth faster on huge pages.
lint-tidy lint-tidy-c++ lint-torch-tidy: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1

# Each line is a file and its own flags. What is compiled for both vendors is checked as CUDA's.
lint-tidy:
	@printf '%s\n' $(foreach file,$(filter %.c,$(C_FILES)),'$(strip $(file) -Iplugins/$(call vendor_of,$(file)) $(call steps_for,$(file)))') | \
	  xargs -P "$$(nproc)" -L 1 sh -c 'out=$$(clang-tidy --quiet "$$0" -- "$$@" $(LANGUAGE) $(TIDY_FLAGS) 2>&1) || \
	  { echo "$$out"; exit 1; }'

# The adapter for Taskflow needs C++20, and headers that may not be installed.
lint-tidy-c++:
	@out=$$(clang-tidy --quiet $(filter-out %/taskflow.cpp tools/bridges/torch/%,$(filter %.cpp,$(C_FILES))) -- $(PADDLE_FLAGS) -Itests -Itools 2>&1) || \
	  { echo "$$out"; exit 1; }

# What uses PyTorch can be checked only where that is installed, so `make lint` leaves it to lint-torch.
TORCH_FILES = $(shell grep -lE '^(import|from) torch' $(filter tools/%,$(PYTHON_FILES))) $(filter tools/python/weir/torch/%,$(PYTHON_FILES))
lint-torch: lint-torch-types lint-torch-tidy
lint-torch-types: torch-environment
	@MYPYPATH=tools/python $(TORCH_PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy-torch --no-error-summary $(sort $(TORCH_FILES))

# The bridge is compiled as one file that includes the rest, and path analysis follows those only from a file of this name.
# Nearly all its steps would be in PyTorch's inline functions, so it gets as many as a test.
lint-torch-tidy: torch-bridge
	@cp tools/bridges/torch/bridge.cpp $(BUILD)/obj/UnifiedSource.cpp
	@out=$$(clang-tidy --quiet --config-file=.clang-tidy $(BUILD)/obj/UnifiedSource.cpp -- -iquote tools/bridges/torch $(call steps_for,tests/) \
	  $$($(WITH_TORCH) $(TORCH_PYTHON) -c 'import weir.torch; print(*weir.torch._build.compiler_flags())') 2>&1) || { echo "$$out"; exit 1; }

lint-python:
	@ruff check --quiet --no-cache --line-length 120 $(PYTHON_FILES)
	@mypy --strict --cache-dir $(BUILD)/mypy --no-error-summary $(filter-out $(TORCH_FILES),$(filter tools/%,$(PYTHON_FILES)))
	@ruff format --quiet --no-cache --line-length 120 --check $(PYTHON_FILES)

lint-shell:
	@shellcheck --external-sources .ci/run $$(find $(SOURCE_FOLDERS) -name '*.sh')

lint-headers:
	@set -e; for header in include/weir/*.h; do for compiler in 'gcc -xc -std=c11' 'clang -xc -std=c11' \
	  'g++ -xc++ -std=c++17' 'clang++ -xc++ -std=c++17'; do \
	  echo "#include <$${header#include/}>" | $$compiler -pedantic -Wall -Wextra -Wconversion -Wpadded -Werror -Iinclude -fsyntax-only -; \
	done; done

lint-exports: all
	@tools/lint/exports.sh $(BUILD)

lint-layers: $(HAL_OBJECTS)
	@tools/lint/layers.sh $(BUILD)/obj/hal

lint-rules: all
	@tools/lint/rules_tested.sh $(COMMAND)
