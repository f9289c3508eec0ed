## Building
##   make                     the library, every plugin that this machine can build, and the weir command
##   make run                 also lists the devices and runs the demo
##   make install             installs under PREFIX (/usr/local), staged in DESTDIR; also uninstall and dist
##   make compile-commands    writes build/compile_commands.json, where clangd finds it
##   make python              stages the Python package in build/site; `pip install .` installs it
##   make paddle              the bridge to Paddle
##   make clean               removes the build folder
## Testing
##   make setup               installs what the tests need, on Debian
##   make test-quick          the loop while you work: unit tests and the core's cases on both tiers, with assertions
##   make test                all that needs no driver; its parts are test-unit, test-system and test-conformance
##   make test-backends       the plugins on stand-in drivers and PoCL; test-real-drivers adds other real ones
##   make test-ranks          collectives on several ranks; test-jobs has those that need an MPI program
##   make test-torch          real PyTorch on three backends; test-op-db runs all of its operators, and bench-torch times it
##   make test-wheel          installs the Python package in each way; test-python-backends and bench-python need NumPy
##   make test-stress         random work on many threads; docs/testing.md has the other long tests
##   make test-asan           the core under AddressSanitizer and UBSan; test-tsan is the same for ThreadSanitizer
##   make gpu-check           tests a real GPU, and writes a report
##   make lint                checks format, lint, headers, layers and exports; format mends the first
##   make reference           rewrites docs/api.md from the headers; record-abi records additions to them
##   make bench               Weir beside its peers; taskflow installs one more; bench-instructions counts instructions
##   .ci/run                  all that a change must pass
## Settings
##   BUILD=folder             puts the results elsewhere
##   SANITIZE=thread          or address,undefined: instruments them, and turns the assertions on
##   CK_RUN_CASE=name         runs one unit or system test
##   ARGS='--filter M2'       chooses conformance cases
##   V=1                      shows the commands

BUILD ?= build
CFLAGS ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
WARNINGS := -Wall -Wextra -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

LANGUAGE := -std=c11 -D_GNU_SOURCE -Iinclude
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) -fPIC -fvisibility=hidden -pthread $(SANITIZER_FLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)
LINK_WEIR = -L$(BUILD)/lib -lweir -Wl,-rpath,'$$ORIGIN/../lib'

SONAME := libweir.so.0
LIBRARY := $(BUILD)/lib/libweir.so
STATIC_LIBRARY := $(BUILD)/lib/libweir.a
COMMAND := $(BUILD)/bin/weir

# Recipes print one short line each, unless V=1 or -s.
say = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-5s %s\n' $(1) $@;) mkdir -p $(@D) &&
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
# Keeps a text in the target. It writes nothing unless the text has changed, so two makes can share a finished build.
stamp = @mkdir -p $(@D) && text='$(subst ','\'',$(1))' && { printf '%s\n' "$$text" | cmp -s - $@ || printf '%s\n' "$$text" >$@; }

# No built-in rule is used, and trying them on every header would double the time that make takes to start.
MAKEFLAGS += -r

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run setup help compile-commands clean FORCE

# Everything is rebuilt when the compiler or its flags change.
SETTINGS := $(CC) $(CPPFLAGS) $(WARNINGS) $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)
$(BUILD)/settings: FORCE
	$(call stamp,$(SETTINGS))

$(BUILD)/obj/%.o: %.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -MMD -MP -c -o $@ $<

# ---- The library ----

