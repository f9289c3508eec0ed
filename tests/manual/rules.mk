# `make test-manual` checks the manual's facts, and follows its pages on an install. Some need more: `make test-mpi`,
# `make test-paddle`, `make test-torch` and `make test-wheel` follow those. `make reference` rewrites the API reference.

.PHONY: test-manual test-manual-facts manual-install reference
MANUAL_HOME := $(abspath $(BUILD))/tests/manual
follow = HOME=$(MANUAL_HOME) PATH=$(1)$(MANUAL_HOME)/weir/bin:$$PATH PKG_CONFIG_PATH=$(MANUAL_HOME)/weir/lib/pkgconfig \
  MAKEFLAGS= python3 -B tests/manual/follow.py $(wildcard docs/$*.md $*.md) $(MANUAL_HOME)/$*

manual-install: all
	@INSTALL_PREFIX=$(MANUAL_HOME)/weir INSTALL_DESTDIR= tools/package/install.sh $(INSTALLED) >/dev/null

test-manual: test-manual-facts $(addprefix follow-,README getting-started graphs kernels plugins shipping)
test-mpi: follow-mpi
test-paddle: follow-paddle
test-torch: follow-pytorch

test-manual-facts: all
	python3 -B tests/manual/test_manual.py $(BUILD) --quiet

follow-%: manual-install
	@$(call follow)

# Paddle's page stands in a checkout, where it finds the build folder.
follow-paddle: follow-%: paddle
	@$(call follow,$(abspath $(BUILD))/bin:$$(dirname "$$(command -v $(PYTHON))"):)

# The package stands in for an install of it, with the bridge that is already compiled.
follow-pytorch: follow-%: torch-bridge
	@$(WITH_TORCH) $(call follow,$(abspath $(PYTHON_SITE))/weir/bin:$(abspath $(dir $(TORCH_PYTHON))):)

reference:
	python3 tools/api_reference.py include >docs/api.md
