# `weir conform`, and running it on cpu and on both templates.

RUNNER := $(BUILD)/libexec/weir-conform
TEST_KERNELS := $(call kernel_images,conformance)
CONFORM := $(RUNNER) $(TEST_KERNELS)

RUNNER_OBJECTS := $(call objects,$(wildcard $(addprefix tests/conformance/,runner/*.c kit/*.c cases/*.c)) \
  tools/weir/cli.c tools/weir/escape.c)
$(BUILD)/obj/tests/conformance/runner/%.o: INCLUDES := -Itests -Itools
$(RUNNER): $(RUNNER_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(RUNNER_OBJECTS) $(LINK_WEIR) $(CHECK_LIBS) -ldl

$(eval $(call kernel_rules,tests/conformance/kernels/conformance.c))

TEMPLATES := $(BUILD)/tests/templates/blocking.so $(BUILD)/tests/templates/queued.so
$(BUILD)/tests/templates/%.so: $(BUILD)/obj/tools/templates/%.o
	$(call say,LD) $(LINK) -shared -o $@ $<

.PHONY: test-conformance
test-conformance: all $(TEMPLATES)
	WEIR_CPU_DEVICES=2 $(COMMAND) conform cpu
	$(COMMAND) conform $(BUILD)/tests/templates/blocking.so
	$(COMMAND) conform $(BUILD)/tests/templates/queued.so

# Plugins that leave more to the core than the templates do.
VARIANTS := $(addprefix $(BUILD)/tests/,variants/serial.so variants/one_thread.so plugins/weir-opaque.so)
$(BUILD)/tests/variants/one_thread.so: INCLUDES := -DBARE_FLAGS=WEIR_PLUGIN_ONE_THREAD
$(BUILD)/tests/variants/%.so: tests/conformance/variants/bare_queued.c tools/templates/queued.c $(HEADERS) $(BUILD)/settings
	$(call say,CC) $(COMPILE) -Itools -shared -o $@ $<

.PHONY: test-variants
test-variants: all $(VARIANTS)
	set -e; for variant in $(VARIANTS); do $(COMMAND) conform $$variant; done
