# Fixtures for the tests of how Weir treats the process that it is in.

STATICS_KINDS := at_load in_kernel in_library finalizer
SYSTEM_FIXTURES += $(addprefix $(BUILD)/tests/fixtures/,$(STATICS_KINDS:%=statics_%.so) meddler.so slow_module.so embedded_weir.so \
  needs_library_beside.so contained_program)

$(BUILD)/tests/fixtures/libstatics.so: tests/system/fixtures/statics.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -DKIND_library -shared -o $@ $< -Wl,-soname,$(@F),-z,relro,-z,now

$(BUILD)/tests/fixtures/statics_in_library.so: STATICS_LIBS = -L$(@D) -lstatics -Wl,-rpath,$(abspath $(@D))
$(BUILD)/tests/fixtures/statics_%.so: tests/system/fixtures/statics.c $(BUILD)/tests/fixtures/libstatics.so
	$(call say,CC) $(COMPILE) -DKIND_$* -shared -o $@ $< $(STATICS_LIBS)

$(addprefix $(BUILD)/tests/fixtures/,meddler.so slow_module.so): $(BUILD)/tests/fixtures/%.so: $(SYSTEM_PARTS)/%.o
	$(call say,LD) $(LINK) -shared -o $@ $<

$(BUILD)/tests/fixtures/embedded_weir.so: $(STATIC_LIBRARY)
	$(call say,LD) $(LINK) -shared -o $@ -Wl,-Bsymbolic,--gc-sections,--whole-archive $< -Wl,--no-whole-archive -ldl

$(BUILD)/tests/fixtures/contained_program: $(SYSTEM_PARTS)/contained_program.o $(LIBRARY)
	$(call say,LD) $(LINK) -rdynamic -o $@ $< -L$(BUILD)/lib -lweir -Wl,-rpath,'$$ORIGIN/../../lib'

$(BUILD)/tests/fixtures/needs_library_beside.so: $(SYSTEM_PARTS)/plugin.o $(SYSTEM_PARTS)/libabsent-driver.so
	$(call say,LD) $(LINK) -shared -o $@ -Wl,--no-as-needed,-rpath,'$$ORIGIN' $^ -ldl

test-system: $(SYSTEM_FIXTURES)
test-plugins: $(BUILD)/tests/fixtures/contained_program
