# `weir conform`, and running it on cpu and on both templates.

RUNNER := $(BUILD)/libexec/weir-conform
TEST_KERNELS := $(call kernel_images,conformance)
CONFORM := $(RUNNER) $(TEST_KERNELS)

RUNNER_OBJECTS := $(call objects,$(wildcard $(addprefix tests/conformance/,runner/*.c kit/*.c cases/*.c)) \
  tools/weir/cli.c tools/weir/escape.c tools/weir/probe.c tools/weir/shipped_kernels.c $(RUNNER_SHIMS))
$(BUILD)/obj/tests/conformance/runner/%.o: INCLUDES := -Itests -Itools -Ihal
$(RUNNER): $(RUNNER_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(RUNNER_OBJECTS) $(LINK_WEIR) $(CHECK_LIBS) -ldl -lm

$(eval $(call kernel_rules,tests/conformance/kernels/conformance.c))

$(BUILD)/tests/templates/%.so: $(BUILD)/obj/tools/templates/%.o
	$(call say,LD) $(LINK) -shared -o $@ $<

# Each run has a log, so that several can go on at once. ARGS passes options. An EMULATOR cannot follow the command's exec.
start_conform = $(if $(EMULATOR),$(EMULATOR) $(RUNNER),$(COMMAND) conform)
conform = @mkdir -p $(BUILD)/tests && $(1) $(start_conform) $(2) $(ARGS) >$(BUILD)/tests/$@.log 2>&1 \
  && echo "$(@:conform-%=%): $$(tail -n 1 $(BUILD)/tests/$@.log)" || { cat $(BUILD)/tests/$@.log; exit 1; }

conform-cpu: all
	$(call conform,WEIR_CPU_DEVICES=2,cpu)

conform-blocking conform-queued: conform-%: all $(BUILD)/tests/templates/%.so $(CHECKED_LIBRARY)
	$(call conform,$(WITH_ASSERTIONS),$(BUILD)/tests/templates/$*.so)

.PHONY: test-conformance
test-conformance: conform-cpu conform-blocking conform-queued

# Plugins that leave more to the core than the templates do.
$(BUILD)/tests/variants/one_thread.so: INCLUDES := -DBARE_FLAGS=WEIR_PLUGIN_ONE_THREAD
$(BUILD)/tests/variants/%.so: tests/conformance/variants/bare_queued.c tools/templates/queued.c $(HEADERS) $(BUILD)/settings
	$(call say,CC) $(COMPILE) -Itools -shared -o $@ $<

$(BUILD)/tests/variants/batching.so: tests/conformance/variants/batching.c tools/templates/queued.c $(HEADERS) $(BUILD)/settings
	$(call say,CC) $(COMPILE) -Itools -shared -o $@ $<

conform-serial conform-one_thread conform-batching: conform-%: all $(BUILD)/tests/variants/%.so $(CHECKED_LIBRARY)
	$(call conform,$(WITH_ASSERTIONS),$(BUILD)/tests/variants/$*.so)

conform-opaque: all $(BUILD)/tests/plugins/weir-opaque.so $(CHECKED_LIBRARY)
	$(call conform,$(WITH_ASSERTIONS),$(BUILD)/tests/plugins/weir-opaque.so)

.PHONY: test-variants
test-variants: conform-serial conform-one_thread conform-batching conform-opaque

# Correct devices that are small, slow or otherwise odd. variants/odd/traits.h explains the traits.
ODD := $(BUILD)/tests/variants/odd.so
$(BUILD)/obj/tests/conformance/variants/odd/%.o: INCLUDES := -Iplugins
$(ODD): $(call objects,$(wildcard tests/conformance/variants/odd/*.c) plugins/common/host_memory.c \
  $(filter-out plugins/cpu/plugin.c,$(wildcard plugins/cpu/*.c)))
	$(call say,LD) $(LINK) -shared -o $@ $^ -ldl
