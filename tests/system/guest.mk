# Fixtures for the tests of how Weir treats the process that it is in.

STATICS_KINDS := at_load in_kernel in_library finalizer
SYSTEM_FIXTURES += $(addprefix $(BUILD)/tests/fixtures/,$(STATICS_KINDS:%=statics_%.so) meddler.so slow_module.so embedded_weir.so \
  needs_library_beside.so contained_program)

$(BUILD)/tests/fixtures/libstatics.so: tests/system/fixtures/statics.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -DKIND_library -shared -o $@ $< -Wl,-soname,$(@F),-z,relro,-z,now

$(BUILD)/tests/fixtures/statics_in_library.so: STATICS_LIBS = -L$(@D) -lstatics -Wl,-rpath,$(abspath $(@D))
$(BUILD)/tests/fixtures/statics_%.so: tests/system/fixtures/statics.c $(BUILD)/tests/fixtures/libstatics.so
	$(call say,CC) $(COMPILE) -DKIND_$* -shared -o $@ $< $(STATICS_LIBS)

$(addprefix $(BUILD)/tests/fixtures/,meddler.so slow_module.so busy_module.so): $(BUILD)/tests/fixtures/%.so: $(SYSTEM_PARTS)/%.o
	$(call say,LD) $(LINK) -shared -o $@ $<

$(BUILD)/tests/fixtures/embedded_weir.so: $(STATIC_LIBRARY)
	$(call say,LD) $(LINK) -shared -o $@ -Wl,-Bsymbolic,--gc-sections,--whole-archive $< -Wl,--no-whole-archive -ldl

$(BUILD)/tests/fixtures/contained_program: $(SYSTEM_PARTS)/contained_program.o $(LIBRARY)
	$(call say,LD) $(LINK) -rdynamic -o $@ $< -L$(BUILD)/lib -lweir -Wl,-rpath,'$$ORIGIN/../../lib'

$(BUILD)/tests/fixtures/needs_library_beside.so: $(SYSTEM_PARTS)/plugin.o $(SYSTEM_PARTS)/libabsent-driver.so
	$(call say,LD) $(LINK) -shared -o $@ -Wl,--no-as-needed,-rpath,'$$ORIGIN' $^ -ldl

# Modules that find their libraries through $ORIGIN. Only libleaf.so has a SONAME, and only the libmiddle.so in lib has a
# search path.
LINKING := $(BUILD)/tests/fixtures/linking
SYSTEM_FIXTURES += $(addprefix $(LINKING)/,bare.so braced.so above.so inherited.so plain/libmiddle.so) \
  $(addprefix $(BUILD)/tests/fixtures/,busy_module.so inspected.so inspected_constructed.so launching_program)

$(LINKING)/lib/libleaf.so: tests/system/fixtures/linking.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -DPART_leaf -shared -o $@ $< -Wl,-soname,$(@F)

$(LINKING)/lib/libmiddle.so: private SEARCH = -Wl,-rpath,'$$ORIGIN'
$(LINKING)/%/libmiddle.so: tests/system/fixtures/linking.c $(LINKING)/lib/libleaf.so
	$(call say,CC) $(COMPILE) -DPART_middle -shared -o $@ $< -L$(LINKING)/lib -lleaf $(SEARCH)

search_of_bare = --enable-new-dtags,-rpath,'$$ORIGIN'
search_of_braced = --enable-new-dtags,-rpath,'/nowhere:$${ORIGIN}/absent:$${ORIGIN}'
search_of_above = --enable-new-dtags,-rpath,'$$ORIGIN/../lib'
search_of_inherited = --disable-new-dtags,-rpath,'$$ORIGIN'
$(addprefix $(LINKING)/,bare.so braced.so above.so inherited.so): $(LINKING)/%.so: tests/system/fixtures/linking.c $(LINKING)/lib/libmiddle.so
	$(call say,CC) $(COMPILE) -shared -o $@ $< -L$(LINKING)/lib -lmiddle -Wl,$(search_of_$*)

$(BUILD)/tests/fixtures/inspected_constructed.so: private KIND := -DWITH_CONSTRUCTOR
$(addprefix $(BUILD)/tests/fixtures/,inspected.so inspected_constructed.so): tests/system/fixtures/inspected.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) $(KIND) -g -shared -o $@ $<

test-system: $(SYSTEM_FIXTURES)
test-plugins: $(BUILD)/tests/fixtures/contained_program
