# `make test-real-drivers` tests the plugins on their vendors' own libraries, which micromamba installs from conda-forge.

REAL_DRIVERS := $(abspath $(BUILD))/real-drivers
package_intel := intel-opencl-rt=2026
package_pocl7 := pocl-cpu=7.1
package_cuda := cuda-compat=13
package_hip := hip-runtime-amd=6

# One at a time, since they share micromamba's cache.
$(REAL_DRIVERS)/installed: tests/backends/real/rules.mk
	$(call say,CONDA) $(foreach name,intel pocl7 cuda hip,rm -rf $(@D)/$(name) && \
	  micromamba create -q -y -p $(@D)/$(name) -c conda-forge $(package_$(name)) >/dev/null &&) touch $@

.PHONY: real-drivers
real-drivers: $(REAL_DRIVERS)/installed

mode_opencl-intel := OCL_ICD_VENDORS=$(REAL_DRIVERS)/intel/etc/OpenCL/vendors
mode_opencl-pocl7 := OCL_ICD_VENDORS=$(REAL_DRIVERS)/pocl7/etc/OpenCL/vendors
REAL_OPENCL := $(addprefix conform-opencl-,intel pocl7) $(addprefix demo-opencl-,intel pocl7)
conform-opencl-pocl7: mode_opencl-pocl7 += $(subst libpocl,$(REAL_DRIVERS)/pocl7/lib/libpocl,$(PRELOADED_POCL))
# Loading Intel's runtime anew would be half of a short case. The demo and the generated kernels load it as a user does.
conform-opencl-intel: mode_opencl-intel += $(if $(SANITIZE),,LD_PRELOAD=$(REAL_DRIVERS)/intel/lib/intel-ocl-cpu/libintelocl.so)
conform-opencl-intel: override ARGS += --expect-fail tests/backends/real/intel.waivers
$(REAL_OPENCL): $(REAL_DRIVERS)/installed

# Intel's driver is listed only if it is kept apart from Debian's HIP runtime, which brings an older libstdc++.
demo-opencl-%: all
	$(DRIVER_ENVIRONMENT) $(mode_opencl-$*) $(COMMAND) devices | grep '^  opencl:0'
	$(DRIVER_ENVIRONMENT) $(mode_opencl-$*) $(COMMAND) demo --device opencl | grep 'values are correct'

$(BUILD)/tests/symbols-cuda: private INCLUDES := -Iplugins -Iplugins/cuda $(CUDA_INCLUDE)
$(BUILD)/tests/symbols-hip: private INCLUDES := -Iplugins -Iplugins/hip $(HIP_INCLUDE)
$(BUILD)/tests/symbols-%: tests/backends/real/symbols.c plugins/%/vendor.h $(BUILD)/settings
	$(call say,CC) $(COMPILE) -o $@ $< -ldl

REAL_LIBCUDA := $(REAL_DRIVERS)/cuda/cuda-compat/libcuda.so.1
REAL_HIP := $(REAL_DRIVERS)/hip/lib/libamdhip64.so.6

# With their GPUs hidden, so that the answer is the same on any machine.
.PHONY: test-real-drivers test-real-symbols
test-real-symbols: all $(BUILD)/tests/symbols-cuda $(BUILD)/tests/symbols-hip $(REAL_DRIVERS)/installed
	$(BUILD)/tests/symbols-cuda $(REAL_LIBCUDA)
	$(BUILD)/tests/symbols-hip $(REAL_HIP)
	CUDA_VISIBLE_DEVICES=-1 WEIR_CUDA_DRIVER=$(REAL_LIBCUDA) $(COMMAND) devices | grep 'cuInit returned CUDA_ERROR'
	HIP_VISIBLE_DEVICES=-1 WEIR_HIP_DRIVER=$(REAL_HIP) $(COMMAND) devices | grep 'hipInit returned hipErrorNoDevice'

# The last test can fail on PoCL 7.1 only.
test-real-drivers: test-real-symbols $(REAL_OPENCL) demo-opencl-pocl $(BUILD)/tests/backends
	$(DRIVER_ENVIRONMENT) $(mode_opencl-pocl7) CK_RUN_CASE=P11_opencl_kernel_may_choose_an_axis_at_run_time $(BUILD)/tests/backends
