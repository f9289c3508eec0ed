# `make paddle` builds the bridge against the Paddle that PYTHON has. `make install` then includes it.

.PHONY: paddle
PYTHON ?= python3
PADDLE_BRIDGE := $(BUILD)/lib/weir/paddle/libweir-paddle.so
PADDLE_HEADER := $(BUILD)/include/weir/paddle.h
PADDLE_SOURCES := $(wildcard tools/bridges/paddle/*.cpp)

# Found without importing it, which takes seconds.
PADDLE_HOME = $(or $(shell $(PYTHON) -c 'import importlib.util as u; print(*u.find_spec("paddle").submodule_search_locations)' 2>/dev/null), \
  $(error $(PYTHON) has no Paddle. Run `pip install paddlepaddle`, or set PYTHON))
PADDLE_FLAGS = -std=c++17 -Iinclude -isystem '$(PADDLE_HOME)/include'
CXXFLAGS ?= -O2 -g
COMPILE_CXX = $(CXX) $(CPPFLAGS) -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -fvisibility=hidden -pthread $(CXXFLAGS)

# Paddle's table of functions differs between its releases.
$(BUILD)/obj/device_ext.sum: FORCE
	$(call stamp,$(shell cksum <'$(PADDLE_HOME)/include/paddle/phi/backends/device_ext.h'))

# Never unloaded, since Paddle closes it while callbacks may be queued.
$(PADDLE_BRIDGE): $(PADDLE_SOURCES) $(wildcard tools/bridges/paddle/*.h) $(BUILD)/obj/device_ext.sum $(LIBRARY)
	$(call say,CXX) $(COMPILE_CXX) $(PADDLE_FLAGS) -shared $(LDFLAGS) -o $@ $(PADDLE_SOURCES) \
	  -L$(BUILD)/lib -lweir -Wl,-z,nodelete,-rpath,'$$ORIGIN/../..'

$(PADDLE_HEADER): tools/bridges/paddle/paddle.h
	@mkdir -p $(@D) && cp $< $@

paddle: all $(PADDLE_BRIDGE) $(PADDLE_HEADER)
	@echo 'To use it: export CUSTOM_DEVICE_ROOT=$(abspath $(dir $(PADDLE_BRIDGE)))'
