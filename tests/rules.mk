# Expanded only when used, so that `make setup test` sees the packages that it has just installed.
HAVE_CHECK = $(shell pkg-config --exists check 2>/dev/null && echo yes)
CHECK_LIBS = $(shell pkg-config --libs check)

.PHONY: test test-unit test-conformance
$(BUILD)/obj/tests/%.o: INCLUDES := -Itests

# In a make of its own, so that it comes after `setup` even with -j.
test: $(filter setup,$(MAKECMDGOALS))
	@pkg-config --exists check jansson || { echo 'The tests need Check and Jansson. `make setup` installs them.'; exit 1; }
	@$(MAKE) --no-print-directory --output-sync=none test-unit
	@$(MAKE) --no-print-directory --output-sync=none test-system
	@$(MAKE) --no-print-directory --output-sync=none test-conformance

UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c) tests/support/test.c)
$(UNIT_OBJECTS): INCLUDES := -Itests -Ihal
$(BUILD)/tests/unit: $(UNIT_OBJECTS) $(HAL_OBJECTS)
	$(call say,LD) $(LINK) -o $@ $^ $(CHECK_LIBS) -ldl

test-unit: $(BUILD)/tests/unit
	$<

CONFORMANCE_OBJECTS := $(call objects,$(wildcard tests/conformance/*.c tests/conformance/kit/*.c tests/conformance/cases/*.c))
$(BUILD)/tests/conformance: $(CONFORMANCE_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(CONFORMANCE_OBJECTS) $(LINK_WEIR) $(CHECK_LIBS) -ldl

TEST_KERNELS := $(BUILD)/lib/weir/kernels/conformance.so
$(TEST_KERNELS): $(call objects,tests/conformance/kernels/cpu.c)
	$(call say,LD) $(LINK) -shared -o $@ $^

test-conformance: all $(BUILD)/tests/conformance $(TEST_KERNELS)
	WEIR_CPU_DEVICES=2 $(BUILD)/tests/conformance cpu $(TEST_KERNELS)

include tests/system/rules.mk
