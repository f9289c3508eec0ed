# The examples are built and run by the tests.

EXAMPLE_KERNELS := $(call kernel_images,eager_kernels)
$(eval $(call kernel_rules,docs/examples/eager_kernels.c))

$(BUILD)/examples/%: $(BUILD)/obj/docs/examples/%.o $(LIBRARY)
	$(call say,LD) $(LINK) -o $@ $< $(LINK_WEIR) -lm

# An OpenCL driver may be missing where its headers are not.
.PHONY: test-examples
test-examples: all $(BUILD)/examples/eager $(EXAMPLE_KERNELS)
	WEIR_DEVICE=cpu $(BUILD)/examples/eager $(BUILD)/lib/weir/kernels/eager_kernels
	$(if_opencl_works) $(DRIVER_ENVIRONMENT) WEIR_DEVICE=opencl $(BUILD)/examples/eager $(BUILD)/lib/weir/kernels/eager_kernels

MPICC ?= mpicc
MPI_INCLUDE = $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MPICC) -show)))
ALLREDUCE := $(BUILD)/examples/allreduce $(call kernel_images,allreduce_kernels)
$(eval $(call kernel_rules,docs/examples/allreduce_kernels.c))
$(BUILD)/examples/allreduce: docs/examples/allreduce.c $(LIBRARY) $(HEADERS)
	$(call say,MPICC) $(MPICC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LINK_WEIR)
