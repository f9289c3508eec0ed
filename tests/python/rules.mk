# The Python package. `make test-python` runs the tests that need only Python, on cpu. `make test-python-backends` adds
# those that need NumPy, and more backends. `make test-wheel` needs git, pip and hatchling.

.PHONY: test-python-package test-python-backends test-wheel
PACKAGE_TESTS := test_streams test_buffers test_host_code test_kernels test_collectives
WITH_NUMPY := test_arrays test_dlpack
run_package_tests = @mkdir -p $(BUILD)/tests && $(1) PYTHONPATH=$(abspath $(PYTHON_SITE)):$(CURDIR)/tests/python/package \
  PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/tests/pycache PYTHONDONTWRITEBYTECODE= TEST_BUILD=$(abspath $(BUILD)) \
  timeout 300 $(PYTHON) -X dev -m unittest $(ARGS) $(2) >$(BUILD)/tests/$@.log 2>&1 \
  && echo "$@: $$(tail -n 3 $(BUILD)/tests/$@.log | xargs)" || { cat $(BUILD)/tests/$@.log; exit 1; }

PYTHON_TESTS := $(BUILD)/tests/python

# Plugins are found by the names of their files.
$(PYTHON_TESTS)/%/weir-example.so: $(BUILD)/tests/templates/%.so
	@mkdir -p $(@D) && cp $< $@

PYTHON_HELPERS := $(addprefix $(PYTHON_TESTS)/,foreign_caller.so slow_module.so)
$(PYTHON_HELPERS): $(PYTHON_TESTS)/%.so: tests/python/%.c $(LIBRARY) $(BUILD)/settings
	$(call say,CC) $(COMPILE) $(PYTHON_INCLUDE) -shared -o $@ $< -L$(BUILD)/lib -lweir

$(PYTHON_TESTS)/kernels.so: tests/python/kernels.c $(HEADERS) | $(COMMAND)
	$(call say,KERN) $(COMMAND) build-kernel --quiet --unchecked --for cpu --output $(basename $@) $<

PACKAGE_NEEDS := python $(BUILD)/tests/variants/collectives.so $(PYTHON_HELPERS) $(addprefix $(PYTHON_TESTS)/,kernels.so blocking/weir-example.so)

test-python: $(if $(SANITIZE),,test-python-package)
test-python-package: $(PACKAGE_NEEDS)
	$(call run_package_tests,WEIR_DEVICE=cpu,$(PACKAGE_TESTS) test_process)

python_on_cpu := WEIR_DEVICE=cpu
python_on_blocking := WEIR_DEVICE=example WEIR_PLUGIN_PATH=$(PYTHON_TESTS)/blocking
python_on_queued := WEIR_DEVICE=example WEIR_PLUGIN_PATH=$(PYTHON_TESTS)/queued
python_on_cuda := WEIR_DEVICE=cuda $(mode_cuda-13)

test-python-backends: $(addprefix test-python-on-,cpu blocking queued $(if $(HAVE_CUDA),cuda))
test-python-on-queued: $(PYTHON_TESTS)/queued/weir-example.so
test-python-on-cuda: $(BUILD)/tests/drivers/cuda13.so
test-python-on-%: $(PACKAGE_NEEDS)
	$(call run_package_tests,$(python_on_$*),$(WITH_NUMPY) $(if $(filter cpu,$*),,test_streams test_buffers test_host_code) \
	  $(if $(filter cuda,$*),test_cuda))

test-wheel: python
	tests/python/wheel.sh $(BUILD) $(PYTHON)
