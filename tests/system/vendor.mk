# A vendor's package, for the tests of shipping one: a plugin, and the compiler of its format.

VENDOR_PACKAGE := $(addprefix $(BUILD)/tests/vendor/weir-acme.,so abin.compiler)
SYSTEM_FIXTURES += $(VENDOR_PACKAGE)
test-system: $(VENDOR_PACKAGE)

$(SYSTEM_PARTS)/vendor.o: INCLUDES := -Iplugins
$(BUILD)/tests/vendor/weir-acme.so: $(SYSTEM_PARTS)/vendor.o $(filter-out %/cpu/plugin.o,$(CPU_OBJECTS))
	$(call say,LD) $(LINK) -shared -o $@ $^ -ldl

$(BUILD)/tests/vendor/weir-acme.abin.compiler: tests/system/fixtures/vendor_compiler.sh
	@mkdir -p $(@D) && cp $< $@
