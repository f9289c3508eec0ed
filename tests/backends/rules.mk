# `make test-backends` tests the cuda, hip and opencl plugins, and needs all three with their compilers.
# `make conform-MODE` runs the suite in one of the modes below.

BACKEND_OBJECTS := $(call objects,$(wildcard tests/backends/*.c tests/system/harness/*.c) tests/system/main.c tests/support/test.c)
CUDA_LINK_STUB := $(firstword $(wildcard $(addsuffix /stubs/libcuda.so,$(CUDA_HOME)/lib64 $(CUDA_HOME)/lib $(CUDA_HOME)/targets/*/lib /usr/lib/*)))
BACKEND_FLAGS := $(CUDA_INCLUDE) $(HIP_INCLUDE) '-DCUDA_LINK_STUB="$(CUDA_LINK_STUB)"'
$(BUILD)/obj/tests/backends/%.o: INCLUDES := -Itests $(BACKEND_FLAGS)
$(BUILD)/tests/backends: $(BACKEND_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(BACKEND_OBJECTS) $(LINK_WEIR) $(CHECK_LIBS) -ldl -lm

DRIVER_ENVIRONMENT := POCL_CACHE_DIR=$(abspath $(BUILD))/tests/pocl-cache TSAN_OPTIONS="atexit_sleep_ms=0 $$TSAN_OPTIONS" \
  LSAN_OPTIONS="suppressions=$(CURDIR)/tests/drivers/opencl/leaks.supp print_suppressions=0 $$LSAN_OPTIONS"
on_standin = WEIR_$(1)_DRIVER=$(BUILD)/tests/drivers/$(2).so
TWO_DEVICES := POCL_DEVICES='pthread pthread'

mode_cuda-12 := $(call on_standin,CUDA,cuda12) STANDIN_NO_PEER=1
mode_cuda-13 := $(call on_standin,CUDA,cuda13)
mode_cuda-single-queue := $(call on_standin,CUDA,cuda13) STANDIN_SINGLE_QUEUE=1
mode_hip-5 := $(call on_standin,HIP,hip5) STANDIN_NO_PEER=1
mode_hip-6 := $(call on_standin,HIP,hip6)
mode_hip-single-queue := $(call on_standin,HIP,hip6) STANDIN_SINGLE_QUEUE=1
mode_opencl-pocl := $(TWO_DEVICES)
mode_opencl-strict := $(call on_standin,OPENCL,opencl) STANDIN_OPENCL_COARSE=1
mode_opencl-1.2 := $(call on_standin,OPENCL,opencl) STANDIN_OPENCL_1_2=1
MODES ?= opencl-pocl opencl-strict opencl-1.2 cuda-12 cuda-13 cuda-single-queue hip-5 hip-6 hip-single-queue

conform-%: all $(STANDIN_DRIVERS) $(STRICT_OPENCL)
	@$(DRIVER_ENVIRONMENT) $(mode_$*) $(COMMAND) conform $(firstword $(subst -, ,$*)) $(ARGS) >$(BUILD)/tests/$@.log 2>&1 \
	  && echo "$*: $$(tail -n 1 $(BUILD)/tests/$@.log)" || { echo '$*:'; cat $(BUILD)/tests/$@.log; exit 1; }

.PHONY: test-backends test-plugins
test-plugins: all $(BUILD)/tests/backends $(STANDIN_DRIVERS) $(STRICT_OPENCL)
	$(DRIVER_ENVIRONMENT) $(BUILD)/tests/backends

test-backends: test-drivers test-opencl-layer test-plugins $(MODES:%=conform-%)