HAL_OBJECTS := $(call objects,$(wildcard hal/*/*.c))
HAL_FLAGS := -Ihal -fno-plt -fno-semantic-interposition -fno-tree-slp-vectorize
# With -Og, gcc refuses a HOT_INLINE function that is called through a table.
HAL_FLAGS += $(if $(filter -Og,$(CFLAGS)),-fno-inline)
$(HAL_OBJECTS): INCLUDES := $(HAL_FLAGS) $(if $(SANITIZE),,-DNDEBUG)

# Never unloaded, because its threads and its exit handler outlive a dlclose. Its calls of its own public functions must
# not go to another copy of the library. Only on processors other than x86-64 and aarch64 does it need libm, for fenv.h.
link_library = $(LINK) -shared -Wl,-soname,$(@F),-z,nodelete,-Bsymbolic-functions,--version-script=hal/exports.map \
  -o $@ $(filter %.o,$^) -ldl -Wl,--as-needed -lm
$(BUILD)/lib/$(SONAME): $(HAL_OBJECTS) hal/exports.map
	$(call say,LD) $(link_library)

$(LIBRARY): $(BUILD)/lib/$(SONAME)
	$(call say,LN) ln -sf $(SONAME) $@

# One object with its inner names made local, so that they cannot clash with a program's.
$(STATIC_LIBRARY): $(HAL_OBJECTS)
	$(call say,AR) $(CC) -r -nostdlib -o $(BUILD)/obj/weir.o $^ && $(OBJCOPY) --localize-hidden $(BUILD)/obj/weir.o \
	  && rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/weir.o

# ---- Plugins and tools ----

include plugins/rules.mk plugins/mpi/rules.mk

COMMAND_OBJECTS := $(call objects,$(wildcard tools/weir/*.c tools/weir/kernels/*.c))
$(call objects,tools/weir/new_plugin.c): $(wildcard tools/templates/*)
$(COMMAND): $(COMMAND_OBJECTS) $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $(COMMAND_OBJECTS) $(LINK_WEIR)

# The build folder is laid out as an install is, so that a new plugin builds against either.
HEADERS := $(addprefix $(BUILD)/,$(wildcard include/weir/*.h include/weir/kernel/*.h))
$(BUILD)/include/%: include/%
	@mkdir -p $(@D) && cp $< $@

include tools/check/rules.mk tools/kernels/rules.mk tools/bridges/paddle/rules.mk tests/rules.mk tools/bench/rules.mk tools/bench/peers/rules.mk tools/lint/rules.mk
include tools/package/rules.mk tools/python/rules.mk

all: $(LIBRARY) $(STATIC_LIBRARY) $(PLUGINS) $(MPI_ENGINES) $(DEMO_KERNELS) $(COMMAND) $(KERNEL_CHECKER) $(HEADERS) $(if $(HAVE_CHECK),$(CONFORM))
	@$(foreach name,$(LEFT_OUT),echo 'Left out: the $(name) plugin, because $(why_not_$(name)).';)
	@$(foreach name,$(filter cuda hip,$(BACKENDS)),$(if $(engine_for_$(name)),,echo 'Left out: the engine for collectives of $(name), because no header of NCCL or RCCL 2.14 or later was found.';))
	@$(if $(MPI_ENGINES)$(filter mpi,$(WITHOUT)),,echo 'Left out: collectives through MPI, because $(why_not_mpi).')
	@$(foreach why,$(KERNELS_LEFT_OUT),echo 'Left out: the kernels for $(subst :, because ,$(why)) was not found.';)
	@$(if $(KERNEL_CHECKER),,echo 'Left out: the check of `weir build-kernel`, because libclang was not found. `make setup` installs it.')
	@$(if $(HAVE_CHECK),,echo 'Left out: `weir conform` and the tests, because the Check library was not found. `make setup` installs it.')

run: all
	$(COMMAND) devices
	$(COMMAND) demo

setup:
	tools/setup.sh test

help:
	@sed -n 's/^## //p' Makefile

# From a dry run, so that it builds nothing.
compile-commands:
	@mkdir -p $(BUILD)
	@$(MAKE) --no-print-directory --dry-run --always-make V=1 all bench-programs $(OVERHEAD) test-backends test-examples test-conformance \
	  $(addprefix $(BUILD)/tests/,unit system stress) | python3 tools/compile_commands.py >$(BUILD)/compile_commands.json

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
