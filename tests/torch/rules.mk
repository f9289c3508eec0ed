# `make test-torch` runs real PyTorch on the device. TORCH_PYTHON needs torch, transformers and expecttest; by default
# it is that of an environment which `make torch-environment` makes from conda-forge.

.PHONY: torch-environment torch-bridge test-torch test-op-db bench-torch
TORCH_ENVIRONMENT := $(BUILD)/torch
TORCH_PYTHON ?= $(TORCH_ENVIRONMENT)/bin/python

$(TORCH_ENVIRONMENT)/installed:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge python=3.12 pytorch-cpu=2.13 numpy pip
	$(@D)/bin/pip install -q --no-compile --root-user-action=ignore transformers==5.27.1 expecttest==0.3.0 mypy==1.13.0
	touch $@
torch-environment: $(if $(filter $(TORCH_ENVIRONMENT)/%,$(TORCH_PYTHON)),$(TORCH_ENVIRONMENT)/installed)

# The bridge is cached in the build folder, while Hugging Face's models stay where they are.
WITH_TORCH = PYTHONPATH=$(abspath $(PYTHON_SITE)):$(CURDIR)/tests/torch PYTHONDONTWRITEBYTECODE= \
  PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/tests/pycache HF_HOME="$${HF_HOME:-$${XDG_CACHE_HOME:-$$HOME/.cache}/huggingface}" \
  XDG_CACHE_HOME=$(abspath $(BUILD))/tests/cache CXXFLAGS='$(if $(WERROR),-Wall -Wextra -Werror)'

torch-bridge: python torch-environment
	@$(WITH_TORCH) $(TORCH_PYTHON) -c 'import weir.torch'

torch_on_cpu := WEIR_DEVICE=cpu WEIR_CPU_DEVICES=2
torch_on_opencl := WEIR_DEVICE=opencl $(DRIVER_ENVIRONMENT) $(TWO_DEVICES)
torch_on_opaque := $(python_on_blocking)
# The stand-in runs no kernels but those of its own tests.
torch_on_cuda := WEIR_DEVICE=cuda WEIR_TORCH_KERNELS=0 $(ranks_environment_cuda) STANDIN_BLOCKING_SYNC=1
TORCH_NEEDS := torch-bridge $(PYTHON_TESTS)/blocking/weir-example.so
run_torch = @$(WITH_TORCH) $(torch_on_$(1)) OMP_NUM_THREADS=1 timeout $(or $(3),600) $(TORCH_PYTHON) $(2) >$(BUILD)/tests/$@.log 2>&1 \
  && echo "$@: $$(grep -E '^(Ran|op_db|Both ranks)' $(BUILD)/tests/$@.log)" || { cat $(BUILD)/tests/$@.log; exit 1; }

# The bridge builds its kernels without the check.
test-torch: $(BUILD)/tests/torch/kernels.so
$(BUILD)/tests/torch/kernels.so: tools/bridges/torch/kernels.c | all
	$(call say,KERN) $(COMMAND) build-kernel --quiet --hip-arch gfx90a --output $(basename $@) $<

test-torch: torch-op-db $(foreach name,cpu opencl opaque,torch-on-$(name) torch-ranks-on-$(name)) $(if $(NCCL_STANDINS),torch-ranks-on-cuda)

torch-on-%: $(TORCH_NEEDS)
	$(call run_torch,$*,-m unittest $(ARGS) test_tensors test_kernels test_streams test_models $(if $(filter cpu,$*),test_process))

torch-ranks-on-cuda: $(BUILD)/tests/drivers/cuda13.so $(NCCL_STANDINS)
torch-ranks-on-%: $(TORCH_NEEDS)
	$(call run_torch,$*,-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2 tests/torch/ranks.py $(if $(filter cuda,$*),nccl,gloo))

torch-op-db: $(TORCH_NEEDS)
	$(call run_torch,opaque,tests/torch/op_db.py --seed $(or $(SEED),1) --samples 1 --types float32)

# ON=cpu or ON=opencl runs it there.
test-op-db: $(TORCH_NEEDS)
	$(call run_torch,$(or $(ON),opaque),tests/torch/op_db.py $(ARGS),36000)

bench-torch: torch-bridge
	@$(WITH_TORCH) WEIR_DEVICE=cpu $(TORCH_PYTHON) tools/bench/torch_generate.py $(if $(ROUNDS),--rounds '$(ROUNDS)')
