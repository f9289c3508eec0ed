# The tests that need a special plugin, environment or process. CK_RUN_CASE=NAME runs one of them.

SYSTEM_OBJECTS := $(call objects,$(wildcard tests/system/*.c tests/system/harness/*.c) tests/support/test.c)
SYSTEM_PARTS := $(BUILD)/obj/tests/system/fixtures
SYSTEM_FIXTURES := $(addprefix $(BUILD)/tests/,plugins/weir-opaque.so plugins/weir-queues.so abi-1.0/blocking.so abi-1.0/queued.so) \
  $(addprefix $(BUILD)/tests/fixtures/,kernels.so other_kernels.so needs_absent_library.so static_program racy_program unruly_program)
SYSTEM_FIXTURES += $(BUILD)/tests/fixtures/sluggish.so $(BUILD)/tests/cases_that_fail $(BUILD)/tests/cases_that_leave_gaps

# These tests wait for about as long as they work, so one at a time would leave most of two cores idle.
TESTS_AT_ONCE ?= $(if $(CK_RUN_CASE),1,2)

# TSan otherwise sleeps for a second in each process that exits with threads running.
.PHONY: test-system
test-system: all $(BUILD)/tests/system $(SYSTEM_FIXTURES)
	TSAN_OPTIONS="atexit_sleep_ms=0 $$TSAN_OPTIONS" TESTS_AT_ONCE=$(TESTS_AT_ONCE) $(BUILD)/tests/system

$(BUILD)/tests/system: $(SYSTEM_OBJECTS) $(CHECKED_LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(SYSTEM_OBJECTS) $(LINK_CHECKED) $(CHECK_LIBS) -ljansson -pthread -ldl

$(BUILD)/tests/plugins/weir-opaque.so: $(SYSTEM_PARTS)/plugin.o
	$(call say,LD) $(LINK) -shared -o $@ $< -ldl

$(BUILD)/tests/plugins/weir-queues.so: $(SYSTEM_PARTS)/queues.o
	$(call say,LD) $(LINK) -shared -o $@ $<

$(BUILD)/tests/fixtures/sluggish.so: $(SYSTEM_PARTS)/sluggish.o
	$(call say,LD) $(LINK) -shared -o $@ $<

# The runner of `weir conform`, with cases that test it.
$(BUILD)/tests/cases_that_fail $(BUILD)/tests/cases_that_leave_gaps: $(BUILD)/tests/%: \
  $(filter-out $(call objects,$(wildcard tests/conformance/cases/*.c)),$(RUNNER_OBJECTS)) $(SYSTEM_PARTS)/%.o $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(filter %.o,$^) $(LINK_WEIR) $(CHECK_LIBS) -ldl -lm

# abi-1.0 holds the headers and the templates as they were at ABI 1.0, and never changes (B5).
$(BUILD)/tests/abi-1.0/%.so: tests/system/abi-1.0/%.c $(wildcard tests/system/abi-1.0/weir/*.h) $(BUILD)/settings
	$(call say,CC) $(subst -Iinclude,-Itests/system/abi-1.0,$(COMPILE)) -shared -o $@ $<

# Linked to libc even where unused, so that a careless symbol lookup finds "malloc" in them.
$(BUILD)/tests/fixtures/kernels.so $(BUILD)/tests/fixtures/other_kernels.so: \
  $(BUILD)/tests/fixtures/%.so: $(SYSTEM_PARTS)/%.o
	$(call say,LD) $(LINK) -shared -o $@ $< -Wl,--no-as-needed -lc

# Any library will do, so long as it lies where the dynamic loader does not look.
$(SYSTEM_PARTS)/libabsent-driver.so: $(SYSTEM_PARTS)/other_kernels.o
	$(call say,LD) $(LINK) -shared -o $@ $< -Wl,-soname,$(@F)

$(BUILD)/tests/fixtures/needs_absent_library.so: $(SYSTEM_PARTS)/plugin.o $(SYSTEM_PARTS)/libabsent-driver.so
	$(call say,LD) $(LINK) -shared -o $@ -Wl,--no-as-needed $^ -ldl

$(BUILD)/tests/fixtures/static_program: $(SYSTEM_PARTS)/static_program.o $(STATIC_LIBRARY)
	$(call say,LD) $(LINK) -o $@ $^ -pthread -ldl

$(SYSTEM_PARTS)/racy_program.o: INCLUDES := -g
$(addprefix $(BUILD)/tests/fixtures/,racy_program unruly_program launching_program): $(BUILD)/tests/fixtures/%: $(SYSTEM_PARTS)/%.o $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $< -L$(BUILD)/lib -lweir -ldl -Wl,-rpath,'$$ORIGIN/../../lib'
