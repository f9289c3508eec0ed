# `make test-generated` makes COUNT legal kernels from SEED, and three times as many with one mutation each. Each must be
# refused at a mutated line, or give the same bits on cpu, on three OpenCL drivers and on tests/generated/reference.
# The source of each that fails is kept. ARGS=--unchecked shows what the mutations do without the check.

.PHONY: test-generated
test-generated: SEED ?= 1
test-generated: COUNT ?= 32
test-generated: all $(REAL_DRIVERS)/installed
	python3 -B tests/generated/run.py --build $(BUILD) --seed $(SEED) --count $(COUNT) --driver pocl \
	  --driver 'intel $(mode_opencl-intel)' --driver 'pocl7 $(mode_opencl-pocl7)' $(ARGS)
