# A strict layer over the machine's OpenCL driver, to be opened in place of libOpenCL.so.1. It is never installed.

STRICT_OPENCL := $(BUILD)/tests/drivers/opencl.so

# Never unloaded, so that its counts and objects outlive a dlclose.
$(STRICT_OPENCL): $(call objects,$(wildcard tests/drivers/opencl/*.c))
	$(call say,LD) $(LINK) -shared -Wl,-soname,$(@F),-z,nodelete -o $@ $^ -ldl

$(BUILD)/tests/drivers/opencl-layer: $(call objects,$(wildcard tests/drivers/opencl/test/*.c) tests/support/test.c) \
  $(STRICT_OPENCL)
	$(call say,LD) $(LINK) -o $@ $^ -Wl,-rpath,'$$ORIGIN' $(CHECK_LIBS)

.PHONY: test-opencl-layer
test-opencl-layer: $(BUILD)/tests/drivers/opencl-layer
	POCL_CACHE_DIR=$(abspath $(BUILD))/tests/drivers/pocl-cache TSAN_OPTIONS="atexit_sleep_ms=0 $$TSAN_OPTIONS" \
	  LSAN_OPTIONS="suppressions=tests/drivers/opencl/leaks.supp print_suppressions=0 $$LSAN_OPTIONS" $<
