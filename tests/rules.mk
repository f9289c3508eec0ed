# Expanded only when used, so that `make setup test` sees the packages that it has just installed.
PKG_CONFIG ?= pkg-config
HAVE_CHECK = $(shell $(PKG_CONFIG) --exists check 2>/dev/null && echo yes)
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)
CHECK_INCLUDE = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I check))

# The leak checker can misread the thread-local blocks of a library that dlopen loaded, and then crashes.
export ASAN_OPTIONS := intercept_tls_get_addr=0 $(ASAN_OPTIONS)

# Whatever vendors have installed on this machine must not change a result.
ifeq ($(filter run,$(MAKECMDGOALS)),)
export WEIR_SYSTEM_PLUGIN_PATH :=
endif

# The library with its assertions, which a sanitizer's build has anyway. It lies beside the other, and so finds the same
# plugins. Test programs link it, and WITH_ASSERTIONS has any other program load it.
CHECKED_OBJECTS := $(if $(SANITIZE),$(HAL_OBJECTS),$(HAL_OBJECTS:$(BUILD)/obj/%=$(BUILD)/obj/checked/%))
CHECKED_LIBRARY := $(BUILD)/lib/libweir-checked.so
LINK_CHECKED = $(LINK_WEIR:-lweir=-lweir-checked)
WITH_ASSERTIONS := LD_LIBRARY_PATH=$(abspath $(BUILD))/checked

$(BUILD)/obj/checked/%.o: %.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) $(HAL_FLAGS) -MMD -MP -c -o $@ $<

$(CHECKED_LIBRARY): $(CHECKED_OBJECTS) hal/exports.map
	$(call say,LD) $(link_library) && mkdir -p $(BUILD)/checked && ln -sf ../lib/$(@F) $(BUILD)/checked/$(SONAME)

.PHONY: test test-quick test-unit test-python test-sanitized
$(BUILD)/obj/tests/%.o: INCLUDES := -Itests
$(BUILD)/obj/tests/%.o: private override CPPFLAGS += $(CHECK_INCLUDE)

# In a make of its own, so that it comes after `setup` even with -j.
test: $(filter setup,$(MAKECMDGOALS))
	@$(PKG_CONFIG) --exists check jansson || { echo 'The tests need Check and Jansson. `make setup` installs them.'; exit 1; }
	@$(MAKE) --no-print-directory --output-sync=none test-unit
	@$(MAKE) --no-print-directory --output-sync=none test-system
	@$(MAKE) --no-print-directory --output-sync=none test-examples test-python
	@$(MAKE) --no-print-directory --output-sync=none test-conformance

QUICK_CASES := --filter core,argument --jobs 2
test-quick: all $(CHECKED_LIBRARY) $(BUILD)/tests/templates/queued.so test-unit
	@for plugin in cpu $(BUILD)/tests/templates/queued.so; do \
	  $(WITH_ASSERTIONS) $(COMMAND) conform $$plugin $(or $(ARGS),$(QUICK_CASES)) >$(BUILD)/tests/$@.log 2>&1 \
	  && tail -n 1 $(BUILD)/tests/$@.log || { cat $(BUILD)/tests/$@.log; exit 1; }; done

# What is worth its time under a sanitizer: the core's own tests, and a plugin of each tier. ThreadSanitizer is slow on
# the cases that move much data on one thread, so of those for plugins it gets the ones about threads, markers and waits.
test-sanitized: test-system conform-cuda-13 conform-cpu conform-quick-ranks test-unit test-examples
test-sanitized: BRIEF_MODES += cuda-13
# Waits that spin matter only to ThreadSanitizer.
test-sanitized: mode_cuda-13 += $(if $(filter thread,$(SANITIZE)),,STANDIN_BLOCKING_SYNC=1)
THREAD_CASES := --filter core,argument,P6,P7,P10,-sweep_of --jobs 2
test-sanitized: ARGS ?= $(if $(filter thread,$(SANITIZE)),$(THREAD_CASES),--jobs 2)

# Each sanitizer has a build folder of its own. `make asan-all` only builds it. Kernels are for the stand-in's GPU alone.
# A report needs only the lines, which compile faster than all that a debugger wants. SANITIZER_DEBUG=-g gives the rest.
SANITIZER_DEBUG ?= -g1
sanitized_in = BUILD=$(BUILD)/$(1) HIP_ARCH=gfx90a CFLAGS='$(patsubst -g,$(SANITIZER_DEBUG),$(CFLAGS))'
settings_for_asan = CC=clang SANITIZE=address,undefined $(call sanitized_in,asan)
settings_for_tsan = CC=gcc SANITIZE=thread $(call sanitized_in,tsan)
.PHONY: asan-all tsan-all test-asan test-tsan
asan-all tsan-all: %-all:
	$(MAKE) $(settings_for_$*) all $(addprefix $(BUILD)/$*/tests/,unit system stress)

test-asan test-tsan: test-%:
	$(MAKE) $(settings_for_$*) test-sanitized test-stress

if_opencl_works = $(if $(filter opencl,$(REQUIRE)),,! $(DRIVER_ENVIRONMENT) $(COMMAND) devices | grep -q '^  opencl:0' ||)

# An interpreter that was built without a sanitizer cannot load a library that has one.
test-python: $(LIBRARY)
	$(if $(SANITIZE),,timeout 60 python3 tests/python/test_gil.py $(LIBRARY))

UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c) tests/support/test.c)
$(UNIT_OBJECTS): INCLUDES := -Itests -Ihal
# The wrapped functions let tests/unit/skipped_time.c put the library's clock forward.
$(BUILD)/tests/unit: $(UNIT_OBJECTS) $(CHECKED_OBJECTS)
	$(call say,LD) $(LINK) -o $@ $^ -Wl,--wrap=clock_gettime,--wrap=park_while,--wrap=park_for $(CHECK_LIBS) -ldl -lm

test-unit: $(BUILD)/tests/unit $(BUILD)/tests/plugins/weir-queues.so all
	$<

# tests/conformance/ranks.mk adds the runs.
test-ranks: all

include tests/conformance/rules.mk tests/system/rules.mk tests/system/guest.mk tests/system/vendor.mk tests/faulty/rules.mk
include tests/drivers/rules.mk tests/drivers/nccl/rules.mk $(if $(HAVE_OPENCL),tests/drivers/opencl/rules.mk)
include tests/backends/rules.mk
include tests/backends/real/rules.mk docs/examples/rules.mk
include tests/stress/rules.mk tests/model/rules.mk tests/fuzz/rules.mk
include tests/paddle/rules.mk tests/abi/rules.mk tests/delivery/rules.mk tests/manual/rules.mk
include tests/generated/rules.mk tests/ranks/open_mpi.mk tests/conformance/variants/collectives.mk
include tests/conformance/ranks.mk tests/python/rules.mk tests/torch/rules.mk

# These are most of the source, and spend their time in the library. At -O1 they compile faster.
$(SYSTEM_OBJECTS) $(call objects,$(wildcard tests/conformance/cases/*.c)): private override CFLAGS := $(CFLAGS:-O2=-O1)
