# `make test-paddle` runs the Paddle that PYTHON has on cpu, on opencl, and on the plugin that `weir new-plugin` writes.

PADDLE_HELPER := $(BUILD)/tests/paddle/helper.so
$(PADDLE_HELPER): $(addprefix tests/paddle/,callbacks.cpp entries.cpp memory.cpp) $(PADDLE_ENTRIES) $(PADDLE_SETTINGS)
	$(call say,CXX) $(COMPILE_CXX) $(PADDLE_FLAGS) -Itools -shared -o $@ $(filter %.cpp %.o,$^) $(PADDLE_LIBRARIES)

PADDLE_VENDOR := $(BUILD)/tests/paddle/vendor.so
$(PADDLE_VENDOR): tests/paddle/vendor.cpp $(PADDLE_BRIDGE) $(PADDLE_SETTINGS)
	$(call say,CXX) $(COMPILE_CXX) $(PADDLE_FLAGS) -Itools -shared -o $@ $< $(PADDLE_LIBRARIES) \
	  -L$(dir $(PADDLE_BRIDGE)) -lweir-paddle -L$(BUILD)/lib -lweir

$(BUILD)/tests/paddle/weir-example.so: $(BUILD)/tests/templates/blocking.so
	@mkdir -p $(@D) && cp $< $@

paddle_on_cpu := WEIR_CPU_DEVICES=2
paddle_on_opencl := $(DRIVER_ENVIRONMENT) $(TWO_DEVICES)
paddle_on_example := WEIR_PLUGIN_PATH=$(BUILD)/tests/paddle

.PHONY: test-paddle
test-paddle: paddle-on-cpu paddle-on-opencl paddle-on-example
paddle-on-%: paddle $(PADDLE_HELPER) $(PADDLE_VENDOR) $(BUILD)/tests/paddle/weir-example.so
	@$(paddle_on_$*) WEIR_DEVICE=$* CUSTOM_DEVICE_ROOT=$(abspath $(dir $(PADDLE_BRIDGE))) \
	  timeout 120 $(PYTHON) tests/paddle/test_paddle.py $(BUILD) >$(BUILD)/tests/$@.log 2>&1 \
	  && echo "Paddle on $*: $$(grep '^Ran ' $(BUILD)/tests/$@.log)" || { cat $(BUILD)/tests/$@.log; exit 1; }
