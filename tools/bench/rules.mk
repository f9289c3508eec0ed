# The overhead benchmarks, and the check for a machine with a GPU.

OVERHEAD := $(patsubst %,$(BUILD)/libexec/weir-overhead-%,$(filter-out cpu,$(BACKENDS)))
OVERHEAD_KERNELS := $(call kernel_images,overhead)
$(eval $(call kernel_rules,tools/kernels/overhead.c))
$(BUILD)/obj/tools/bench/%.o: INCLUDES = -Itools -Iplugins -Iplugins/opencl

$(BUILD)/obj/tools/bench/direct_cuda.o: INCLUDES = -Itools -Iplugins -Iplugins/cuda $(CUDA_INCLUDE)
$(BUILD)/obj/tools/bench/direct_hip.o: INCLUDES = -Itools -Iplugins -Iplugins/hip $(HIP_INCLUDE)
$(addprefix $(BUILD)/obj/tools/bench/,direct_cuda.o direct_hip.o): tools/bench/direct_gpu.c $(BUILD)/settings
	$(call say,CC) $(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/libexec/weir-overhead-cuda: $(call objects,plugins/cuda/vendor.c plugins/cuda/graph.c)
$(BUILD)/libexec/weir-overhead-hip: $(call objects,plugins/hip/vendor.c plugins/hip/graph.c)
$(BUILD)/libexec/weir-overhead-opencl: $(call objects,plugins/opencl/driver.c)
$(OVERHEAD): $(BUILD)/libexec/weir-overhead-%: $(BUILD)/obj/tools/bench/direct_%.o $(DRIVER_OBJECTS) $(LIBRARY) \
  $(call objects,tools/bench/overhead.c tools/bench/waits.c tools/bench/graphs.c tools/weir/cli.c) | $(OVERHEAD_KERNELS)
	$(call say,LD) $(LINK) -o $@ $(filter %.o,$^) $(LINK_WEIR) -ldl

# PYTHON needs NumPy and PyOpenCL.
.PHONY: bench-python
bench-python: python
	@PYTHONPATH=$(BUILD)/site $(PYTHON) -B tools/bench/python_calls.py $(if $(ROUNDS),--rounds '$(ROUNDS)')

GPU_CHECK := $(BUILD)/gpu-check
.PHONY: gpu-check gpu-check-folder

# Check is linked statically, but not the subunit library that some builds of it need.
gpu-check-folder: all $(CONFORM) $(OVERHEAD)
	rm -rf $(GPU_CHECK) && mkdir -p $(GPU_CHECK)
	cp -a $(addprefix $(BUILD)/,bin lib libexec) $(GPU_CHECK) && rm $(GPU_CHECK)/lib/libweir.a
	ldd $(RUNNER) | awk '/lib(check|subunit)/ { print $$3 }' | xargs -r cp -L -t $(GPU_CHECK)/lib
	cp tools/gpu-check.sh $(GPU_CHECK)/run

gpu-check: gpu-check-folder
	$(GPU_CHECK)/run $(DEVICES)
