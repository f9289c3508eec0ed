# Each NAME.patch gives one defect to a template, a variant with graphs or an engine, or the cpu plugin.
# `make test-faulty` fails unless the suite catches every one under the rule that it breaks.
# `make test-faulty FAULTY=NAME` tries one.

FAULTY ?= $(basename $(notdir $(wildcard tests/faulty/*.patch)))
FAULTY_BASES := $(wildcard tools/templates/*.c plugins/cpu/* plugins/common/host_memory.* plugins/common/rows.h) \
  tests/conformance/variants/graphs.c $(wildcard tests/conformance/variants/collectives*.[ch])

# Without debugging information, which is a sixth of the time to build each of the hundreds.
$(BUILD)/tests/faulty/%.so: tests/faulty/%.patch $(FAULTY_BASES) $(BUILD)/lib/weir/weir-cpu.so $(wildcard include/weir/*.h)
	$(call say,CC) tests/faulty/apply.sh $< $(@:.so=) $(BUILD)/obj && $(COMPILE) -g0 -Iplugins -shared -o $@ $(@:.so=)/*.[co] -ldl

.PHONY: test-faulty
test-faulty: $(FAULTY:%=catch-%)
	@echo 'All $(words $(FAULTY)) faulty plugins were caught, each under the rule that it breaks.'

catch-%: $(BUILD)/tests/faulty/%.so all
	@tests/faulty/catch.sh $(COMMAND) tests/faulty/$*.patch $<
