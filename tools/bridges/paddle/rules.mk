# `make paddle` builds the bridge against the Paddle that PYTHON has. `make install` then includes it.

.PHONY: paddle
PYTHON ?= python3
PADDLE_BRIDGE := $(BUILD)/lib/weir/paddle/libweir-paddle.so
PADDLE_HEADER := $(BUILD)/include/weir/paddle.h
PADDLE_OBJECTS := $(patsubst %.cpp,$(BUILD)/obj/%.o,$(wildcard tools/bridges/paddle/*.cpp))

# Found without importing it, which takes seconds.
PADDLE_HOME = $(or $(shell $(PYTHON) -c 'import importlib.util as u; print(*u.find_spec("paddle").submodule_search_locations)' 2>/dev/null), \
  $(error $(PYTHON) has no Paddle. Run `pip install paddlepaddle`, or set PYTHON))
PADDLE_FLAGS = -std=c++17 -Iinclude -isystem '$(PADDLE_HOME)/include' -DPADDLE_WITH_CUSTOM_DEVICE \
  -DPADDLE_LIBRARY_SIZE=$(shell wc -c <'$(PADDLE_HOME)/libs/libphi_core.so')
PADDLE_LIBRARIES = -L'$(PADDLE_HOME)/libs' -lphi_core -lcommon
CXXFLAGS ?= -O2 -g
COMPILE_CXX = $(CXX) $(CPPFLAGS) -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -fvisibility=hidden -pthread $(CXXFLAGS)

# Another Paddle, or other flags, rebuild everything.
PADDLE_SETTINGS := $(BUILD)/obj/paddle.settings
$(PADDLE_SETTINGS): FORCE
	$(call stamp,$(COMPILE_CXX) $(PADDLE_FLAGS))

$(PADDLE_OBJECTS): $(BUILD)/obj/%.o: %.cpp $(PADDLE_SETTINGS)
	$(call say,CXX) $(COMPILE_CXX) $(PADDLE_FLAGS) -MMD -MP -c -o $@ $<

PADDLE_ENTRIES := $(BUILD)/obj/tools/bridges/paddle/entries.o
$(PADDLE_ENTRIES): tools/bridges/paddle/entries.S $(PADDLE_SETTINGS)
	$(call say,AS) $(CXX) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# Never unloaded, since Paddle closes it while callbacks may be queued.
$(PADDLE_BRIDGE): $(PADDLE_OBJECTS) $(PADDLE_ENTRIES) $(LIBRARY)
	$(call say,LD) $(COMPILE_CXX) -shared $(LDFLAGS) -o $@ $(filter %.o,$^) $(PADDLE_LIBRARIES) \
	  -L$(BUILD)/lib -lweir -ldl -Wl,-z,nodelete,-rpath,'$$ORIGIN/../..'

$(PADDLE_HEADER): tools/bridges/paddle/paddle.h
	@mkdir -p $(@D) && cp $< $@

paddle: all $(PADDLE_BRIDGE) $(PADDLE_HEADER)
	@echo 'To use it: export CUSTOM_DEVICE_ROOT=$(abspath $(dir $(PADDLE_BRIDGE)))'
