# Storms, starvation, exits, long runs and coverage. docs/testing.md says what each shows.

.PHONY: test-stress test-starved test-exits test-flat stress
STRESS_HARNESS := $(call objects,$(wildcard tests/system/harness/*.c) tests/system/main.c tests/support/test.c tests/stress/backends.c)
STRESS_OBJECTS := $(STRESS_HARNESS) $(call objects,$(filter-out %/backends.c,$(wildcard tests/stress/*.c)))
STRESS_NEEDS := all $(BUILD)/tests/templates/queued.so
STRESS_DRIVERS := $(addprefix $(BUILD)/tests/drivers/,cuda13.so hip6.so)

run_stress = $(DRIVER_ENVIRONMENT) CK_RUN_CASE=$(1) $(BUILD)/tests/stress

$(BUILD)/tests/stress: $(STRESS_OBJECTS) $(CHECKED_LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(STRESS_OBJECTS) $(LINK_CHECKED) $(CHECK_LIBS) -ldl

test-stress: $(STRESS_NEEDS) $(STRESS_DRIVERS) $(ODD) $(BUILD)/tests/stress
	$(call run_stress,storm)

stress: export STRESS_SEEDS ?= 20
stress:
	$(MAKE) test-stress model-pool-LARGE
	$(MAKE) $(settings_for_asan) test-stress test-starved
	$(MAKE) $(settings_for_tsan) test-stress

# Not under a sanitizer, whose own memory would be most of what it measures.
test-flat: $(STRESS_NEEDS) $(BUILD)/tests/stress
	$(call run_stress,flat)

# ---- Starvation ----

SUPPLIED := malloc calloc realloc aligned_alloc posix_memalign strdup strndup free pthread_create pthread_join pthread_tryjoin_np
$(BUILD)/obj/tests/stress/starved/libweir.a: $(STATIC_LIBRARY)
	$(call say,COPY) $(OBJCOPY) $(foreach name,$(SUPPLIED),--redefine-sym $(name)=supply_$(name)) $< $@

$(BUILD)/tests/starved: $(STRESS_HARNESS) $(call objects,$(wildcard tests/stress/starved/*.c)) \
  $(BUILD)/obj/tests/stress/starved/libweir.a
	$(call say,LD) $(LINK) -o $@ $^ $(CHECK_LIBS) -ldl

# Four at once, since each sleeps for most of its time.
test-starved: $(STRESS_NEEDS) $(BUILD)/tests/starved $(BUILD)/tests/plugins/weir-opaque.so $(BUILD)/tests/plugins/weir-queues.so
	TESTS_AT_ONCE=4 $(BUILD)/tests/starved

# ---- Exits ----

EXITS := $(BUILD)/tests/exits
$(EXITS)/scene.so: tests/stress/exits/scene.cpp tests/stress/exits/scene.h $(HEADERS) $(LIBRARY)
	$(call say,CXX) $(CXX) -std=c++17 -Iinclude -Itests -Wall -Wextra $(if $(WERROR),-Werror) $(CFLAGS) -fPIC -shared \
	  -fvisibility=hidden -fno-exceptions -o $@ $< -L$(BUILD)/lib -lweir -Wl,--as-needed,-rpath,'$$ORIGIN/../../lib'

$(EXITS)/tables.so: tests/stress/exits/tables.cpp $(HEADERS)
	$(call say,CXX) $(CXX) -std=c++17 -Iinclude -Wall -Wextra $(if $(WERROR),-Werror) $(CFLAGS) -fPIC -shared -o $@ $<

$(EXITS)/loading: $(call objects,tests/stress/exits/leave.c)
	$(call say,LD) $(LINK) -o $@ $< -ldl

$(EXITS)/linked: $(call objects,tests/stress/exits/leave.c) $(EXITS)/scene.so
	$(call say,LD) $(LINK) -o $@ $< -L$(@D) -Wl,--no-as-needed,-rpath,'$$ORIGIN' -l:scene.so -ldl

test-exits: $(STRESS_NEEDS) $(STRESS_DRIVERS) $(BUILD)/tests/stress $(EXITS)/loading $(EXITS)/linked $(EXITS)/tables.so
	$(call run_stress,exits)
	$(call run_stress,unloads)
	$(call run_stress,exits_with_statics)

# ---- Coverage: only the library is built again, and the usual programs find it through LD_LIBRARY_PATH ----

COVERAGE := $(abspath $(BUILD))/coverage
COVERAGE_OBJECTS := $(patsubst %.c,$(BUILD)/obj/coverage/%.o,$(wildcard hal/*/*.c))
# Names of system tests, for code that the storm and the conformance cases do not reach.
COVERED_SYSTEM_CASES := checker_follows_every_kind_of_order checker_knows_memory_under_each_of_its_names \
  chaos_poisons_fresh_and_released_memory variable_that_makes_no_sense_is_named \
  S12_calls_return_while_another_thread_is_in_the_driver
COVERED := LD_LIBRARY_PATH=$(COVERAGE) $(DRIVER_ENVIRONMENT)
GCOVR ?= gcovr
# gcov works out most counts from the others, so a thread that is inside a function at exit can make one negative.
GCOVR_FLAGS := --root . --filter hal/ --merge-lines --gcov-ignore-parse-errors=negative_hits.warn_once_per_file

$(COVERAGE_OBJECTS): $(BUILD)/obj/coverage/%.o: %.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -Ihal -O0 --coverage -fprofile-update=atomic -MMD -MP -c -o $@ $<

$(COVERAGE)/$(SONAME): $(COVERAGE_OBJECTS) $(call objects,tests/stress/coverage/exit.c)
	$(call say,LD) $(LINK) --coverage -shared -Wl,-soname,$(SONAME),-z,nodelete -o $@ $^ -ldl && \
	  ln -sfn ../lib/weir $(@D)/weir && ln -sf $(SONAME) $(@D)/$(notdir $(CHECKED_LIBRARY))

.PHONY: coverage
coverage: $(STRESS_NEEDS) $(STRESS_DRIVERS) $(BUILD)/tests/stress $(COVERAGE)/$(SONAME) \
  $(BUILD)/tests/variants/one_thread.so $(BUILD)/tests/variants/collectives.so $(BUILD)/tests/system $(SYSTEM_FIXTURES)
	find $(BUILD)/obj/coverage -name '*.gcda' -delete
	$(COVERED) CK_RUN_CASE=storm $(BUILD)/tests/stress
	$(COVERED) WEIR_CPU_DEVICES=2 $(COMMAND) conform cpu --filter core,argument >$(COVERAGE)/log || { cat $(COVERAGE)/log; exit 1; }
	for plugin in templates/queued variants/one_thread; do \
	  $(COVERED) $(COMMAND) conform $(BUILD)/tests/$$plugin.so --filter S5,S6,C5,E6,M11 >$(COVERAGE)/log || \
	  { cat $(COVERAGE)/log; exit 1; }; done
	for plugin in cpu $(ranks_rings); do \
	  $(COVERED) $(COMMAND) conform $$plugin --ranks 2 --filter=-past_,-staging_is_bounded >$(COVERAGE)/log || \
	  { cat $(COVERAGE)/log; exit 1; }; done
	set -e; for case in $(COVERED_SYSTEM_CASES); do $(COVERED) CK_RUN_CASE=$$case $(BUILD)/tests/system; done
	$(GCOVR) $(GCOVR_FLAGS) --fail-under-line 90 --output $(COVERAGE)/files.txt --print-summary $(BUILD)/obj/coverage
